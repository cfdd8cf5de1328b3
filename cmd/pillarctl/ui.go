package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) uiCommand() *cobra.Command {
	ui := &cobra.Command{
		Use: "ui", Short: "Print a link to the web interface", Args: takes(0, 0),
		Long: "Open a port on loopback, and print a link that logs one browser in with your own\nrights. It works once, and for a short time.",
		RunE: func(*cobra.Command, []string) error { return query(c, ops.LoginLink, ops.None{}, c.showLink) },
	}
	var req ops.LoginEndRequest
	end := &cobra.Command{
		Use: "end [WHO|ID]", Short: "End logins and unused links: your own, unless others are named", Args: takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			req.Name = strings.Join(args, "")
			return change(c, ops.LoginEnd, req)
		},
	}
	end.Flags().BoolVar(&req.All, "all", false, "as an admin, end everyone's and close the loopback port")
	ui.AddCommand(end, &cobra.Command{
		Use: "list", Short: "List the logins to the web interface", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.LoginList, ops.None{}, func(logins []ops.Login) {
				listing(c, logins, "no one is logged in", []any{"ID", "WHO", "WAY", "STARTED", "LAST USED", "ENDS"}, func(l ops.Login) []any {
					return []any{l.ID, l.Who, l.Way, age(l.Started), age(l.Used), moment(l.Expires)}
				})
			})
		},
	})
	return ui
}

func (c *cli) showLink(link ops.Link) {
	c.say("%s", link.URL)
	host := link.Host
	if user := cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER")); user != "" {
		host = user + "@" + host
	}
	c.note(
		fmt.Sprintf("the link works once, until %s, with your own rights", link.Expires.Local().Format("15:04:05")),
		fmt.Sprintf("from another machine, first run there: ssh -N -o ExitOnForwardFailure=yes -L 127.0.0.1:%d:127.0.0.1:%[1]d %s", link.Port, host),
	)
}
