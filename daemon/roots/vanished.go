package roots

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// seenFile, in the state directory, lists the roots that have been seen with files, so that a restart does not forget them.
const seenFile = "roots-seen.json"

// A history knows which roots have had files. One that never had any, like Salt's default /srv/spm/pillar, is not missed.
type history struct {
	path string

	mu sync.Mutex
	// seen is nil until the file has been read.
	seen map[string]bool
	// masters says of each of the master's own roots whether it has files.
	masters map[string]bool
}

// Report takes the engine's word on whether each of the master's own roots has files.
// The daemon may be unable to see those itself.
func (d *Dirs) Report(hasFiles map[string]bool) {
	d.history.mu.Lock()
	d.history.masters = hasFiles
	d.history.mu.Unlock()
	d.history.vanished(map[string]bool{})
}

// Vanished returns an error while a root that has had files is missing or empty, as when it was
// moved away or unmounted. Salt takes that for an empty tree, which no refresh should spread.
func (d *Dirs) Vanished() error {
	now := map[string]bool{}
	for _, env := range d.Envs() {
		for _, path := range env.Paths {
			now[path] = hasFiles(sls.RootGlob(path))
		}
	}
	// A glob that matches nothing leaves no root in Envs.
	for _, env := range d.Allowed() {
		for _, path := range env.Paths {
			if _, listed := now[path]; !listed && strings.ContainsAny(path, "*?[") {
				now[path] = hasFiles(strings.ReplaceAll(path, sls.DynamicEnv, "*"))
			}
		}
	}
	gone := d.history.vanished(now)
	if len(gone) == 0 {
		return nil
	}
	return errs.Errorf(errs.Unavailable, "no minion is refreshed, because the pillar root %s has vanished or is empty", errs.FirstAndMore(gone)).
		WithHint("put it back or mount it; if it is gone for good, take it out of pillar_roots")
}

// vanished notes whether some roots have files now, and returns those that have lost them.
func (h *history) vanished(now map[string]bool) (gone []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seen == nil {
		data, _ := os.ReadFile(h.path)
		if json.Unmarshal(data, &h.seen) != nil || h.seen == nil {
			h.seen = map[string]bool{}
		}
	}
	for path, has := range h.masters {
		if _, own := now[path]; !own {
			now[path] = has
		}
	}
	before := len(h.seen)
	for path, has := range now {
		if has {
			h.seen[path] = true
		} else if h.seen[path] {
			gone = append(gone, path)
		}
	}
	if len(h.seen) > before {
		// Without the file, a root is missed only until the next start.
		data, _ := json.Marshal(h.seen)
		_ = renameio.WriteFile(h.path, data, 0o600)
	}
	slices.Sort(gone)
	return gone
}

// hasFiles reports whether a directory that matches pattern has an entry that is not hidden.
func hasFiles(pattern string) bool {
	dirs, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
	return slices.ContainsFunc(dirs, func(path string) bool {
		dir, err := os.Open(path)
		if err != nil {
			return false
		}
		defer dir.Close()
		for {
			names, err := dir.Readdirnames(16)
			if err != nil {
				return false
			}
			if slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, ".") }) {
				return true
			}
		}
	})
}
