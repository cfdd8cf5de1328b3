package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) varsetCommand() *cobra.Command {
	return parent("varset", "Share values through named sets",
		c.varsetWrite("create", "Make a set, which reaches no minion until it is attached", ops.VarsetCreate),
		c.varsetWrite("update", "Change a set's priority or description", ops.VarsetUpdate),
		c.varsetAttach("attach", "Give a set's values to minions", ops.VarsetAttach),
		c.varsetAttach("detach", "Undo an attach", ops.VarsetDetach),
		c.varsetRemove(),
		&cobra.Command{
			Use: "list", Short: "List the sets that you may see", Args: takes(0, 0),
			RunE: func(*cobra.Command, []string) error {
				return query(c, ops.VarsetList, ops.None{}, func(sets []ops.SetView) {
					listing(c, sets, "there are no sets", []any{"NAME", "OWNER", "PRIORITY", "ATTACHED TO", "DESCRIPTION"}, func(s ops.SetView) []any {
						attached := s.Attached.String()
						if len(s.Left) > 0 {
							attached += " (no longer in the project: " + someOf(s.Left) + ")"
						}
						return []any{s.Name, cmp.Or(s.Project, "(organisation)"), yesNo(s.Priority), attached, s.Description}
					})
				})
			},
		},
	)
}

func (c *cli) varsetWrite(verb, short string, op ops.Op[ops.VarsetRequest, ops.Change]) *cobra.Command {
	var req ops.VarsetRequest
	cmd := &cobra.Command{Use: verb + " NAME", Short: short, Example: fmt.Sprintf("  pillarctl varset %s policy --priority --description 'set by security'", verb)}
	if op == ops.VarsetCreate {
		c.projectFlag(cmd, &req.Project, "the project that is its `OWNER` (default the organisation)")
	}
	priority := cmd.Flags().Bool("priority", false, "let its values beat the minions' own; --priority=false undoes it")
	cmd.PreRun = func(*cobra.Command, []string) { req.Priority = given(cmd, "priority", priority) }
	descriptionFlag(cmd, &req.Description)
	return writer(named(c, cmd, op, &req, &req.Name, c.completeSets), &req.Write)
}

func (c *cli) varsetAttach(verb, short string, op ops.Op[ops.AttachRequest, ops.Change]) *cobra.Command {
	var req ops.AttachRequest
	cmd := &cobra.Command{
		Use: verb + " NAME (--all | --project P | --minion ID)", Short: short,
		Example: fmt.Sprintf("  pillarctl varset %s staging --project shop", verb),
	}
	cmd.Flags().BoolVar(&req.All, "all", false, "all minions")
	cmd.Flags().StringArrayVar(&req.Projects, "project", nil, "the minions of the project `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&req.Minions, "minion", nil, "the minion with this `ID`; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("project", c.completeProjects)
	return writer(named(c, cmd, op, &req, &req.Name, c.completeSets), &req.Write)
}

func (c *cli) varsetRemove() *cobra.Command {
	var req ops.VarsetRemoval
	cmd := &cobra.Command{Use: "rm NAME", Short: "Remove a set"}
	cmd.Flags().BoolVar(&req.Force, "force", false, "remove its values too, even if a file refers to them")
	return writer(named(c, cmd, ops.VarsetRemove, &req, &req.Name, c.completeSets), &req.Write)
}
