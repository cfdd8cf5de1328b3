package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/lint"
)

func (c *cli) lintCommand() *cobra.Command {
	var site siteFlags
	var rules strings.Builder
	for _, rule := range lint.Rules() {
		fmt.Fprintf(&rules, "  %-17s %s\n  %17s fix: %s\n", rule.Name, rule.Summary, "", rule.Fix)
	}
	cmd := &cobra.Command{
		Use: "lint [ENV=]DIR...", Short: "Find errors and traps in a checkout of the SLS files, with no daemon", Args: cobra.MinimumNArgs(1),
		Long: fmt.Sprintf(`Render the files for every minion of the fleet, and print each finding as FILE:LINE.
Without --fleet, a minion is made up for each target, and the rules that need real
minions or the master's options are left out. The exit code is %d if there is a finding.

%s
The comment "# pillard: ignore RULE, RULE" silences rules on its line or, alone on a line,
on the next one. "# pillard: ignore-file RULE" silences a rule in the whole file.`, exitFound, &rules),
		Example:     "  pillarctl lint pillar\n  pillarctl lint pillar --fleet fleet.jsonl --output sarif > lint.sarif",
		Annotations: map[string]string{extraOutput: "sarif"},
		RunE: func(cmd *cobra.Command, args []string) error {
			site.roots = args
			checkout, err := c.openSite(&site)
			if err != nil {
				return err
			}
			report, err := checkout.Lint(cmd.Context())
			if err != nil {
				return err
			}
			var result any = report.Findings
			if c.output == "sarif" {
				c.output, result = "json", lint.SARIF(report.Findings, cmd.Root().Version)
			}
			err = c.print(result, func() { c.showFindings(report.Findings) })
			c.noteSome("not fully checked without Salt", report.Unchecked)
			return verdict(err, len(report.Findings) > 0, false)
		},
	}
	site.addFleet(cmd)
	return cmd
}

func (c *cli) showFindings(findings []lint.Finding) {
	for _, f := range findings {
		c.say("%s:%d: %s: %s [%s]", f.File, f.Line, f.Level(), f.Message, f.Rule)
	}
	for _, rule := range lint.Rules() {
		if slices.ContainsFunc(findings, func(f lint.Finding) bool { return f.Rule == rule.Name }) {
			c.note("to fix " + rule.Name + ": " + rule.Fix)
		}
	}
	if len(findings) > 0 {
		c.note(english.Plural(len(findings), "finding", "") + `; the comment "# pillard: ignore RULE" silences one`)
	}
}
