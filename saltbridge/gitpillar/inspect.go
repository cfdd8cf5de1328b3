package gitpillar

import (
	"cmp"
	"io/fs"
	"path"
	"slices"

	"pillard/saltbridge/sls"
)

// Envs lists the environments that the remotes give. That of a fallback is any other, and is not listed.
func (s *Snapshot) Envs() (envs []string) {
	for _, entry := range s.entries {
		for _, r := range entry.Remotes {
			for _, ref := range r.Refs(s.fetched[r.Repository()]) {
				if ref == r.Base || ref == r.AllSaltenvs {
					ref = "base"
				}
				envs = append(envs, r.EnvFor(sls.Asked{Pillarenv: ref}))
			}
		}
	}
	slices.Sort(envs)
	return slices.Compact(envs)
}

// With returns the snapshot with directories in place of the roots of an environment's remotes,
// the first for the first. It is for a plan: no work may be handed back from it.
func (s *Snapshot) With(env string, dirs []string) *Snapshot {
	next := NewSnapshot(s.entries, s.fetched)
	next.tried = map[string][]string{env: dirs}
	for other, dirs := range s.tried {
		if other != env {
			next.tried[other] = dirs
		}
	}
	return next
}

// Walk visits each file that a request can get, with its name in its root and its place as explain
// shows it. A content that several branches have is visited once. It passes over what can't be read.
func (s *Snapshot) Walk(visit func(root fs.FS, name, place string)) {
	seen := map[uint64]bool{0: true}
	var walk func(c *checkout, name string)
	walk = func(c *checkout, name string) {
		version := c.dir.ContentVersion(name)
		if seen[version] {
			return
		}
		seen[version] = true
		if info, err := c.dir.Stat(name); err == nil && !info.IsDir() {
			visit(c.dir, name, c.locate(name))
			return
		}
		entries, _ := c.dir.ReadDir(name)
		for _, entry := range entries {
			walk(c, path.Join(name, entry.Name()))
		}
	}
	for _, entry := range s.entries {
		for _, r := range entry.Remotes {
			fetched := s.fetched[r.Repository()]
			for _, ref := range r.Refs(fetched) {
				walk(&checkout{label: cmp.Or(r.Name, r.URL), dir: fetched.Repo.Commit(fetched.Find(ref)).Join(r.Root)}, ".")
			}
		}
	}
}
