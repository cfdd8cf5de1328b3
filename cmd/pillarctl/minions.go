package main

import (
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) minionsCommand() *cobra.Command {
	var req ops.MinionsRequest
	cmd := &cobra.Command{
		Use: "minions", Short: "Show which minions are current, which are behind and which have errors", Args: takes(0, 0),
		Example: "  pillarctl minions --state behind --state errors",
		RunE: func(*cobra.Command, []string) (err error) {
			var page ops.MinionPage
			all := []ops.Minion{}
			for more := true; more; more = req.From != "" {
				if page, err = call(c, ops.Minions, req); err != nil {
					return err
				}
				all, req.From = append(all, page.Minions...), page.Next
			}
			return c.print(all, func() {
				listing(c, all, "no minion is known, or none is in that state", []any{"MINION", "STATE", "PILLAR TAKEN", "PROJECTS", "ERRORS"}, minionRow)
				if !page.Engine {
					c.note("no Salt engine is connected, so no minion is refreshed")
				}
			})
		},
	}
	cmd.Flags().StringArrayVar(&req.States, "state", nil, "only the minions in this `STATE`: current, behind, errors or unknown; may be repeated")
	completeFlag(cmd, "state", ops.MinionStates()...)
	c.projectFlag(cmd, &req.Project, "only the minions of the project `NAME`")
	cmd.AddCommand(c.fleetExportCommand())
	return cmd
}

func minionRow(m ops.Minion) []any {
	taken := "-"
	if !m.Since.IsZero() {
		taken = age(m.Since)
	}
	problems := strings.Join(m.Errors, "; ")
	if m.NeedsSalt != "" {
		problems = "only Salt can tell: " + m.NeedsSalt
	}
	return []any{m.ID, m.State, taken, strings.Join(m.Projects, ", "), problems}
}

func (c *cli) refreshCommand() *cobra.Command {
	var req ops.RefreshRequest
	cmd := &cobra.Command{
		Use: "refresh [MINION...]", Short: "Refresh the pillar of the minions that are behind",
		Long: `Have the minions whose pillar has changed fetch it, in paced batches. One whose new
pillar has errors is left alone. The exit code is 1 if any had errors or did not answer.`,
		Example: "  pillarctl refresh\n  pillarctl refresh --project shop --dry-run\n  pillarctl refresh web1 --force",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Minions = append(req.Minions, args...)
			c.awaitEngine()
			done, err := call(c, ops.Refresh, req)
			if err == nil {
				err = c.print(done, func() { c.showRefreshed(done, req.DryRun) })
			}
			if err == nil && len(done.Errors)+len(done.NoAnswer) > 0 {
				return exitError(exitFailed)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&req.Minions, "minion", nil, "only the minion with this `ID`; may be repeated")
	c.projectFlag(cmd, &req.Project, "only the minions of the project `NAME`")
	cmd.Flags().BoolVar(&req.Force, "force", false, "refresh those that seem current too")
	return writer(cmd, &req.Write)
}

func (c *cli) showRefreshed(done ops.Refreshed, dryRun bool) {
	verb := "refreshed"
	if dryRun {
		verb = "would refresh"
	}
	for _, id := range done.Refreshed {
		c.say("%s: %s", id, verb)
	}
	for _, id := range done.NoAnswer {
		c.say("%s: did not answer", id)
	}
	for _, m := range done.Errors {
		c.say("%s: left alone, because of errors: %s", m.ID, strings.Join(m.Errors, "; "))
	}
	c.say("%s %s; %d already current, %d with errors, %d did not answer",
		verb, english.Plural(len(done.Refreshed), "minion", ""), done.Current, len(done.Errors), len(done.NoAnswer))
}
