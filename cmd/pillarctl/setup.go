package main

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
)

func (c *cli) setupCommand() *cobra.Command {
	var (
		options             master.Options
		python              string
		yes, takeOver, undo bool
	)
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Connect a Salt master to pillard",
		Long: `Connect a Salt master to pillard.

Writes the Python modules and master.d/pillard.conf, after showing the changes.
The master's own external pillars, modules, cache and job cache go on working.
Run it again after upgrading pillard, or changing one of those settings.

With --take-over, pillard also renders the master's pillar tree from then on. That is
done only if every minion's pillar stays the same; if not, the exit code is 10.
With --undo, the master gets its own config back.`,
		Example: "  pillarctl setup\n  pillarctl setup --take-over\n  pillarctl setup --undo\n  pillarctl setup --salt-config /opt/salt/etc --yes",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if takeOver {
				return c.takeOver(cmd.Context(), options, python, yes)
			} else if undo {
				return c.undo(options.ConfigDir, yes)
			}
			plan, err := c.planSetup(options)
			if err != nil {
				return err
			}
			return c.carryOut(plan, yes, plan.Apply)
		},
	}
	masterFlags(cmd, &options.ConfigDir, &python)
	cmd.Flags().StringVar(&options.Modules, "modules", "", "the `DIR` for the Python modules, at first pillard_modules beside the config")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "make the changes without asking")
	cmd.Flags().BoolVar(&takeOver, "take-over", false, "verify, then move the master's pillar_roots and GPG keys to pillard")
	cmd.Flags().BoolVar(&undo, "undo", false, "disconnect the master, and list the stored values that minions lose")
	cmd.MarkFlagsMutuallyExclusive("take-over", "undo")
	return cmd
}

func (c *cli) planSetup(options master.Options) (*master.Plan, error) {
	state, err := call(c, ops.Status, ops.None{})
	options.Unasked = err != nil && errs.From(err).Code == errs.Unavailable
	if options.Unasked {
		c.note(err.Error() + "; start it and run setup again before you restart the master")
	} else if err != nil {
		return nil, err
	}
	options.Socket, options.User, options.Renders = c.socket, strconv.Itoa(state.UID), state.Renders
	options.MasterUser = state.MasterUser
	return master.Connect(options)
}

type setupResult struct {
	Changed  bool     `json:"changed"`
	Files    []string `json:"files"`
	Warnings []string `json:"warnings,omitempty"`
	// Lost names the stored values that a master goes without once it is disconnected.
	Lost []string `json:"lost,omitempty"`
}

// confirmAndApply shows a plan, and calls apply once the admin agrees.
func (c *cli) confirmAndApply(plan *master.Plan, result *setupResult, yes bool, apply func() error) error {
	result.Changed, result.Files, result.Warnings = len(plan.Changes) > 0, []string{}, plan.Warnings
	for _, change := range plan.Changes {
		result.Files = append(result.Files, change.Path)
	}
	c.showFileChanges(plan)
	c.note(plan.Warnings...)
	if result.Changed && !yes && !c.agrees("Make these changes?") {
		return errs.Errorf(errs.Failed, "nothing was changed").WithHint("answer yes at a terminal, or add --yes")
	}
	if err := apply(); err != nil {
		return fmt.Errorf("not all changes were made, so run setup again once this is mended: %w", err)
	}
	return nil
}

func (c *cli) carryOut(plan *master.Plan, yes bool, apply func() error) error {
	var result setupResult
	if err := c.confirmAndApply(plan, &result, yes, apply); err != nil {
		return err
	}
	return c.print(result, func() {
		if result.Changed {
			c.say("done; now restart the master: " + restartMaster)
		} else {
			c.say("the master's files are up to date")
			if state, err := call(c, ops.Status, ops.None{}); err == nil && !state.Engine {
				c.note("no running master is connected; if it has not been restarted since setup: " + restartMaster)
			}
		}
	})
}

func (c *cli) showFileChanges(plan *master.Plan) {
	out := c.out
	if c.output != "table" {
		out = c.errOut
	}
	modules := 0
	for _, change := range plan.Changes {
		if change.Module {
			modules++
			continue
		}
		for line := range strings.Lines(change.Diff() + "\n") {
			fmt.Fprintln(out, errs.Printable(strings.TrimRight(line, "\r\n")))
		}
	}
	if modules > 0 {
		fmt.Fprintf(out, "Python files to write in %s: %d\n", errs.Printable(plan.Modules), modules)
	}
}

func (c *cli) agrees(question string) bool {
	if !isTerminal(c.in) {
		return false
	}
	fmt.Fprintf(c.errOut, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
