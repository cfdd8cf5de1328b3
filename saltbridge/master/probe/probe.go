// Package probe asks the master's own Salt what it makes of its config and of
// pillard's modules. It runs in a process of its own, as the master's user,
// and changes nothing.
package probe

import (
	"context"
	_ "embed"
	"encoding/json"

	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
)

//go:embed probe.py
var script string

// A Salt is where to find a master.
type Salt struct {
	// ConfigDir holds the file "master". Python has Salt, and empty means the one that runs salt-master.
	ConfigDir, Python string
}

// Settings are those that the master would start with.
type Settings struct {
	User string `json:"user"`
	UID  string `json:"uid"`
	// Roots has its globs expanded, as Salt does when it starts.
	Roots     []sls.Env `json:"roots"`
	CacheDir  string    `json:"cachedir"`
	GPGDir    string    `json:"gpg_keydir"`
	Connected bool      `json:"connected"`
	// Mode is the value of pillard.renders.
	Mode master.Mode `json:"mode"`
}

// An Examination is the outcome of trying things.
type Examination struct {
	// NotLoaded says which of the modules that the config names Salt can't load, and why.
	NotLoaded []string `json:"not_loaded"`
	// Refused is the error of a call to the daemon through the installed modules.
	Refused string `json:"refused"`
	// Plain says why the master uses pillard as a plain external pillar, and Forced that its config asks for that.
	Plain  string `json:"plain"`
	Forced bool   `json:"forced"`
	// Unprotected describes each hook that would keep secrets off the disk, but does not fit this Salt.
	Unprotected []string `json:"unprotected"`
	// Exposed lists the files with secrets that a minion can get by claiming grains.
	Exposed []Exposure `json:"exposed"`
	// TopError is why the top file could not be read.
	TopError string `json:"top_error"`
}

// An Exposure is a file and the top file's target that leads to it.
type Exposure struct {
	File   string `json:"file"`
	Target string `json:"target"`
}

// Settings reads the master's config.
func (s Salt) Settings(ctx context.Context) (settings Settings, err error) {
	err = s.ask(ctx, &settings, "settings", nil)
	return settings, err
}

// Examine loads the modules, calls the daemon, and renders the top file of roots, if there are any.
func (s Salt) Examine(ctx context.Context, roots []sls.Env) (found Examination, err error) {
	err = s.ask(ctx, &found, "examine", roots)
	return found, err
}

func (s Salt) ask(ctx context.Context, into any, what string, roots []sls.Env) error {
	config, err := master.Locate(s.ConfigDir)
	if err != nil {
		return err
	}
	text, err := json.Marshal(append([]sls.Env{}, roots...))
	if err != nil {
		return err
	}
	out, err := master.RunPython(ctx, s.Python, script, what, config, string(text))
	if err != nil {
		return err
	}
	return json.Unmarshal(out, into)
}
