package doctor

import (
	"context"
	"os"
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master/probe"
)

func (c *checker) checkSettings(salt probe.Settings) {
	if !salt.Connected {
		c.found(ops.CheckShim, "pillarctl setup --take-over, or plain pillarctl setup; then: "+setup.RestartMaster,
			"the master does not use pillard: it is not in ext_pillar, or is excluded")
	}
	if info, err := os.Stat(salt.GPGDir); err == nil && info.Mode()&0o077 != 0 {
		c.found(ops.CheckPermissions, "chmod 700 "+errs.ShellWord(salt.GPGDir), "other users may look into the master's GPG keys, %s", salt.GPGDir)
	}
	if c.state == nil || !salt.Connected {
		return
	}
	c.ran(ops.CheckTwice)
	if salt.Renders && !c.state.Renders {
		c.found(ops.CheckRoots, "put pillar_roots back in pillard's config and run pillarctl reload; or: pillarctl setup --undo",
			"the master leaves its pillar tree to pillard, which has no pillar_roots, so every request fails")
	}
	ours := watch.Inspect(ops.Envs(c.state.Roots)).Folders
	for _, dir := range watch.Inspect(salt.Roots).Folders {
		if slices.ContainsFunc(ours, func(other string) bool { return sameFile(dir, other) }) {
			c.Problems = slices.DeleteFunc(c.Problems, func(f ops.Finding) bool { return f.Check == ops.CheckTwice })
			c.found(ops.CheckTwice, "pillarctl setup --take-over && "+setup.RestartMaster,
				"%s is in the pillar_roots of both the master and pillard, and only one of them may render it", dir)
			return
		}
	}
}

func sameFile(a, b string) bool {
	one, _ := os.Stat(a)
	other, _ := os.Stat(b)
	return one != nil && os.SameFile(one, other)
}

// checkInSalt has Salt load the modules and read the top file.
func (c *checker) checkInSalt(ctx context.Context, salt probe.Settings) {
	roots := salt.Roots
	if c.state != nil && c.state.Renders {
		roots = ops.Envs(c.state.Roots)
	}
	outcome, err := c.Examine(ctx, roots)
	if c.skipped("the modules and the top file", err) {
		return
	}
	c.ran(ops.CheckShim)
	if len(outcome.NotLoaded) > 0 {
		c.found(ops.CheckShim, "let the user "+salt.User+" read the modules' directory; "+setupAgain,
			"Salt can't load %s. Without the external pillar it carries on, and minions run states with no values from pillard", strings.Join(outcome.NotLoaded, ", "))
	}
	if outcome.Refused != "" && c.state != nil {
		c.found(ops.CheckShim, "do as that says, then run doctor again", "the master's call fails: %s", outcome.Refused)
	}
	if outcome.TopError != "" {
		c.Unchecked = append(c.Unchecked, "the top file's targets: "+outcome.TopError)
		return
	}
	c.ran(ops.CheckGrains)
	for _, x := range outcome.Exposed {
		c.found(ops.CheckGrains, "target it by minion ID; or store the secret: pillarctl set NAME --secret --minion ID",
			"%s holds secrets and is targeted by grains (%s), which any minion can claim", x.File, x.Target)
	}
}
