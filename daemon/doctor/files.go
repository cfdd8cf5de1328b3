package doctor

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"pillard/daemon/ops"
	"pillard/daemon/setup"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/probe"
)

// checkFiles compares the master's files with what setup would write. It needs no Salt.
func (c *checker) checkFiles() {
	if _, err := master.Locate(c.ConfigDir); err != nil {
		return // Asking Salt will say so.
	}
	config, err := master.Read(c.ConfigDir)
	if c.skipped("the master's config", err) {
		return
	}
	c.ran(ops.CheckPillarCache)
	if config.IsOn("pillar_cache") {
		c.found(ops.CheckPillarCache, "remove the line, then: "+setupAgain,
			"pillar_cache is on in %s: it serves old values, and keeps secrets in clear", config.File("pillar_cache"))
	}
	if config.Modules() == "" {
		return
	}
	plan, err := master.Connect(c.Host.Options(c.state))
	if c.skipped("the master's files", err) {
		return
	}
	c.ran(ops.CheckModules)
	if i := slices.IndexFunc(plan.Changes, func(change master.Change) bool { return change.Module }); i >= 0 {
		c.found(ops.CheckModules, setupAgain, "the modules in %s are not this version's: setup would write %s", config.Modules(), plan.Changes[i].Path)
	}
	if len(plan.Stale) > 0 {
		c.found(ops.CheckShim, setupAgain, "%s", setup.StaleCopies(plan))
	} else if i := slices.IndexFunc(plan.Changes, func(change master.Change) bool { return !change.Module }); i >= 0 {
		c.found(ops.CheckShim, setupAgain, "%s no longer fits the master's other files, or the daemon", plan.Changes[i].Path)
	}
	_ = filepath.WalkDir(config.Modules(), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o022 == 0 {
			return nil //nolint:nilerr // What is missing has been reported.
		}
		c.found(ops.CheckPermissions, "chmod -R go-w "+errs.ShellWord(config.Modules()), "other users may change %s, and so run code as the master", path)
		return fs.SkipAll
	})
}

// checkCaches looks for what the master wrote before it was connected.
func (c *checker) checkCaches(salt probe.Settings) {
	old := filepath.Join(salt.CacheDir, "pillar_cache")
	if entries, _ := os.ReadDir(old); len(entries) > 0 {
		c.found(ops.CheckPlaintext, "rm -r "+errs.ShellWord(old), "%s holds whole pillars in clear, from when pillar_cache was on", old)
	}
	if c.state == nil {
		return
	}
	report, err := c.FindLeaks([]string{salt.CacheDir})
	if c.skipped("the master's caches", err) {
		return
	}
	if len(report.Unchecked) == 0 {
		c.ran(ops.CheckPlaintext)
	}
	c.Unchecked = append(c.Unchecked, report.Unchecked...)
	if len(report.Leaks) > 0 {
		leak := report.Leaks[0]
		c.found(ops.CheckPlaintext, "mask them with pillarctl leaks --mask, and rotate the secrets",
			"the master's cache holds secrets in clear, such as %s in %s (leaks: %d)", leak.Secret, leak.File, len(report.Leaks))
	}
}
