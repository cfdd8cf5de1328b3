package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) applyCommand() *cobra.Command {
	var req ops.ApplyRequest
	cmd := &cobra.Command{
		Use: "apply FILE", Short: "Make the store match a file of projects, sets, templates and values", Args: takes(1, 1),
		Long: fmt.Sprintf(`Make the store match a YAML file, in one transaction. pillarctl export --all writes
such a file. FILE may be - for standard input.
Exit codes of --dry-run: 0 no change, %d changes, %d some minions can't be planned
without Salt, %d some would get errors.`, exitFound, exitUnsure, exitFailed),
		Example: "  pillarctl apply store.yaml --dry-run\n  pillarctl apply store.yaml --prune",
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if req.Text, err = c.readFile(args[0]); err != nil {
				return err
			}
			done, err := call(c, ops.Apply, req)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			err = c.print(done, func() {
				// A dry run shows its edits, which say more.
				if !req.DryRun {
					for _, step := range done.Steps {
						c.say("%s", step)
					}
				}
				c.showChange(done)
			})
			if done.Plan == nil {
				return err
			}
			return verdict(cmp.Or(err, planVerdict(*done.Plan)), len(done.Steps) > 0, false)
		},
	}
	cmd.Flags().BoolVar(&req.Prune, "prune", false, "remove what the file lacks, within the sets and projects that it names")
	cmd.Flags().BoolVar(&req.Force, "force", false, "also remove or replace secrets, and remove values that an SLS file refers to")
	cmd.Flags().BoolVar(&req.AllowMissing, "allow-missing", false, "go on if a secret that must exist does not")
	return writer(cmd, &req.Write)
}
