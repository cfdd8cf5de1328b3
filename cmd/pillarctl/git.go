package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/saltbridge/errs"
)

func (c *cli) gitCommand() *cobra.Command {
	return parent("git", "Show and fetch the remotes of git_pillar",
		c.gitFetchCommand(),
		&cobra.Command{
			Use: "status", Short: "Show each remote's commit, age and last error", Args: takes(0, 0),
			Example: "  pillarctl git status",
			RunE:    func(*cobra.Command, []string) error { return query(c, ops.GitStatus, ops.None{}, c.showRemotes) },
		},
	)
}

func (c *cli) gitFetchCommand() *cobra.Command {
	var filter remotes.Filter
	cmd := &cobra.Command{
		Use: "fetch", Short: "Fetch the remotes now", Args: takes(0, 0),
		Long:    "Fetch the remotes that pillard has taken over, and return once requests see the result.\nIt fails if one of them can't be fetched, whose last commit then stays in service.",
		Example: "  pillarctl git fetch\n  pillarctl git fetch --repo https://git.example.com/ops/pillar.git",
		RunE: func(*cobra.Command, []string) error {
			status, err := call(c, ops.GitFetch, filter)
			if err != nil {
				return err
			}
			if len(status.Remotes) == 0 && filter == (remotes.Filter{}) {
				return errs.Errorf(errs.NotFound, "pillard has no git remotes").WithCommand("take over the master's with", "pillarctl setup --take-over")
			} else if len(status.Remotes) == 0 {
				return errs.Errorf(errs.NotFound, "pillard has no such git remote").WithCommand("list those that it has with", "pillarctl git status")
			}
			if err := c.print(status, func() { c.remotesTable(status.Remotes) }); err != nil {
				return err
			}
			for _, r := range status.Remotes {
				if r.Error != "" {
					return errs.Errorf(errs.Failed, "can't fetch %s: %s", r.URL, r.Error)
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&filter.Repo, "repo", "", "only the remotes with this `URL` or name")
	cmd.Flags().StringVar(&filter.Branch, "branch", "", "only the remotes with this `BRANCH` in the master's config")
	return cmd
}

func (c *cli) showRemotes(s remotes.Status) {
	c.remotesTable(s.Remotes)
	c.note(s.Troubles()...)
}

func (c *cli) remotesTable(all []remotes.Remote) {
	listing(c, all, "pillard has no git remotes; pillarctl setup --take-over takes the master's", []any{"BRANCH", "URL", "COMMIT", "FETCHED"}, func(r remotes.Remote) []any {
		return []any{r.Branch, r.URL, shortCommit(r), fetchedAge(r)}
	})
}

func shortCommit(r remotes.Remote) string { return fmt.Sprintf("%.10s", cmp.Or(r.Commit, "none")) }

func fetchedAge(r remotes.Remote) string {
	if r.Fetched.IsZero() {
		return "never"
	}
	return age(r.Fetched)
}

func gitRows(all []remotes.Remote) (rows [][]any) {
	for _, r := range all {
		rows = append(rows, []any{"git remote", fmt.Sprintf("%s at %s, fetched %s", r, shortCommit(r), fetchedAge(r))})
	}
	return rows
}
