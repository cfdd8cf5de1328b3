package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

func (c *cli) auditCommand() *cobra.Command {
	var req ops.AuditRequest
	cmd := &cobra.Command{
		Use: "audit", Short: "Show who changed what, who was refused, and who was sent which secrets", Args: takes(0, 0),
		Example: "  pillarctl audit --kind change --since 7d\n  pillarctl audit --minion web1 --name db:password",
		RunE: func(*cobra.Command, []string) error {
			return query(c, ops.Audit, req, func(events []*model.Event) {
				slices.Reverse(events)
				if slices.ContainsFunc(events, func(e *model.Event) bool { return e.Host != events[0].Host }) {
					for _, e := range events {
						e.Who += " on " + e.Host
					}
				}
				listing(c, events, "no event matches", []any{"TIME", "KIND", "WHO", "WHAT"}, eventRow)
				if len(events) == req.Limit {
					c.note("there may be older events: raise --limit")
				}
			})
		},
	}
	cmd.Flags().StringVar(&req.Kind, "kind", "", "only this `KIND`: change, refusal or delivery")
	completeFlag(cmd, "kind", model.EventChange, model.EventRefusal, model.EventDelivery)
	cmd.Flags().StringVar(&req.Who, "who", "", "only what this `USER` did")
	cmd.Flags().StringVar(&req.Op, "op", "", "only this `OPERATION`, such as rotate or varset.attach")
	cmd.Flags().StringVar(&req.Name, "name", "", "only events about this `KEY`, or a key whose name contains it")
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "show the newest `N`")
	cmd.Flags().Func("since", "from this `TIME` on: 2027-01-31, an RFC 3339 time, or an age such as 90m or 7d", timeInto(&req.Since))
	cmd.Flags().Func("until", "before this `TIME`", timeInto(&req.Until))
	c.projectFlag(cmd, &req.Project, "only events about the project `NAME`")
	c.targetFlags(cmd, &req.Target)
	return cmd
}

func eventRow(e *model.Event) []any {
	what := e.What
	if e.Kind == model.EventDelivery && len(e.Names) > 0 {
		what += ": " + someOf(e.Sent())
	}
	if e.Count > 1 {
		what += fmt.Sprintf(" (%d times)", e.Count)
	}
	return []any{moment(e.Time), e.Kind, e.Who, what}
}

func timeInto(t *time.Time) func(string) error {
	return func(text string) (err error) {
		if ago, err := parseDuration(text); err == nil {
			*t = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
			if *t, err = time.ParseInLocation(layout, text, time.Local); err == nil {
				return nil
			}
		}
		return errors.New("give a date such as 2027-01-31, an RFC 3339 time, or an age such as 90m or 7d")
	}
}
