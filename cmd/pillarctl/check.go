package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) checkCommand() *cobra.Command {
	var (
		remove bool
		write  ops.Write
	)
	cmd := writer(&cobra.Command{
		Use: "check", Short: "Decrypt everything in the store, and name what is damaged", Args: takes(0, 0),
		Long: fmt.Sprintf(`Decrypt every value and every other row of the store, and compare the file on disk with
what the daemon serves. The exit code is %d if anything is damaged, or was repaired at the start.`, exitFound),
		Example: "  pillarctl check\n  pillarctl check --remove --dry-run",
		RunE: func(*cobra.Command, []string) error {
			if remove {
				return change(c, ops.RemoveDamaged, write)
			}
			return c.check()
		},
	}, &write)
	cmd.Flags().BoolVar(&remove, "remove", false, "delete the damaged rows, so that minions go on without them")
	return cmd
}

func (c *cli) check() error {
	report, err := call(c, ops.Check, ops.None{})
	if err != nil {
		return err
	}
	err = c.print(report, func() {
		for _, name := range report.Damaged {
			c.say("damaged: %s", name)
		}
		for _, fault := range report.File {
			c.say("damaged file: %s", fault)
		}
		for _, repair := range report.Repaired {
			c.say("repaired at the start: %s", repair)
		}
		c.say("%d of %d rows open (records: %d)", report.Rows-len(report.Damaged), report.Rows, report.Records)
		if len(report.File) > 0 {
			c.note("the daemon serves its copy in memory: take a backup before it stops, then restore that")
		}
		if len(report.Repaired) > 0 {
			c.note("nothing was lost to that, but check the disk and memory; a restart clears this report")
		}
		if len(report.Damaged) > 0 {
			c.note("restore a backup; or delete the damaged rows with pillarctl check --remove, and write them again")
		}
	})
	return verdict(err, len(report.Damaged)+len(report.File)+len(report.Repaired) > 0, false)
}
