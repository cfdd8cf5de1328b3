package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) projectCommand() *cobra.Command {
	return parent("project", "Group minions by ID, and give teams rights to them",
		c.projectWrite("create", "Make a project of the minions whose IDs match", ops.ProjectCreate),
		c.projectWrite("update", "Replace a project's globs or description", ops.ProjectUpdate),
		c.remover("rm NAME", "Remove a project that nothing uses", ops.ProjectRemove, c.completeProjects),
		c.grantCommand(&cobra.Command{
			Use: "grant PROJECT GROUP RIGHT...", Short: "Set a Unix group's rights in a project: read, write, run", Args: takes(3, math.MaxInt),
			Long:    "Replace a group's rights in a project. write and run include read.\nGive the number of a group that is not in /etc/group.",
			Example: "  pillarctl project grant shop shop-devs write run",
		}),
		c.grantCommand(&cobra.Command{Use: "revoke PROJECT GROUP", Short: "Take all of a group's rights in a project", Args: takes(2, 2)}),
		&cobra.Command{
			Use: "list", Short: "List the projects that you may see", Args: takes(0, 0),
			RunE: func(*cobra.Command, []string) error { return query(c, ops.ProjectList, ops.None{}, c.showProjects) },
		},
	)
}

func (c *cli) projectWrite(verb, short string, op ops.Op[ops.ProjectRequest, ops.Change]) *cobra.Command {
	var req ops.ProjectRequest
	cmd := &cobra.Command{
		Use: verb + " NAME --match GLOB...", Short: short, Args: takes(1, math.MaxInt), ValidArgsFunction: c.completeProjects,
		Example: fmt.Sprintf("  pillarctl project %s shop --match 'shop-*' 'db[12].example.com'", verb),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 && req.Match == nil {
				return errs.Errorf(errs.Invalid, "globs come after --match")
			}
			req.Name, req.Match = args[0], append(req.Match, args[1:]...)
			return change(c, op, req)
		},
	}
	cmd.Flags().StringArrayVar(&req.Match, "match", nil, "a `GLOB` of minion IDs; more may follow")
	descriptionFlag(cmd, &req.Description)
	return writer(cmd, &req.Write)
}

func (c *cli) grantCommand(cmd *cobra.Command) *cobra.Command {
	var req ops.GrantRequest
	cmd.ValidArgsFunction = c.completeProjects
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		req.Project, req.Group = args[0], args[1]
		for _, arg := range args[2:] {
			for right := range strings.SplitSeq(arg, ",") {
				req.Rights = append(req.Rights, model.Right(right))
			}
		}
		return change(c, ops.ProjectGrant, req)
	}
	return writer(cmd, &req.Write)
}

func (c *cli) showProjects(projects []*model.Project) {
	listing(c, projects, "there are no projects", []any{"NAME", "MATCH", "TEAMS", "DESCRIPTION"}, func(p *model.Project) []any {
		var teams []string
		for _, group := range slices.Sorted(maps.Keys(p.Teams)) {
			teams = append(teams, fmt.Sprintf("%s %v", group, p.Teams[group]))
		}
		return []any{p.Name, strings.Join(p.Match, " "), strings.Join(teams, ", "), p.Description}
	})
}
