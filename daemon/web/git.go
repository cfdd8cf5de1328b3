package web

import (
	"fmt"

	"pillard/daemon/ops"
	"pillard/daemon/remotes"
	"pillard/daemon/web/display"
)

func (v *visit) showGit() error {
	status, err := ask(v, ops.GitStatus, ops.None{})
	if err != nil {
		return err
	}
	return v.render("git", "Git remotes", status)
}

func (v *visit) fetchGit() error {
	return v.once(v.Form.Get(formKey), func() error {
		status, err := ask(v, ops.GitFetch, remotes.Filter{})
		if err != nil {
			return err
		}
		var n notice
		fetched, changed := 0, 0
		for _, r := range status.Remotes {
			if r.Error != "" {
				n.Notes = append(n.Notes, "the remote "+r.String()+" could not be fetched")
			} else if fetched++; r.Changed {
				changed++
			}
		}
		n.Summary, n.Failed = fmt.Sprintf("fetched %s, %d with new commits", display.Plural(fetched, "remote"), changed), fetched == 0
		return v.announce(n, "git")
	})
}
