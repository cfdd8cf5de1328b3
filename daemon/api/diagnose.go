package api

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

func (a *API) diagnoseOps() {
	local(a, ops.Diagnose, admins, (*call).diagnose)
	local(a, ops.Inspect, admins, func(c *call, req ops.InspectRequest) (ops.Sight, error) {
		envs := ops.Envs(req.Roots)
		seen := watch.Inspect(envs)
		return ops.Sight{Files: seen.Files, Unreadable: seen.Unreadable, Fix: readingFix(envs)}, nil
	})
}

type findings []ops.Finding

func (f *findings) add(check, fix, format string, args ...any) {
	*f = append(*f, ops.Finding{Check: check, Problem: fmt.Sprintf(format, args...), Fix: fix})
}

func (c *call) diagnose(ops.None) ([]ops.Finding, error) {
	found := findings{}
	c.diagnoseConfig(&found)
	c.diagnoseStore(&found)
	c.diagnoseSharing(&found)
	c.diagnoseModes(&found)
	c.diagnoseRoots(&found)
	c.lookLast()
	for _, warning := range c.secretWarnings() {
		found.add(ops.CheckSecrets, "set the secret again, or mend the source that it refers to", "%s", warning)
	}
	return found, nil
}

func (c *call) diagnoseConfig(found *findings) {
	next, err := LoadConfig(c.config.File)
	if err != nil {
		found.add(ops.CheckConfig, "mend it, then run: pillarctl reload", "the daemon would not start with its config as it is now: %v", err)
		return
	}
	if live, _ := c.Config().Changes(next); len(live) > 0 {
		found.add(ops.CheckConfig, "pillarctl reload", "changes to %s in %s are not in force", strings.Join(live, ", "), next.File)
	}
	if _, later := c.config.Changes(next); len(later) > 0 {
		found.add(ops.CheckConfig, "systemctl restart pillard", "changes to %s in %s are not in force", strings.Join(later, ", "), next.File)
	}
}

func (c *call) diagnoseStore(found *findings) {
	const little = 64 << 20
	view := c.store.Last()
	if damage := append(c.findDamage(view), c.store.CheckFile()...); len(damage) > 0 {
		found.add(ops.CheckStore, "pillarctl check", "the store is damaged: %s", firstAndMore(damage))
	}
	if err := c.store.CheckKeyFile(); err != nil {
		found.add(ops.CheckStore, "put it back from your copy, and don't stop the daemon before; or have it written anew with: pillarctl key rotate",
			"the daemon would not start with its key file as it is now: %v", err)
	}
	if free := c.freeSpace(); free < little {
		found.add(ops.CheckStore, "free some space", "the disk of %s has only %s left", c.config.StateDir, humanize.IBytes(free))
	}
	kept, _ := fs.Glob(os.DirFS(c.config.StateDir), store.ReplacedGlob) // The pattern is well formed.
	for _, name := range kept {
		path := filepath.Join(c.config.StateDir, name)
		found.add(ops.CheckStore, "once you are sure of the restore: rm "+errs.ShellWord(path),
			"%s was kept by a restore, and still holds any secret that has been erased since", path)
	}
}

func (c *call) diagnoseModes(found *findings) {
	loose := func(path string, bits fs.FileMode, chmod, what string) {
		if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 && info.Mode()&fs.ModeSticky == 0 {
			found.add(ops.CheckPermissions, "chmod "+chmod+" "+errs.ShellWord(path), "other users may %s, %s (mode %04o)", what, path, info.Mode().Perm())
		}
	}
	// systemd grants a credential by an ACL, which shows as the group's bits.
	if c.config.KeyCredential == "" {
		loose(c.config.KeyFile, 0o077, "600", "use the key file")
		loose(filepath.Dir(c.config.KeyFile), 0o022, "go-w", "write to the key's folder")
	}
	loose(c.config.StateDir, 0o022, "700", "write to the store's folder")
	loose(filepath.Join(c.config.StateDir, store.FileName), 0o077, "600", "use the store")
	loose(c.config.File, 0o022, "go-w", "change the config")
	loose(filepath.Dir(c.config.Socket), 0o002, "o-w", "write to the socket's folder")
}

func (c *call) diagnoseRoots(found *findings) {
	envs := c.tree.Envs()
	if len(envs) == 0 {
		return
	}
	seen := watch.Inspect(envs)
	if len(seen.Unreadable) > 0 {
		found.add(ops.CheckRoots, readingFix(envs), "the daemon can't read %s", firstAndMore(seen.Unreadable))
	} else if err := checkRoots(envs); err != nil {
		found.add(ops.CheckRoots, "correct pillar_roots in "+c.config.File+"; under systemd the daemon sees neither /tmp nor /home", "%v", err)
	}
	if len(seen.Open) > 0 {
		found.add(ops.CheckPermissions, "chmod -R o-w "+shellWords(seen.Folders), "any user may change %s, and so run code as the master", firstAndMore(seen.Open))
	}
	if c.saltRenders.Load() {
		found.add(ops.CheckTwice, "pillarctl setup --take-over; if that is done: systemctl restart salt-master",
			"at its last request the running master still rendered the pillar tree itself, so pillard did not")
	}
	// A limit shows only once all the files are watched.
	c.tree.Walk(func(fs.FS, string, string) {})
	for _, reason := range c.tree.Status().Reasons {
		// What can't be read can't be watched either, and has its finding above.
		if strings.HasSuffix(reason, fs.ErrPermission.Error()) && len(seen.Unreadable) > 0 {
			continue
		}
		found.add(ops.CheckWatches, "raise fs.inotify.max_user_watches or max_user_instances with sysctl, and restart pillard; or keep the tree on a local disk",
			"some files are checked on each request, which is slower: %s", reason)
	}
}

func readingFix(envs []sls.Env) string {
	name := strconv.Itoa(os.Geteuid())
	account, _ := user.Current()
	var paths []string
	for _, env := range envs {
		for _, path := range env.Paths {
			path = fixedPart(path)
			if _, err := os.Stat(path); !os.IsNotExist(err) {
				paths = append(paths, path)
			}
		}
	}
	const hidden = "under systemd the daemon sees neither /tmp nor /home"
	if len(paths) == 0 {
		return hidden
	}
	return fmt.Sprintf("setfacl -R -m u:%[1]s:rX,d:u:%[1]s:rX %s  # the folders above must let it pass, and %s",
		cmp.Or(account, &user.User{Username: name}).Username, shellWords(paths), hidden)
}
