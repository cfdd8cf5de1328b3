package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show the daemon's health and counts", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return query(c, ops.Status, ops.None{}, c.showStatus) },
	}
}

func (c *cli) showStatus(s ops.State) {
	rows := [][]any{
		{"version", s.Version},
		{"started", fmt.Sprintf("%s (%s)", moment(s.Started), age(s.Started))},
		{"requests", fmt.Sprintf("%d, of which %d failed", s.Requests, s.Failed)},
		{"handed back", s.HandedBack},
		{"Salt engine", map[bool]string{true: "connected", false: "not connected, so no task runs and no minion is refreshed"}[s.Engine]},
	}
	if s.Plain != "" {
		rows = append(rows, []any{"request path", "plain external pillar, which is slower: " + s.Plain})
	} else if s.Requests > 0 {
		rows = append(rows, []any{"request path", "fast"})
	}
	if !s.Renders && len(s.Git) == 0 {
		rows = append(rows, []any{"pillar roots", "none: Salt renders the SLS files"})
	}
	for _, root := range s.Roots {
		rows = append(rows, []any{"pillar roots", root.Env + ": " + strings.Join(root.Paths, ", ")})
	}
	rows = append(rows, gitRows(s.Git)...)
	if s.Admin {
		rows = append(rows, []any{"records", s.Records}, []any{"known minions", s.Minions}, []any{"key", s.Key})
	}
	c.table(append(rows, sharingRows(s.Etcd)...)...)
	c.note(s.Warnings...)
}
