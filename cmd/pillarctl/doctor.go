package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pillard/cmd/internal/release"
	"pillard/daemon/ops"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/master"
	"pillard/saltbridge/master/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	var salt doctor.Salt
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the daemon and the master, and say how to fix what is wrong", Args: takes(0, 0),
		Long: fmt.Sprintf(`Check the daemon, its files, and the master's use of it, and give the fix for each
problem. Run it on the master, as root. It changes nothing.

The exit code is %d if there is a problem, and else %d if a check could not be made.`, exitFound, exitUnsure),
		Example: "  pillarctl doctor\n  pillarctl doctor --output json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			e := &examination{cli: c, salt: salt, diagnosis: diagnosis{Problems: []ops.Finding{}, Passed: []string{}, Unchecked: []string{}}}
			if err := e.run(cmd.Context()); err != nil {
				return err
			}
			return e.report()
		},
	}
	masterFlags(cmd, &salt.ConfigDir, &salt.Python)
	return cmd
}

type diagnosis struct {
	Problems []ops.Finding `json:"problems"`
	// Passed names the checks that were made and found nothing. Unchecked says why others were not made.
	Passed    []string `json:"passed"`
	Unchecked []string `json:"unchecked"`
}

type examination struct {
	*cli
	diagnosis
	salt doctor.Salt
	// state is nil while the daemon is down.
	state *ops.State
}

const setupAgain = "pillarctl setup && " + restartMaster

func (e *examination) made(checks ...string) { e.Passed = append(e.Passed, checks...) }

func (e *examination) found(check, fix, format string, args ...any) {
	e.Problems = append(e.Problems, ops.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Fix: fix})
}

// failed notes an error that keeps a check from being made.
func (e *examination) failed(what string, err error) bool {
	if err != nil {
		failure := errs.From(err)
		e.Unchecked = append(e.Unchecked, strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", what, failure.Message, failure.Hint), "; "))
	}
	return err != nil
}

func (e *examination) run(ctx context.Context) error {
	if err := e.daemon(); err != nil {
		return err
	}
	e.files()
	settings, err := e.salt.Settings(ctx)
	if e.failed("the master as Salt sees it", err) {
		return nil
	}
	e.settings(settings)
	if e.state != nil && settings.Connected {
		e.engine()
		e.pillars()
	}
	e.trial(ctx, settings)
	e.caches(settings)
	return nil
}

func (e *examination) daemon() error {
	findings, err := call(e.cli, ops.Diagnose, ops.None{})
	if err != nil && errs.From(err).Code != errs.Unavailable {
		return err
	}
	var state ops.State
	if err == nil {
		e.made(ops.CheckDaemon, ops.CheckConfig, ops.CheckStore, ops.CheckPermissions, ops.CheckRoots, ops.CheckWatches, ops.CheckSecrets)
		e.Problems = append(e.Problems, findings...)
		state, err = call(e.cli, ops.Status, ops.None{})
	}
	if err != nil {
		e.found(ops.CheckDaemon, "systemctl start pillard; if that fails: journalctl -u pillard", "%v", err)
		return nil
	}
	if state.Etcd != nil {
		e.made(ops.CheckEtcd)
	}
	if e.state = &state; state.Version != release.Of(version) {
		e.found(ops.CheckDaemon, "systemctl restart pillard", "the running daemon is version %s, and pillarctl is %s", state.Version, release.Of(version))
	}
	return nil
}

// files compares the master's files with what setup would write. It needs no Salt.
func (e *examination) files() {
	options := master.Options{ConfigDir: e.salt.ConfigDir, Socket: e.socket, Unasked: e.state == nil}
	if e.state != nil {
		options.User, options.Renders = fmt.Sprint(e.state.UID), e.state.Renders
	}
	if _, err := master.Locate(options.ConfigDir); err != nil {
		return // Asking Salt will say so.
	}
	config, err := master.Read(options.ConfigDir)
	if e.failed("the master's config", err) {
		return
	}
	e.made(ops.CheckPillarCache)
	if on := strings.ToLower(config.Text("pillar_cache", "")); slices.Contains([]string{"true", "yes", "on", "1"}, on) {
		e.found(ops.CheckPillarCache, "remove the line, then: "+setupAgain,
			"pillar_cache is on in %s: it serves old values, and keeps secrets in clear", config.File("pillar_cache"))
	}
	if config.Text("pillard.modules", "") == "" {
		return
	}
	plan, err := master.Connect(options)
	if e.failed("the master's files", err) {
		return
	}
	e.made(ops.CheckModules)
	if i := slices.IndexFunc(plan.Changes, func(c master.Change) bool { return c.Module }); i >= 0 {
		e.found(ops.CheckModules, setupAgain, "the modules in %s are not this version's, such as %s", plan.Modules, plan.Changes[i].Path)
	}
	if i := slices.IndexFunc(plan.Changes, func(c master.Change) bool { return !c.Module }); i >= 0 {
		e.found(ops.CheckShim, setupAgain, "%s no longer fits the master's other files, or the daemon", plan.Changes[i].Path)
	}
	_ = filepath.WalkDir(plan.Modules, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o022 == 0 {
			return nil //nolint:nilerr // What is missing has been reported.
		}
		e.found(ops.CheckPermissions, "chmod -R go-w "+errs.ShellWord(plan.Modules), "other users may change %s, and so run code as the master", path)
		return fs.SkipAll
	})
}

