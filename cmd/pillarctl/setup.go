package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/setup"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master/probe"
)

func (c *cli) setupCommand() *cobra.Command {
	var (
		salt                probe.Salt
		modules             string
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
			ctx, host := cmd.Context(), c.host(salt)
			host.Modules = modules
			if undo {
				return c.undo(ctx, host, yes)
			}
			return c.setUp(ctx, host, takeOver, yes)
		},
	}
	masterFlags(cmd, &salt)
	cmd.Flags().StringVar(&modules, "modules", "", "the `DIR` for the Python modules (default the last one used, or pillard_modules beside the config)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "make the changes without asking")
	cmd.Flags().BoolVar(&takeOver, "take-over", false, "verify, then have pillard render the master's pillar_roots and git remotes, with its GPG keys")
	cmd.Flags().BoolVar(&undo, "undo", false, "disconnect the master, and list the stored values that minions lose")
	cmd.MarkFlagsMutuallyExclusive("take-over", "undo")
	return cmd
}

type setupResult struct {
	Changed  bool     `json:"changed"`
	Files    []string `json:"files"`
	Warnings []string `json:"warnings,omitempty"`
	// Lost names the stored values that minions no longer get once the master is disconnected.
	Lost []string `json:"lost,omitempty"`
}

func (c *cli) setUp(ctx context.Context, host setup.Host, takeOver, yes bool) error {
	plan, err := c.planSetup(ctx, host, takeOver)
	if err != nil {
		return err
	}
	result, err := c.confirmAndApply(ctx, plan, yes)
	if err != nil {
		return err
	}
	c.offerToMask(host.ConfigDir, yes)
	return c.print(result, func() {
		if result.Changed {
			c.say("done; now restart the master: " + setup.RestartMaster)
			return
		}
		c.say("the master's files are up to date")
		if _, state, err := host.Status(); err == nil && !state.Engine {
			c.note("no running master is connected; if it has not been restarted since setup: " + setup.RestartMaster)
		}
	})
}

func (c *cli) planSetup(ctx context.Context, host setup.Host, takeOver bool) (*setup.Plan, error) {
	if !takeOver {
		return host.Connect()
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	plan, err := host.TakeOver(ctx, c.watcher())
	differs, unproven := errors.Is(err, setup.ErrDiffers), errors.Is(err, setup.ErrUnproven)
	if differs || unproven {
		c.note(err.Error())
		return nil, verdict(nil, differs, unproven)
	}
	return plan, err
}

func (c *cli) undo(ctx context.Context, host setup.Host, yes bool) error {
	plan, err := host.Undo()
	if err != nil {
		return err
	}
	result, err := c.confirmAndApply(ctx, plan, yes)
	if err != nil {
		return err
	}
	return c.print(result, func() {
		if !result.Changed {
			c.say("the master is not connected")
			return
		}
		c.say("done; now restart the master: " + setup.RestartMaster)
		c.note("until then it needs the daemon, and the modules in " + plan.Files.Modules)
	})
}

// confirmAndApply shows a plan, and applies it once the admin agrees.
func (c *cli) confirmAndApply(ctx context.Context, plan *setup.Plan, yes bool) (setupResult, error) {
	result := setupResult{Changed: len(plan.Files.Changes) > 0, Files: []string{}, Warnings: plan.Files.Warnings, Lost: plan.Lost}
	for _, change := range plan.Files.Changes {
		result.Files = append(result.Files, change.Path)
	}
	c.beforeResult().showSetupPlan(plan)
	if result.Changed && !yes && !c.agrees("Make these changes?") {
		return result, errs.Errorf(errs.Failed, "nothing was changed").WithTerminalHint("answer yes at a terminal, or add --yes")
	}
	if err := plan.Apply(ctx); err != nil {
		return result, fmt.Errorf("not all changes were made, so run setup again once this is fixed: %w", err)
	}
	return result, nil
}

// beforeResult returns a cli for text that precedes the result. It keeps that text out of JSON and YAML.
func (c *cli) beforeResult() *cli {
	aside := *c
	if c.output != "table" {
		aside.out = c.errOut
	}
	return &aside
}

func (c *cli) showSetupPlan(plan *setup.Plan) {
	if len(plan.Lost) > 0 {
		c.say("Minions will no longer get these stored values, which stay in the store:")
		for _, name := range plan.Lost {
			c.say("  %s", name)
		}
		c.say("")
	}
	modules := 0
	for _, change := range plan.Files.Changes {
		if change.Module {
			modules++
			continue
		}
		for line := range strings.Lines(change.Diff() + "\n") {
			c.say("%s", strings.TrimRight(line, "\r\n"))
		}
	}
	if modules > 0 {
		c.say("Python files to write in %s: %d", plan.Files.Modules, modules)
	}
	c.note(plan.Files.Warnings...)
}

func (c *cli) agrees(question string) bool {
	if !isTerminal(c.in) {
		return false
	}
	fmt.Fprintf(c.errOut, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
