package admin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/roots"
	"pillard/daemon/store"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
)

type findings []ops.Finding

func (f *findings) add(check, fix, format string, args ...any) {
	*f = append(*f, ops.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Fix: fix})
}

func (a *Service) diagnose(c *gate.Call, _ ops.None) ([]ops.Finding, error) {
	found := findings{}
	a.diagnoseConfig(&found)
	a.diagnoseStore(&found)
	a.diagnoseSharing(&found)
	a.diagnoseModes(&found)
	a.diagnoseRoots(&found)
	a.diagnoseGit(&found)
	c.LookLast()
	found = append(found, fleet.LeftSecrets(c.View)...)
	for _, warning := range a.secrets.Warnings(c) {
		found.add(ops.CheckSecrets, "set the secret again, or fix the source that it refers to", "%s", warning)
	}
	return found, nil
}

func (a *Service) diagnoseConfig(found *findings) {
	next, err := LoadConfig(a.config.File)
	if err != nil {
		found.add(ops.CheckConfig, "fix it, then run: pillarctl reload", "the daemon would not start with its config as it is now: %v", err)
		return
	}
	if live, _ := a.Config().Changes(next); len(live) > 0 {
		found.add(ops.CheckConfig, "pillarctl reload", "changes to %s in %s are not in force", strings.Join(live, ", "), next.File)
	}
	if _, later := a.config.Changes(next); len(later) > 0 {
		found.add(ops.CheckConfig, "systemctl restart pillard", "changes to %s in %s are not in force", strings.Join(later, ", "), next.File)
	}
}

func (a *Service) diagnoseStore(found *findings) {
	const little = 64 << 20
	view := a.store.Last()
	if damage := append(a.findDamage(view), a.store.CheckFile()...); len(damage) > 0 {
		found.add(ops.CheckStore, "pillarctl check", "the store is damaged: %s", errs.FirstAndMore(damage))
	}
	for _, w := range a.store.Warnings() {
		found.add(ops.CheckStore, w.Fix, "%s", w.Problem)
	}
	if err := a.store.CheckKeyFile(); err != nil {
		found.add(ops.CheckStore, "put it back from your copy, and don't stop the daemon before; or have it written again with: pillarctl key rotate",
			"the daemon would not start with its key file as it is now: %v", err)
	}
	if free := a.freeSpace(); free < little {
		found.add(ops.CheckStore, "free some space", "the disk of %s has only %s left", a.config.StateDir, humanize.IBytes(free))
	}
	kept, _ := fs.Glob(os.DirFS(a.config.StateDir), store.ReplacedGlob) // The pattern is well formed.
	for _, name := range kept {
		path := filepath.Join(a.config.StateDir, name)
		found.add(ops.CheckStore, "once you are sure of the restore: rm "+errs.ShellWord(path),
			"%s was kept by a restore, and still holds any secret that has been erased since", path)
	}
}

func (a *Service) diagnoseModes(found *findings) {
	loose := func(path string, bits fs.FileMode, chmod, what string) {
		if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 && info.Mode()&fs.ModeSticky == 0 {
			found.add(ops.CheckPermissions, "chmod "+chmod+" "+errs.ShellWord(path), "other users may %s, %s (mode %04o)", what, path, info.Mode().Perm())
		}
	}
	// systemd grants a credential by an ACL, which shows as the group's bits.
	if a.config.KeyCredential == "" {
		loose(a.config.KeyFile, 0o077, "600", "use the key file")
		loose(filepath.Dir(a.config.KeyFile), 0o022, "go-w", "write to the key's directory")
	}
	loose(a.config.StateDir, 0o022, "700", "write to the store's directory")
	loose(filepath.Join(a.config.StateDir, store.FileName), 0o077, "600", "use the store")
	loose(a.config.File, 0o022, "go-w", "change the config")
	loose(filepath.Dir(a.config.Socket), 0o002, "o-w", "write to the socket's directory")
}

func (a *Service) diagnoseRoots(found *findings) {
	if err := a.roots.Vanished(); err != nil {
		found.add(ops.CheckRoots, errs.From(err).Hint, "%v", err)
	}
	envs := a.roots.Envs()
	if len(envs) == 0 {
		return
	}
	seen := watch.Inspect(envs)
	if len(seen.Unreadable) > 0 {
		found.add(ops.CheckRoots, roots.ReadingFix(envs), "the daemon can't read %s", errs.FirstAndMore(seen.Unreadable))
	} else if err := roots.Check(envs); err != nil {
		found.add(ops.CheckRoots, "correct pillar_roots in "+a.config.File+"; under systemd the daemon sees neither /tmp nor /home", "%v", err)
	}
	if len(seen.Open) > 0 {
		found.add(ops.CheckPermissions, "chmod -R o-w "+errs.ShellWords(seen.Dirs), "any user may change %s, and so run code as the master", errs.FirstAndMore(seen.Open))
	}
	if refusal := a.roots.Refusal(); refusal != nil {
		found.add(ops.CheckTwice, refusal.Command, "%s", refusal.Message)
	} else if a.roots.SaltRenders() && a.stats.Plain() == "" {
		found.add(ops.CheckTwice, "pillarctl setup --take-over; if that is done: systemctl restart salt-master",
			"at its last request the running master still rendered the pillar tree itself, so pillard did not")
	}
	// A limit shows only once all the files are watched.
	a.roots.Walk(func(fs.FS, string, string) {})
	for _, reason := range a.roots.Status().Reasons {
		// What can't be read can't be watched either, and has its finding above.
		if strings.HasSuffix(reason, fs.ErrPermission.Error()) && len(seen.Unreadable) > 0 {
			continue
		}
		found.add(ops.CheckWatches, "raise fs.inotify.max_user_watches or max_user_instances with sysctl, and restart pillard; or keep the tree on a local disk",
			"some files are checked on each request, which is slower: %s", reason)
	}
}

// diagnoseGit says nothing of the entries that stay with Salt, which give the right pillar.
func (a *Service) diagnoseGit(found *findings) {
	for _, remote := range a.git.Status().Remotes {
		if trouble := remote.Trouble(); trouble != "" {
			found.add(ops.CheckGit, "fix the remote or the master's settings for it, then run: pillarctl git fetch", "%s", trouble)
		}
	}
}

func inspect(_ *gate.Call, req ops.InspectRequest) (ops.Inspection, error) {
	envs := ops.Envs(req.Roots)
	seen := watch.Inspect(envs)
	return ops.Inspection{Files: seen.Files, Unreadable: seen.Unreadable, Fix: roots.ReadingFix(envs)}, nil
}
