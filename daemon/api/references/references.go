// Package references has the operations that go with salt['pillard.ref']: it finds the files that
// refer to a value, and moves a secret out of a file. (References to Vault are in package refs.)
package references

import (
	"cmp"
	"io/fs"
	"slices"
	"sync"

	"pillard/daemon/config"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/secrets"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/value"
)

// A Service is safe for concurrent use, once its fields are set.
type Service struct {
	Config   *config.Config
	Secrets  *secrets.Keeper
	Source   pillar.Source
	Walk     secrets.Walk
	Renderer *pillar.Renderer
	Fleet    *fleet.Fleet
	// Store writes a new secret in c.Tx, and creates its set if need be.
	Store func(c *gate.Call, at model.Address, v value.Value) error

	mu sync.Mutex
	// written is what the files spelled out when they were as in scanned.
	scanned pillar.Snapshot
	written []*crossref.Ref
	// complete holds the files that were read and have no computed reference.
	complete map[string]bool
}

// Register adds the package's operations to g.
func (s *Service) Register(g *gate.Gate) {
	gate.Action(g, ops.Adopt, gate.Admins(), s.adopt)
	gate.Read(g, ops.References, gate.Admins(), func(*gate.Call, ops.None) ([]ops.Reference, error) {
		all := []ops.Reference{}
		for _, r := range s.All() {
			all = append(all, ops.ReferenceOf(r))
		}
		return all, nil
	})
}

// All returns the references that the files spell out. Where a file computes them, or the daemon
// does not read it, it adds those that minions last got. It may be called during a write.
func (s *Service) All() []*crossref.Ref {
	written, complete := s.scan()
	delivered := slices.DeleteFunc(s.Fleet.References(), func(r *crossref.Ref) bool { return complete[r.File] })
	all := slices.Concat(written, delivered)
	order := func(a, b *crossref.Ref) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Set, b.Set), cmp.Compare(a.Key, b.Key))
	}
	slices.SortFunc(all, order)
	return slices.CompactFunc(all, func(a, b *crossref.Ref) bool { return order(a, b) == 0 })
}

func (s *Service) scan() (written []*crossref.Ref, complete map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.Source.Snapshot(); now != s.scanned {
		s.scanned, s.written, s.complete = now, nil, map[string]bool{}
		s.eachFile(func(path, text string) {
			found := crossref.Scan(path, text)
			s.written = append(s.written, found...)
			s.complete[path] = !slices.ContainsFunc(found, func(r *crossref.Ref) bool { return r.Key == "" })
		})
	}
	return s.written, s.complete
}

func (s *Service) eachFile(visit func(path, text string)) {
	s.Walk(func(root fs.FS, name, path string) {
		if info, err := fs.Stat(root, name); err != nil || info.Size() > int64(s.Config.Limits.FileBytes) {
			return
		}
		if text, err := fs.ReadFile(root, name); err == nil {
			visit(path, string(text))
		}
	})
}
