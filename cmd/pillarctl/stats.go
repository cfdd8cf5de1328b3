package main

import (
	"cmp"
	"io"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/master/verify"
	"pillard/saltbridge/sls"
)

func (c *cli) statsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stats", Short: "Show how fast requests are, and which files cost most", Args: takes(0, 0),
		Long:    "Show how fast the master's requests are, the slowest files, and what is handed back\nto Salt. With --output json it also gives the last hour, in steps of ten seconds.",
		Example: "  pillarctl stats",
		RunE:    func(*cobra.Command, []string) error { return query(c, ops.Stats, ops.None{}, c.showStats) },
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(10 * time.Microsecond)
}

func (c *cli) showStats(s ops.Statistics) {
	t := s.Total
	c.table([]any{"REQUESTS", "FAILED", "HANDED BACK", "MEDIAN", "99%"}, []any{t.Requests, t.Failed, t.HandedBack, seconds(t.Median), seconds(t.P99)})
	if len(s.Files) > 0 {
		c.say("")
		listing(c, s.Files, "", []any{"FILE", "LAST TOOK", "RENDERS", "BY"}, func(f ops.FileTime) []any {
			return []any{f.File, seconds(f.Seconds), f.Renders, map[bool]string{false: "pillard", true: "Salt"}[f.HandedBack]}
		})
	}
	if len(s.HandBacks) > 0 {
		c.say("")
		listing(c, s.HandBacks, "", []any{"HANDED BACK TO SALT", "TIMES", "IN ALL", "WHY"}, func(h ops.HandedBack) []any {
			return []any{cmp.Or(verify.HandBack{File: h.File, Line: h.Line}.Place(), "(the whole tree)"), h.Count, seconds(h.Seconds), h.Reason}
		})
		var functions []string
		for _, h := range s.HandBacks {
			functions = append(functions, h.Function)
		}
		for _, line := range sls.ReuseAdvice(functions) {
			c.say("%s", line)
		}
	}
}

func (c *cli) metricsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "metrics", Short: "Print the metrics for Prometheus", Args: takes(0, 0),
		Long:    "Print the metrics in Prometheus's text format. To have them scraped over HTTP, set\nmetrics_listen in the daemon's config.",
		Example: "  pillarctl metrics | grep pillard_request",
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.Metrics, ops.None{}, func(text string) { _, _ = io.WriteString(c.out, text) })
		},
	}
}
