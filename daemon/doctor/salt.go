package doctor

import (
	"context"
	"os"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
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
}

// checkInSalt has Salt load the modules and read the top file.
func (c *checker) checkInSalt(ctx context.Context, salt probe.Settings) {
	roots := salt.Roots
	if c.state != nil && c.state.Renders && salt.Mode != master.MastersRoots {
		roots = watch.Expand(ops.Envs(c.state.Roots))
	}
	outcome, err := c.Examine(ctx, roots)
	if c.skipped("the modules and the top file", err) {
		return
	}
	c.ran(ops.CheckShim)
	if len(outcome.NotLoaded) > 0 {
		c.found(ops.CheckShim, "let the user "+salt.User+" read the modules' directory; "+setupAgain,
			"Salt can't load %s", strings.Join(outcome.NotLoaded, ", "))
	} else if salt.Connected {
		c.checkFastPath(outcome)
	}
	for _, gap := range outcome.Unprotected {
		c.found(ops.CheckPlaintext, "upgrade pillard, or go back to the earlier Salt; then: pillarctl leaks --mask", "on this Salt, %s", gap)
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
