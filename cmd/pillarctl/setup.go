package main

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/master"
	"pillard/saltbridge/wire"
)

func (c *cli) setupCommand() *cobra.Command {
	var (
		options master.Options
		yes     bool
	)
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Connect a Salt master to pillard",
		Long: `Connect a Salt master to pillard.

Writes the Python modules and master.d/pillard.conf, after showing the changes.
The master's own external pillars, modules, cache and job cache go on working.
Run it again after upgrading pillard, or changing one of those settings.`,
		Example: "  pillarctl setup\n  pillarctl setup --salt-config /opt/salt/etc --yes",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			plan, err := c.planSetup(options)
			if err != nil {
				return err
			}
			return c.carryOut(plan, yes)
		},
	}
	cmd.Flags().StringVar(&options.ConfigDir, "salt-config", "/etc/salt", "the folder of the master's config (`DIR`)")
	cmd.Flags().StringVar(&options.Modules, "modules", "", "the folder for the Python modules, at first pillard_modules beside the config (`DIR`)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "make the changes without asking")
	return cmd
}

func (c *cli) planSetup(options master.Options) (*master.Plan, error) {
	state, err := call(c, ops.Status, ops.None{})
	options.Unasked = err != nil && wire.AsError(err).Code == wire.Unavailable
	if options.Unasked {
		c.note(err.Error() + "; start it and run setup again before you restart the master")
	} else if err != nil {
		return nil, err
	}
	options.Socket, options.User, options.Renders = c.socket, strconv.Itoa(state.UID), state.Renders
	return master.Connect(options)
}

type setupResult struct {
	Changed  bool     `json:"changed"`
	Files    []string `json:"files"`
	Warnings []string `json:"warnings,omitempty"`
}

// carryOut shows a plan, and applies it once the admin agrees.
func (c *cli) carryOut(plan *master.Plan, yes bool) error {
	result := setupResult{Changed: len(plan.Changes) > 0, Files: []string{}, Warnings: plan.Warnings}
	for _, change := range plan.Changes {
		result.Files = append(result.Files, change.Path)
	}
	c.showFileChanges(plan)
	c.note(plan.Warnings...)
	if result.Changed && !yes && !c.agrees("Make these changes?") {
		return wire.Errorf(wire.Failed, "nothing was changed").WithHint("answer yes at a terminal, or add --yes")
	}
	if err := plan.Apply(); err != nil {
		return fmt.Errorf("not all changes were made, so run setup again once this is mended: %w", err)
	}
	return c.print(result, func() {
		if result.Changed {
			c.say("done; now restart the master: systemctl restart salt-master")
		} else {
			c.say("the master is connected and up to date")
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
			fmt.Fprintln(out, wire.Printable(strings.TrimRight(line, "\r\n")))
		}
	}
	if modules > 0 {
		fmt.Fprintf(out, "Python files to write in %s: %d\n", wire.Printable(plan.Modules), modules)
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
