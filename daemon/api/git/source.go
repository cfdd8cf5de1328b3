package git

import (
	"io/fs"

	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gitpillar"
)

// Snapshot implements pillar.Source: it is the roots, and every git entry that is served.
func (s *Service) Snapshot() pillar.Snapshot {
	files := s.roots.Snapshot()
	files.Git = s.All()
	return files
}

// Walk visits each file of the roots, and of each branch and tag that a minion can get.
func (s *Service) Walk(visit func(root fs.FS, name, place string)) {
	s.roots.WalkNow(visit)
	if commits := s.All(); commits != nil {
		commits.Walk(visit)
	}
}

// For returns the commits for the git steps of a master's request, or nil if it has none.
func (s *Service) For(req *ops.PillarRequest) (*gitpillar.Snapshot, error) {
	var ids []string
	var pin string
	for _, step := range req.Steps {
		if step.Kind == ops.StepGit {
			ids, pin = append(ids, step.Entry), step.Pin
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	if commits := s.Entries(ids, pin); commits != nil {
		return commits, nil
	}
	return nil, errs.Errorf(errs.NotServed, "pillard does not serve a git entry of the master's ext_pillar")
}

// Vanished is that of the roots.
func (s *Service) Vanished() error { return s.roots.Vanished() }
