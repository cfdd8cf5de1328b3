package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
)

// minionFlags makes a command's first argument a minion's ID.
func (c *cli) minionFlags(cmd *cobra.Command, req *ops.MinionRequest, site *siteFlags) *cobra.Command {
	site.addRoots(cmd, "a directory of a checkout to render, with no daemon")
	cmd.Flags().StringVar(&req.Env, "env", "", "as if the minion asked for the pillarenv `ENV`")
	grains := cmd.Flags().String("grains", "", "as if it had the grains in this YAML or JSON `FILE`")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if req.Minion = args[0]; *grains == "" {
			return nil
		}
		text, err := c.readFile(*grains)
		req.Grains = new(string(text))
		return err
	}
	return cmd
}

func (c *cli) renderCommand() *cobra.Command {
	var req ops.MinionRequest
	var site siteFlags
	return c.minionFlags(&cobra.Command{
		Use: "render MINION", Short: "Show a minion's whole pillar, with secrets masked", Args: takes(1, 1), SuggestFor: []string{"show", "items"},
		Long: "Show the pillar that a minion would get now, given its last grains and its own pillarenv.\n" +
			"With --roots, show what it would get from a checkout, with no daemon.",
		Example: "  pillarctl render web1\n  pillarctl render web9 --env dev --grains grains.yaml --output json\n  pillarctl render web1 --roots pillar --fleet fleet.jsonl",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !site.given() {
				return query(c, ops.Render, req, c.showValue)
			}
			subject, notes, err := c.offlineSubject(cmd.Context(), &site, req, false)
			if err != nil {
				return err
			}
			c.note(notes...)
			pillar, err := subject.Pillar()
			return printOffline(c, pillar, err, c.showValue)
		},
	}, &req, &site)
}

func (c *cli) explainCommand() *cobra.Command {
	var req ops.ExplainRequest
	var site siteFlags
	return c.minionFlags(&cobra.Command{
		Use: "explain MINION [KEY]", Short: "Show where a minion's values come from, and what they beat", Args: takes(1, 2),
		Example: "  pillarctl explain web1\n  pillarctl explain web1 db:host\n  pillarctl explain web1 db:host --roots pillar --fleet fleet.jsonl",
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Key = strings.Join(args[1:], ""); !site.given() {
				return query(c, ops.Explain, req, c.showExplanation)
			}
			subject, notes, err := c.offlineSubject(cmd.Context(), &site, req.MinionRequest, true)
			if err != nil {
				return err
			}
			explanation, err := subject.Explanation(req.Key, notes)
			return printOffline(c, explanation, err, c.showExplanation)
		},
	}, &req.MinionRequest, &site)
}

func (c *cli) showLinks(links []ops.ReferenceLink, indent string) {
	for _, link := range links {
		c.say("%srefers to %s, from %s", indent, link.Target(), link.Source)
		c.showLinks(link.Links, indent+"  ")
	}
}

func (c *cli) showExplanation(e ops.Explanation) {
	about := "minion " + e.Minion
	if e.Env != "" {
		about += ", pillarenv " + e.Env
	}
	if len(e.Projects) > 0 {
		about += ", in project " + strings.Join(e.Projects, " and ")
	}
	c.say("%s", about)
	var matched, unmatched [][]any
	for _, t := range e.Targets {
		if t.Matched {
			matched = append(matched, []any{"", t.Env, t.Target, "(" + t.Matcher + ")", strings.Join(t.SLS, ", ")})
		} else {
			unmatched = append(unmatched, []any{"", t.Env, t.Target, "(" + t.Matcher + ")", t.Why})
		}
	}
	if len(e.Targets) > 0 {
		c.say("top file: %d of %d targets match", len(matched), len(e.Targets))
		c.table(matched...)
	}
	if len(unmatched) > 0 {
		c.say("not matched:")
		c.table(unmatched...)
	}
	for _, provenance := range e.Keys {
		c.say("")
		c.say("%s = %s", provenance.Key, brief(provenance.Value))
		var rows [][]any
		for i, candidate := range provenance.Candidates {
			fate := "lost"
			if i == 0 {
				fate = "wins"
			} else if candidate.Lost == "" {
				fate = "merged"
			}
			written := ""
			if candidate.Written != nil {
				written = fmt.Sprintf("%s, %s", candidate.Written.Author, moment(candidate.Written.Time))
			}
			rows = append(rows, []any{"", fate, brief(candidate.Value), candidate.Layer, candidate.Source, written, candidate.Lost})
		}
		c.table(rows...)
		c.showLinks(provenance.Links, "  ")
	}
	if len(e.Errors) > 0 {
		c.say("")
		c.say("the minion gets these errors, and runs no states:")
		for _, text := range e.Errors {
			c.say("  %s", text)
		}
	}
	c.note(e.Notes...)
}
