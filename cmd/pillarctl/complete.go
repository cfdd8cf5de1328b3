package main

import (
	"github.com/spf13/cobra"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// Completion is silent when the daemon can't be asked.

func completeFlag(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func completions[T any](items []T, name func(T) string) ([]string, cobra.ShellCompDirective) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *cli) completeRecords(place *ops.Place) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var page ops.RecordPage
		if len(args) == 0 {
			page, _ = call(c, ops.List, ops.ListRequest{Place: place.Whole(), Search: typed})
		}
		return completions(page.Records, func(r ops.Record) string { return r.Name })
	}
}

func (c *cli) completeSets(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	sets, _ := call(c, ops.VarsetList, ops.None{})
	return completions(sets, func(s ops.SetView) string { return s.Name })
}

func (c *cli) completeProjects(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	projects, _ := call(c, ops.ProjectList, ops.None{})
	return completions(projects, func(p *model.Project) string { return p.Name })
}

func (c *cli) projectFlag(cmd *cobra.Command, project *string, usage string) {
	cmd.Flags().StringVar(project, "project", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("project", c.completeProjects)
}
