package main

import (
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (c *cli) tokenCommand() *cobra.Command {
	var req ops.TokenRequest
	create := &cobra.Command{
		Use: "create NAME (--admin | --team GROUP)", Short: "Make a token, and print it once", Args: takes(1, 1),
		Long: `Make a token for the HTTP API and for pillarctl --server. It acts as an admin, or as a
member of a group that has rights in projects. No token can fetch a pillar, reveal a
secret or make another token.`,
		Example: "  pillarctl token create deploy --team shop-devs --ttl 30d\n  pillarctl token create review --admin --read-only",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Name = args[0]
			return query(c, ops.TokenCreate, req, func(made ops.NewToken) {
				c.say("%s", made.Text)
				c.note(made.Notes...)
			})
		},
	}
	create.Flags().BoolVar(&req.Admin, "admin", false, "act as an admin")
	create.Flags().StringVar(&req.Team, "team", "", "act as a member of this `GROUP`")
	create.Flags().BoolVar(&req.ReadOnly, "read-only", false, "allow only reads and dry runs")
	durationFlag(create, &req.TTL, "ttl", "expire after this `TIME`, such as 12h or 30d (default 90d)")
	create.MarkFlagsOneRequired("admin", "team")
	create.MarkFlagsMutuallyExclusive("admin", "team")

	list := &cobra.Command{
		Use: "list", Short: "List the tokens", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.TokenList, ops.None{}, func(all []*model.Token) {
				listing(c, all, "there are no tokens", []any{"NAME", "ACTS AS", "EXPIRES", "MADE BY"}, func(t *model.Token) []any {
					expires := moment(t.Expires)
					if t.Expires.Before(time.Now()) {
						expires += " (expired)"
					}
					return []any{t.Name, t.Role(), expires, t.Author}
				})
			})
		},
	}
	var removal ops.Removal
	remove := writer(&cobra.Command{
		Use: "rm NAME", Short: "Remove a token, which stops working at once", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			removal.Name = args[0]
			return change(c, ops.TokenRemove, removal)
		},
	}, &removal.Write)
	return parent("token", "Manage the tokens with which programs call pillard", create, list, remove)
}
