package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) reloadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reload", Short: "Have the daemon read its config again", Args: takes(0, 0),
		Long: `Have the daemon read its config again. It applies pillar_roots, master_user, admin_group
and log_level, and names any other change, which needs a restart. If the config is
bad, the old one stays in force.`,
		Example: "  pillarctl reload",
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.Reload, ops.None{}, func(r ops.Reloaded) {
				c.say("applied: %s", cmp.Or(strings.Join(r.Applied, ", "), "nothing new"))
				if len(r.NeedRestart) > 0 {
					c.note("not applied until systemctl restart pillard: " + strings.Join(r.NeedRestart, ", "))
				}
			})
		},
	}
}
