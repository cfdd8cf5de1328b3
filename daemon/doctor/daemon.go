package doctor

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
)

func (c *checker) checkDaemon() error {
	daemon, state, err := c.Status()
	var findings []ops.Finding
	if err == nil {
		findings, err = ops.Diagnose.Call(daemon, ops.None{})
	}
	if setup.IsDown(err) {
		c.found(ops.CheckDaemon, "systemctl start pillard; if that fails: journalctl -u pillard", "%v", err)
		return nil
	} else if err != nil {
		return err
	}
	c.daemon, c.state = daemon, &state
	c.ran(ops.CheckDaemon, ops.CheckConfig, ops.CheckStore, ops.CheckPermissions, ops.CheckRoots, ops.CheckWatches, ops.CheckSecrets)
	c.Problems = append(c.Problems, findings...)
	if state.Etcd != nil {
		c.ran(ops.CheckEtcd)
	}
	if len(state.Git) > 0 {
		c.ran(ops.CheckGit)
	}
	if state.Version != c.Version {
		c.found(ops.CheckDaemon, "systemctl restart pillard", "the running daemon is version %s, and pillarctl is %s", state.Version, c.Version)
	}
	return nil
}

// checkEngine is the one check of the running master. The others read its files.
func (c *checker) checkEngine() {
	// An engine finds a daemon that has restarted by trying again.
	const reconnect = time.Second
	c.ran(ops.CheckEngine)
	for !c.AwaitEngine() {
		if time.Since(c.state.Started) > reconnect {
			c.found(ops.CheckEngine, setup.RestartMaster+"; if that does not help, look for pillard in the master's log",
				"the master's engine is not connected, so no task runs and no minion is refreshed; a master that has not been restarted since setup does not use pillard at all")
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *checker) checkPillars() {
	page, err := ops.Minions.Call(c.daemon, ops.MinionsRequest{States: []string{ops.MinionErrors}, Limit: 1})
	if c.skipped("the minions' pillars", err) {
		return
	}
	c.ran(ops.CheckPillars)
	for _, m := range page.Minions {
		c.found(ops.CheckPillars, "correct the file or the value; pillarctl minions --state errors lists all such minions",
			"%s would get errors and run no states, such as %s: %s", english.Plural(page.Counts[ops.MinionErrors], "minion", ""), m.ID, strings.Join(m.Errors, "; "))
	}
}
