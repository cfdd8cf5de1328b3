package master

import (
	"cmp"
	"fmt"
	"os/user"
	"path/filepath"
	"slices"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// Options say what to connect to what.
type Options struct {
	// ConfigDir holds the file "master".
	ConfigDir string
	// Modules is where the Python modules go. Empty means where they are, or else in ConfigDir.
	Modules string
	// Socket is the daemon's, and User the name or number of the user that serves it.
	Socket, User string
	// MasterUser is the daemon's master_user.
	MasterUser string
	// Renders says that the daemon has pillar_roots. Roots are those, if the caller may see them.
	Renders bool
	Roots   []sls.Env
	// DaemonDown says that the daemon could not be asked, so User and Renders stay as the config has them.
	DaemonDown bool
	// TakeOver has the daemon render the master's pillar_roots, and Git its git external pillars.
	// A master that was taken over stays so.
	TakeOver, Git bool
}

// Connect plans what makes the master use pillard. For a master that is
// connected and up to date, the plan has no changes.
func Connect(o Options) (*Plan, error) {
	dir, err := Locate(o.ConfigDir)
	if err != nil {
		return nil, err
	}
	now, err := Read(dir)
	if err != nil {
		return nil, err
	}
	o.ConfigDir, o.Modules = dir, cmp.Or(o.Modules, now.Modules(), filepath.Join(dir, "pillard_modules"))
	for _, path := range []*string{&o.Modules, &o.Socket} {
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	if o.DaemonDown {
		o.User, o.Renders = now.Text("pillard.user", ""), now.Mode() == DaemonsRoots
	}
	o.Git = o.Git || now.RendersGit()
	// The modules come first, so that no config ever names one that is missing.
	plan := &Plan{Before: now}
	if err := plan.addModules(o.Modules); err != nil {
		return nil, err
	}
	o.Modules = plan.Modules

	// Starting from the master's own files means that a second run picks up their changes.
	files, err := now.ownFiles(dir)
	if err != nil {
		return nil, err
	}
	var first []string
	if now.hidesRoots() {
		if o.Renders && len(o.Roots) == 0 {
			return nil, errs.Errorf(errs.Unavailable, "an earlier release moved the master's pillar_roots to the daemon, and setup must ask the daemon for them").
				WithHint("start pillard, and run setup as root")
		}
		if first, err = plan.restoreRoots(dir, files, o.Roots); err != nil {
			return nil, err
		}
	}
	own, err := files.config(dir)
	if err != nil {
		return nil, err
	}
	required, err := own.requirements(o, now.nextMode(o))
	if err != nil {
		return nil, err
	}
	if files, plan.After, err = own.arrange(dir, files, required); err != nil {
		return nil, err
	}
	if now.Modules() != "" {
		plan.Stale = now.stale(own)
	}
	plan.Warnings = slices.Concat(plan.Warnings, own.warnings(o), plan.orderWarning())

	// The main file stops including pillard's before that changes, and starts to only after.
	if !slices.Contains(plan.After.main.patterns("include"), confFile) {
		first = append(first, filepath.Join(dir, "master"))
	}
	first = append(first, filepath.Join(dir, lateFile), filepath.Join(dir, confFile), filepath.Join(dir, earlyFile))
	// Copied ext_pillar settings may hold passwords, so they stay as private as they were.
	like := cmp.Or(own.File("ext_pillar"), filepath.Join(dir, "master"))
	return plan, plan.addConfig(dir, files, like, first...)
}

// Modules returns the directory of pillard's modules, or "" if setup has not connected the master.
func (c *Config) Modules() string { return c.Text("pillard.modules", "") }

// Connected reports whether pillard is one of the master's external pillars.
func (c *Config) Connected() bool {
	pillars, _ := c.list("ext_pillar")
	return slices.ContainsFunc(pillars, namesPillard)
}

func (c *Config) warnings(o Options) []string {
	var warnings []string
	if !HasConfig(o.ConfigDir) {
		warnings = append(warnings, o.ConfigDir+" has neither master nor master.d; if the master's config is elsewhere, name its directory with --salt-config")
	}
	name := c.Text("user", "root")
	if account, err := user.Lookup(name); err == nil && !slices.Contains([]string{"0", o.User, o.MasterUser}, account.Uid) && name != o.MasterUser {
		warnings = append(warnings, fmt.Sprintf("the master runs as %s, so pillard's config needs: master_user: %[1]s", name))
	}
	if c.Text("ext_job_cache", "") != "" {
		warnings = append(warnings, fmt.Sprintf("ext_job_cache in %s has the minions store their results themselves, which pillard can't mask", c.File("ext_job_cache")))
	}
	return warnings
}

// orderWarning says so if the plan moves stored values past other external pillars.
func (p *Plan) orderWarning() []string {
	onTop := func(c *Config) bool {
		pillars, _ := c.list("ext_pillar")
		return len(pillars) > 0 && namesPillard(pillars[len(pillars)-1])
	}
	if !p.Before.Connected() || onTop(p.Before) || !onTop(p.After) {
		return nil
	}
	return []string{"stored values move to the end of ext_pillar: they override the other external pillars, which can no longer read them; pillarctl verify lists the keys that this changes"}
}
