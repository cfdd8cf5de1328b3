package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

func (c *cli) queryCommand() *cobra.Command {
	var req ops.QueryRequest
	cmd := &cobra.Command{
		Use: "query KEY", Short: "Show the values that a key has across the minions", Args: takes(1, 1),
		Long: `Group the known minions by the value that each would get now for KEY, the most common first.
All secrets count as one value. Notes name the minions that lack the key, and those whose
value may be another because a file has errors or needs Salt.`,
		Example: "  pillarctl query ntp:server\n  pillarctl query app:version --project shop --output json",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Key = args[0]
			found, err := call(c, ops.Query, req)
			none := "no known minion has " + req.Key
			if len(found.Unknown) > 0 {
				none = "no value of " + req.Key + " was found, but it may be in what could not be rendered"
			}
			if err == nil {
				err = c.print(found.Values, func() {
					listing(c, found.Values, none, []any{"VALUE", "COUNT", "MINIONS"}, func(v ops.QueryValue) []any {
						return []any{brief(v.Value), len(v.Minions), someOf(v.Minions)}
					})
				})
			}
			if len(found.Values) > 0 && len(found.Missing) > 0 {
				c.note("the key is missing for " + someOf(found.Missing))
			}
			c.noteUnknown(found.Unknown)
			return err
		},
	}
	c.projectFlag(cmd, &req.Project, "only the minions of the project `NAME`")
	return cmd
}

func (c *cli) noteUnknown(groups []ops.Unplanned) {
	var notes []string
	for _, group := range groups {
		notes = append(notes, fmt.Sprintf("not certain for %s: %s", someOf(group.Minions), group.Reason))
	}
	c.note(errs.FirstFew(notes)...)
}

func (c *cli) whereCommand() *cobra.Command {
	var req ops.WhereRequest
	cmd := &cobra.Command{
		Use: "where KEY|FILE", Short: "Show what sets a key, or which minions get a file", Args: takes(1, 1),
		Long: `For a key, list each file, line and stored record that sets it, with the number of known
minions that it reaches and of those for which it wins. For a file, list the minions whose
pillar is rendered from it. Name a file by the end of its path, or as a top file would.`,
		Example: "  pillarctl where db:host\n  pillarctl where app/db.sls",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Name = args[0]
			return query(c, ops.Where, req, c.showWhereabouts)
		},
	}
	c.projectFlag(cmd, &req.Project, "only the minions of the project `NAME`")
	return cmd
}

func (c *cli) showWhereabouts(found ops.Whereabouts) {
	for _, use := range found.Files {
		c.say("%s goes to %s:", use.File, english.Plural(len(use.Minions), "minion", ""))
		for _, id := range use.Minions {
			c.say("  %s", id)
		}
	}
	if len(found.Files) == 0 {
		listing(c, found.Setters, "nothing was found", []any{"KEY", "SOURCE", "LAYER", "REACHES", "WINS"}, func(s ops.Setter) []any {
			return []any{s.Key, s.Source, s.Layer, s.Reaches, s.Wins}
		})
	}
	for _, d := range found.Dependents {
		c.note(fmt.Sprintf("%s is made from it, at %s", d.Key, errs.FileAndLine(d.File, d.Line)))
	}
	c.noteUnknown(found.Unknown)
}

func (c *cli) changesCommand() *cobra.Command {
	var req ops.ChangesRequest
	cmd := &cobra.Command{
		Use: "changes MINION", Short: "Show when a minion's pillar changed, at which keys, and why", Args: takes(1, 1),
		Long: `List the differences between the pillars that a minion was sent, newest first, each key with
the file, commit or write that gave it its new value. "pending" is what the minion would get
if it asked now. No value is kept. The daemon keeps the last 8 MiB of changes of all minions.`,
		Example: "  pillarctl changes web1 --since 1d",
		RunE: func(_ *cobra.Command, args []string) error {
			req.Minion = args[0]
			return query(c, ops.Changes, req, c.showChanges)
		},
	}
	cmd.Flags().Func("since", "from this `TIME` on: 2027-01-31, an RFC 3339 time, or an age such as 90m or 7d", timeInto(&req.Since))
	cmd.Flags().IntVar(&req.Limit, "limit", 100, "at most `N` changes")
	return cmd
}

func (c *cli) showChanges(changes []ops.PillarChange) {
	var rows [][]any
	for _, change := range changes {
		when := moment(change.Time)
		if change.Pending {
			when = "pending"
		}
		for _, k := range change.Keys {
			by := ""
			if k.Written != nil {
				by = k.Written.Author
			}
			rows = append(rows, []any{when, k.Key, k.How, k.Source, by})
		}
		if change.More > 0 {
			rows = append(rows, []any{when, english.Plural(change.More, "more key", ""), "", "", ""})
		} else if len(change.Keys) == 0 {
			rows = append(rows, []any{when, "-", model.KeyChanged, "not known, since this daemon did not send the pillar before", ""})
		}
	}
	listing(c, rows, "no change is recorded", []any{"TIME", "KEY", "CHANGE", "SOURCE", "BY"}, func(row []any) []any { return row })
}
