package doctor

import (
	"cmp"
	"os"
	"slices"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
	"pillard/daemon/watch"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/probe"
)

const takeOverAgain = "pillarctl setup --take-over && " + setup.RestartMaster

// checkFastPath says why the master uses pillard as a plain external pillar, if it does or
// would after a restart. A master whose config asks for that has no problem.
func (c *checker) checkFastPath(outcome probe.Examination) {
	const plain = "pillard runs as a plain external pillar, which is slower: "
	running := cmp.Or(c.state, &ops.State{}).Plain
	switch {
	case outcome.Forced:
		c.Notes = append(c.Notes, plain+outcome.Plain)
		return
	case outcome.Plain != "":
		c.found(ops.CheckSpeed, "upgrade pillard; or accept it, with 'pillard.fast: False' in the master's config", "%s", plain+outcome.Plain)
	case running != "":
		c.found(ops.CheckSpeed, setupAgain, "in the running master, %s", plain+running)
	}
	c.ran(ops.CheckSpeed)
}

// checkRoots compares the master's pillar_roots with the daemon's.
func (c *checker) checkRoots(salt probe.Settings) {
	c.ran(ops.CheckTwice)
	// What the configs show now replaces what the daemon saw at the master's last request.
	report := func(check, format, dir string) {
		c.Problems = slices.DeleteFunc(c.Problems, func(f ops.Finding) bool { return f.Check == ops.CheckTwice })
		c.found(check, takeOverAgain, format, dir)
	}
	daemons := ops.Envs(c.state.Roots)
	if salt.Mode == master.MastersRoots {
		if dir := watch.NotAllowed(daemons, salt.Roots); dir != "" {
			report(ops.CheckSpeed, "Salt renders the pillar tree itself, because %s is in the master's pillar_roots and not in pillard's", dir)
		}
		return
	}
	if salt.Mode == master.DaemonsRoots && !c.state.Renders {
		c.found(ops.CheckRoots, "put pillar_roots back in pillard's config and run pillarctl reload; or: pillarctl setup --undo",
			"the master leaves its pillar tree to pillard, which has no pillar_roots, so every request fails")
	}
	ours := watch.Inspect(daemons).Dirs
	for _, dir := range watch.Inspect(salt.Roots).Dirs {
		if slices.ContainsFunc(ours, func(other string) bool { return sameFile(dir, other) }) {
			report(ops.CheckTwice, "%s is in the pillar_roots of both the master and pillard, and the master has not been taken over", dir)
			return
		}
	}
}

func sameFile(a, b string) bool {
	one, _ := os.Stat(a)
	other, _ := os.Stat(b)
	return one != nil && os.SameFile(one, other)
}
