package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pillard/cmd/internal/release"
	"pillard/daemon/doctor"
	"pillard/saltbridge/master/probe"
)

func (c *cli) doctorCommand() *cobra.Command {
	var salt probe.Salt
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the daemon and the master, and say how to fix what is wrong", Args: takes(0, 0),
		Long: fmt.Sprintf(`Check the daemon, its files, and the master's use of it, and give the fix for each
problem. Run it on the master, as root. It changes nothing.

The exit code is %d if there is a problem, and else %d if a check could not be made.`, exitFound, exitUnsure),
		Example: "  pillarctl doctor\n  pillarctl doctor --output json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := doctor.Run(cmd.Context(), doctor.Options{Host: c.host(salt), Version: release.Of(version), FindLeaks: c.leakFinder(salt.ConfigDir)})
			if err != nil {
				return err
			}
			return verdict(c.print(report, func() { c.showDiagnosis(report) }), len(report.Problems) > 0, len(report.Unchecked) > 0)
		},
	}
	masterFlags(cmd, &salt)
	return cmd
}

func (c *cli) showDiagnosis(report *doctor.Report) {
	for _, f := range report.Problems {
		c.say("%s: %s", f.Check, f.Problem)
		c.say("  fix: %s", f.Fix)
	}
	for _, why := range report.Unchecked {
		c.say("not checked: %s", why)
	}
	for _, note := range report.Notes {
		c.say("note: %s", note)
	}
	if len(report.Passed) > 0 {
		c.say("ok: %s", strings.Join(report.Passed, ", "))
	}
}
