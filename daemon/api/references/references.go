// Package references has the operations that go with salt['pillard.ref']: it finds the files that
// refer to a value, and moves a secret out of a file. (References to Vault are in package refs.)
package references

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/config"
	"pillard/daemon/fleet"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/secrets"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/sls"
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
	// computing holds the files that compute a reference, without their commits.
	computing map[string]bool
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
	files := s.Source.Snapshot()
	written, computing := s.scan(files)
	delivered := slices.DeleteFunc(s.Fleet.References(), func(r *crossref.Ref) bool {
		name, commit := sls.CutCommit(r.File)
		return (commit != "" || len(envsHolding(files, r.File)) > 0) && !computing[name]
	})
	all := slices.Concat(written, delivered)
	order := func(a, b *crossref.Ref) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Set, b.Set), cmp.Compare(a.Key, b.Key))
	}
	slices.SortFunc(all, order)
	return slices.CompactFunc(all, func(a, b *crossref.Ref) bool { return order(a, b) == 0 })
}

// envsHolding names the environments whose roots have a file.
func envsHolding(files pillar.Snapshot, path string) (envs []string) {
	if files.Tree == nil {
		return nil
	}
	for _, env := range files.Tree.Envs() {
		if slices.ContainsFunc(env.Paths, func(root string) bool {
			fixed, _, _ := strings.Cut(filepath.Clean(root)+"/", sls.DynamicEnv)
			return strings.HasPrefix(path, fixed)
		}) {
			envs = append(envs, env.Name)
		}
	}
	return envs
}

func (s *Service) scan(files pillar.Snapshot) (written []*crossref.Ref, computing map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if files != s.scanned {
		s.scanned, s.written, s.computing = files, nil, map[string]bool{}
		s.eachFile(func(path, text string) {
			found := crossref.Scan(path, text)
			s.written = append(s.written, found...)
			if slices.ContainsFunc(found, func(r *crossref.Ref) bool { return r.Key == "" }) {
				name, _ := sls.CutCommit(path)
				s.computing[name] = true
			}
		})
	}
	return s.written, s.computing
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
