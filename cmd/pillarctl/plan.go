package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) planCommand() *cobra.Command {
	var roots []string
	cmd := &cobra.Command{
		Use: "plan --roots [ENV=]DIR", Short: "Show how another checkout of the SLS files would change the minions", Args: takes(0, 0),
		Long: fmt.Sprintf(`Compare each known minion's pillar with what it would be if an environment had
other folders. Nothing is changed, and nothing is handed to Salt.

Exit codes: 0 no change, %d changes, %d some minions can't be planned without Salt,
%d some would get errors.`, exitFound, exitUnsure, exitFailed),
		Example: "  pillarctl plan --roots /srv/checkouts/pr-12/pillar\n  pillarctl plan --roots base=./base --roots dev=./dev",
		RunE: func(*cobra.Command, []string) error {
			req := ops.PlanRequest{Roots: map[string][]string{}}
			for _, root := range roots {
				env, dir, named := strings.Cut(root, "=")
				if !named || strings.Contains(env, "/") {
					env, dir = "", root
				}
				dir, err := filepath.Abs(dir)
				if err != nil {
					return err
				}
				req.Roots[env] = append(req.Roots[env], dir)
			}
			plan, err := call(c, ops.PlanRoots, req)
			if err != nil {
				return err
			}
			return cmp.Or(c.print(plan, func() { c.showPlan(plan) }), planVerdict(plan))
		},
	}
	cmd.Flags().StringArrayVar(&roots, "roots", nil, "a folder to use for ENV, or for base; repeat it for several (`[ENV=]DIR`)")
	_ = cmd.MarkFlagRequired("roots")
	return cmd
}

func planVerdict(plan ops.Plan) error {
	for _, effect := range plan.Changed {
		if len(effect.Errors) > 0 {
			return exitError(exitFailed)
		}
	}
	switch {
	case len(plan.Unplanned) > 0:
		return exitError(exitUnsure)
	case len(plan.Changed) > 0:
		return exitError(exitFound)
	}
	return nil
}

func (c *cli) showPlan(plan ops.Plan) {
	changed, unplanned := 0, 0
	for _, effect := range plan.Changed {
		changed += len(effect.Minions)
		c.say("%s:", someOf(effect.Minions))
		for _, d := range effect.Keys {
			switch {
			case d.Before == nil:
				c.say("  + %s = %s", d.Key, brief(*d.After))
			case d.After == nil:
				c.say("  - %s = %s", d.Key, brief(*d.Before))
			default:
				c.say("  ~ %s: %s -> %s", d.Key, brief(*d.Before), brief(*d.After))
			}
		}
		for _, text := range effect.Errors {
			c.say("  ! would fail: %s", text)
		}
		for _, text := range effect.Fixed {
			c.say("  would no longer fail: %s", text)
		}
	}
	for _, group := range plan.Unplanned {
		unplanned += len(group.Minions)
		c.say("%s:", someOf(group.Minions))
		c.say("  ? can't be planned without Salt: %s", group.Reason)
	}
	c.say("minions: %d to change, %d unchanged, %d not planned", changed, plan.Unchanged, unplanned)
	if changed+unplanned+plan.Unchanged == 0 {
		c.note("no minion is known yet: one becomes known when it asks for its pillar")
	}
}
