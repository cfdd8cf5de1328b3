package master

import (
	"fmt"
	"path/filepath"

	"pillard/saltbridge/sls"
)

// Disconnect plans what gives the master its own config back. Served are the daemon's pillar_roots,
// which the master gets if it relied on those. The modules stay, since a running master needs them
// until it is restarted.
func Disconnect(dir string, served []sls.Env) (*Plan, error) {
	dir, err := Locate(dir)
	if err != nil {
		return nil, err
	}
	now, err := Read(dir)
	if err != nil {
		return nil, err
	}
	files, err := now.ownFiles(dir)
	if err != nil {
		return nil, err
	}
	own, err := files.config(dir)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Modules: now.Modules(), Before: now, Warnings: own.mentionsOfPillard()}
	if plan.Modules == "" {
		return plan, nil
	}
	// The master gets its tree back before pillard goes, so that it is never without one.
	var first []string
	if now.Mode() == DaemonsRoots {
		if first, err = plan.restoreRoots(dir, files, served); err != nil {
			return nil, err
		}
	}
	conf := filepath.Join(dir, confFile)
	return plan, plan.addConfig(dir, files, conf, append(first, conf)...)
}

// mentionsOfPillard warns of each setting in the master's own config that names pillard.
func (c *Config) mentionsOfPillard() (warnings []string) {
	for _, key := range []string{"cache", "master_job_cache", "ext_pillar"} {
		if c.Text(key, "") == module || key == "ext_pillar" && c.Connected() {
			warnings = append(warnings, fmt.Sprintf("%s in %s names pillard, and was not written by setup: take it out yourself", key, c.File(key)))
		}
	}
	return warnings
}
