package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) planCommand() *cobra.Command {
	var site siteFlags
	var from, to string
	cmd := &cobra.Command{
		Use: "plan --roots [ENV=]DIR [--from REV [--to REV] --fleet FILE]", Short: "Show how a change to the SLS files would change the minions", Args: takes(0, 0),
		Long: fmt.Sprintf(`Compare each minion's pillar before and after a change to the SLS files. The daemon
compares its own roots with DIR. With --from, two revisions of the git checkout DIR are
compared for the minions of a fleet file, and no daemon is needed.

Nothing is changed, and nothing is handed to Salt. A file or a key that only Salt can
compute counts as unchanged, unless its source or its inputs have changed.

Exit codes: 0 no change, %d changes, %d the change touches what only Salt can compute,
%d some minions would get errors, or there are no minions.`, exitFound, exitUnsure, exitFailed),
		Example: "  pillarctl plan --roots /srv/checkouts/pr-12/pillar\n  pillarctl plan --roots base=./base --roots dev=./dev\n" +
			"  pillarctl plan --roots pillar --from main --to HEAD --fleet fleet.jsonl --output markdown",
		Annotations: map[string]string{extraOutput: "markdown"},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var plan ops.Plan
			switch {
			case from != "":
				plan, err = c.planOffline(cmd.Context(), &site, from, to)
			case to != "":
				err = errs.Invalidf("--to needs --from")
			default:
				plan, err = c.planOnDaemon(site.dirs())
			}
			if err != nil {
				return err
			}
			if c.output == "markdown" {
				_, err = io.WriteString(c.out, markdownPlan(plan))
			} else {
				err = c.print(plan, func() { c.showPlan(plan) })
			}
			return cmp.Or(err, planVerdict(plan))
		},
	}
	site.addRoots(cmd, "a directory to use for ENV; without ENV it is for base, or holds all the master's roots")
	cmd.Flags().StringVar(&from, "from", "", "the git revision `REV` before the change")
	cmd.Flags().StringVar(&to, "to", "", "the git revision `REV` after the change (default: the files on disk)")
	_ = cmd.MarkFlagRequired("roots")
	cmd.MarkFlagsRequiredTogether("from", "fleet")
	return cmd
}

func (c *cli) planOffline(ctx context.Context, flags *siteFlags, from, to string) (ops.Plan, error) {
	site, err := c.openSite(flags)
	if err != nil {
		return ops.Plan{}, err
	}
	return site.Plan(ctx, from, to)
}

func (c *cli) planOnDaemon(roots map[string][]string) (plan ops.Plan, err error) {
	for _, dirs := range roots {
		for i := range dirs {
			if dirs[i], err = filepath.Abs(dirs[i]); err != nil {
				return plan, err
			}
		}
	}
	return call(c, ops.PlanRoots, ops.PlanRequest{Roots: roots})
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

// A planBlock is a group of minions, and what happens to them.
type planBlock struct {
	heading string
	lines   []planLine
}

type planLine struct {
	sign rune
	text string
}

func differenceLines(differences []ops.Difference) (lines []planLine) {
	for _, d := range differences {
		switch {
		case d.Before == nil:
			lines = append(lines, planLine{'+', d.Key + " = " + brief(*d.After)})
		case d.After == nil:
			lines = append(lines, planLine{'-', d.Key + " = " + brief(*d.Before)})
		default:
			lines = append(lines, planLine{'~', d.Key + ": " + briefChange(*d.Before, *d.After)})
		}
	}
	return lines
}

func planBlocks(plan ops.Plan) (blocks []planBlock) {
	for _, effect := range plan.Changed {
		lines := differenceLines(effect.Keys)
		for _, text := range effect.Errors {
			lines = append(lines, planLine{'!', "would fail: " + text})
		}
		for _, text := range effect.Fixed {
			lines = append(lines, planLine{' ', "would no longer fail: " + text})
		}
		blocks = append(blocks, planBlock{someOf(effect.Minions), lines})
	}
	for _, group := range plan.Unplanned {
		blocks = append(blocks, planBlock{someOf(group.Minions), []planLine{{'?', "can't be planned without Salt: " + group.Reason}}})
	}
	return blocks
}

// briefChange shows two long values from shortly before where they differ.
func briefChange(before, after ops.Value) string {
	const lead, width = 15, 60
	was, will := []rune(before.String()), []rune(after.String())
	same := 0
	for same < min(len(was), len(will)) && was[same] == will[same] {
		same++
	}
	if same < width-lead {
		return brief(before) + " -> " + brief(after)
	}
	return "…" + shorten(string(was[same-lead:])) + " -> …" + shorten(string(will[same-lead:]))
}

func planSummary(plan ops.Plan) string {
	changed, unplanned := 0, 0
	for _, effect := range plan.Changed {
		changed += len(effect.Minions)
	}
	for _, group := range plan.Unplanned {
		unplanned += len(group.Minions)
	}
	return fmt.Sprintf("minions: %d to change, %d unchanged, %d not planned", changed, plan.Unchanged, unplanned)
}

const assumedHeading = "counts as unchanged, because its inputs have not changed"

func (c *cli) showBlock(block planBlock) {
	c.say("%s:", block.heading)
	for _, line := range block.lines {
		c.say("  %s", strings.TrimLeft(string(line.sign)+" "+line.text, " "))
	}
}

// showEdits shows what a dry run would do to the store.
func (c *cli) showEdits(stored ops.Stored) {
	for _, edit := range stored.Edits {
		c.showBlock(planBlock{edit.Action + " " + edit.What, differenceLines(edit.Fields)})
	}
	if stored.More > 0 {
		c.say("and %d more", stored.More)
	}
}

func (c *cli) showPlan(plan ops.Plan) {
	for _, block := range planBlocks(plan) {
		c.showBlock(block)
	}
	c.say("%s", planSummary(plan))
	c.noteSome(assumedHeading, plan.Assumed)
	if len(plan.Changed)+len(plan.Unplanned)+plan.Unchanged == 0 {
		c.note("no minion is known yet: one becomes known when it asks for its pillar")
	}
}