func (e *examination) settings(salt doctor.Settings) {
	if !salt.Connected {
		e.found(ops.CheckShim, "pillarctl setup --take-over, or plain pillarctl setup; then: "+restartMaster,
			"the master does not use pillard: it is not in ext_pillar, or is excluded")
	}
	if info, err := os.Stat(salt.GPGDir); err == nil && info.Mode()&0o077 != 0 {
		e.found(ops.CheckPermissions, "chmod 700 "+errs.ShellWord(salt.GPGDir), "other users may look into the master's GPG keys, %s", salt.GPGDir)
	}
	if e.state == nil || !salt.Connected {
		return
	}
	e.made(ops.CheckTwice)
	if salt.Renders && !e.state.Renders {
		e.found(ops.CheckRoots, "put pillar_roots back in pillard's config and run pillarctl reload; or: pillarctl setup --undo",
			"the master leaves its pillar tree to pillard, which has no pillar_roots, so every request fails")
	}
	ours := watch.Inspect(ops.Envs(e.state.Roots)).Folders
	for _, folder := range watch.Inspect(salt.Roots).Folders {
		if slices.ContainsFunc(ours, func(other string) bool { return sameFile(folder, other) }) {
			e.Problems = slices.DeleteFunc(e.Problems, func(f ops.Finding) bool { return f.Check == ops.CheckTwice })
			e.found(ops.CheckTwice, "pillarctl setup --take-over && "+restartMaster,
				"%s is in the pillar_roots of both the master and pillard, and only one of them may render it", folder)
			return
		}
	}
}

// engine is the one check of the running master. The others read its files.
func (e *examination) engine() {
	// An engine finds a daemon that has restarted by trying again.
	const reconnect = time.Second
	e.made(ops.CheckEngine)
	for !e.awaitEngine() {
		if time.Since(e.state.Started) > reconnect {
			e.found(ops.CheckEngine, restartMaster+"; if that does not help, look for pillard in the master's log",
				"the master's engine is not connected, so no task runs and no minion is refreshed; a master that has not been restarted since setup does not use pillard at all")
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (e *examination) pillars() {
	page, err := call(e.cli, ops.Minions, ops.MinionsRequest{States: []string{ops.MinionErrors}, Limit: 1})
	if e.failed("the minions' pillars", err) {
		return
	}
	e.made(ops.CheckPillars)
	for _, m := range page.Minions {
		e.found(ops.CheckPillars, "mend that; pillarctl minions --state errors lists them all",
			"%s would get errors and run no states, such as %s: %s", english.Plural(page.Counts[ops.MinionErrors], "minion", ""), m.ID, strings.Join(m.Errors, "; "))
	}
}

func sameFile(a, b string) bool {
	one, _ := os.Stat(a)
	other, _ := os.Stat(b)
	return one != nil && os.SameFile(one, other)
}

// trial has Salt load the modules and read the top file.
func (e *examination) trial(ctx context.Context, salt doctor.Settings) {
	roots := salt.Roots
	if e.state != nil && e.state.Renders {
		roots = ops.Envs(e.state.Roots)
	}
	outcome, err := e.salt.Examine(ctx, roots)
	if e.failed("the modules and the top file", err) {
		return
	}
	e.made(ops.CheckShim)
	if len(outcome.NotLoaded) > 0 {
		e.found(ops.CheckShim, "let the user "+salt.User+" read the modules' folder; "+setupAgain,
			"Salt can't load %s. Without the external pillar it carries on, and minions run states with no values from pillard", strings.Join(outcome.NotLoaded, ", "))
	}
	if outcome.Refused != "" && e.state != nil {
		e.found(ops.CheckShim, "do as that says, then run doctor again", "the master's call fails: %s", outcome.Refused)
	}
	if outcome.TopError != "" {
		e.Unchecked = append(e.Unchecked, "the top file's targets: "+outcome.TopError)
		return
	}
	e.made(ops.CheckGrains)
	for _, x := range outcome.Exposed {
		e.found(ops.CheckGrains, "target it by minion ID; or store the secret: pillarctl set NAME --secret --minion ID",
			"%s holds secrets and is targeted by grains (%s), which any minion can claim", x.File, x.Target)
	}
}

// caches looks for what the master wrote before it was connected.
func (e *examination) caches(salt doctor.Settings) {
	old := filepath.Join(salt.CacheDir, "pillar_cache")
	if entries, _ := os.ReadDir(old); len(entries) > 0 {
		e.found(ops.CheckPlaintext, "rm -r "+errs.ShellWord(old), "%s holds whole pillars in clear, from when pillar_cache was on", old)
	}
	if e.state == nil {
		return
	}
	report, err := e.findLeaks([]string{salt.CacheDir})
	if e.failed("the master's caches", err) {
		return
	}
	e.made(ops.CheckPlaintext)
	e.Unchecked = append(e.Unchecked, report.Unchecked...)
	if len(report.Leaks) > 0 {
		leak := report.Leaks[0]
		e.found(ops.CheckPlaintext, fmt.Sprintf("list them with pillarctl leaks %s; salt '*' saltutil.refresh_pillar rewrites the minions' data; delete old jobs; rotate the secrets", errs.ShellWord(salt.CacheDir)),
			"the master's cache holds secrets in clear, such as %s in %s (leaks: %d)", leak.Secret, leak.File, len(report.Leaks))
	}
}

func (e *examination) report() error {
	e.Passed = slices.DeleteFunc(e.Passed, func(check string) bool {
		return slices.ContainsFunc(e.Problems, func(f ops.Finding) bool { return f.Check == check })
	})
	err := e.print(e.diagnosis, func() {
		for _, f := range e.Problems {
			e.say("%s: %s", f.Check, f.Problem)
			e.say("  fix: %s", f.Fix)
		}
		for _, why := range e.Unchecked {
			e.say("not checked: %s", why)
		}
		if len(e.Passed) > 0 {
			e.say("ok: %s", strings.Join(e.Passed, ", "))
		}
	})
	return verdict(err, len(e.Problems) > 0, len(e.Unchecked) > 0)
}
