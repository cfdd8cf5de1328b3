// Package offline renders, explains, plans and lints a checkout with no daemon, Salt or key.
// A fleet file, which the daemon exports, stands for the master and the stored values.
package offline

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"pillard/daemon/checkout"
	"pillard/daemon/config"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/target"
)

// A Site is a checkout, with what is known of the master that will serve it. It is for one command.
type Site struct {
	// fleet is empty without a fleet file, and then has no Index.
	fleet    *Fleet
	checkout *checkout.Checkout
	renderer *pillar.Renderer
	settings sls.Settings
}

// Open takes the directories of each environment, as checkout.New does. fleet may be nil.
func Open(fleet *Fleet, dirs map[string][]string) (s *Site, err error) {
	s = &Site{fleet: cmp.Or(fleet, &Fleet{}), renderer: pillar.New(config.Default().Limits).Batch()}
	if s.checkout, err = checkout.New(s.fleet.Roots, dirs); err != nil {
		return nil, err
	}
	s.settings, err = sls.ReadSettings(s.fleet.Master.Options)
	return s, err
}

func (s *Site) hasFleet() bool { return s.fleet.Index != nil }

// elsewhere is a root that the checkout lacks. No minion that reads one is rendered.
type elsewhere struct{}

func (elsewhere) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

func (s *Site) tree(open func(dir, below string) fs.FS) sls.Tree {
	return s.checkout.Tree(open, func(string) fs.FS { return elsewhere{} })
}

// needTop refuses a wrong directory, in which every minion would have an empty pillar and no error.
func (s *Site) needTop(trees ...sls.Tree) error {
	for _, tree := range trees {
		for _, env := range tree.Envs() {
			for _, path := range env.Paths {
				if _, err := fs.Stat(tree.Open(path), s.settings.Top); err == nil || strings.Contains(path, sls.DynamicEnv) {
					return nil
				}
			}
		}
	}
	return errs.Invalidf("there is no %s in %s", s.settings.Top, strings.Join(s.checkout.Dirs(), " or ")).
		WithHint("name the directory that holds the top file, or each root of the master as ENV=DIR")
}

// covers reports whether a minion's files are in the checkout. It is an error if only some are.
func (s *Site) covers(m *model.Minion) (bool, error) {
	others := s.checkout.Others
	if m.Env == "" {
		if len(others) == 0 {
			return true, nil
		}
		return false, errs.Invalidf("%s has no pillarenv, so it also reads the environment %s, which has no directory here", m.ID, others[0]).
			WithHint("name that directory too, as %s=DIR", others[0])
	}
	for _, name := range []string{m.Env, sls.DynamicEnv} {
		if slices.ContainsFunc(s.checkout.Envs, func(env sls.Env) bool { return env.Name == name }) {
			return !slices.Contains(others, name), nil
		}
	}
	// Either the master has no such environment, or it has it from git.
	return len(s.fleet.Roots) > 0, nil
}

// minions returns those whose files are in the checkout.
func (s *Site) minions() (inspect.Fleet, error) {
	var covered []*model.Minion
	fleet := inspect.Fleet{Open: func(i int) (*model.Minion, error) { return covered[i], nil }}
	for _, m := range s.fleet.Minions {
		ok, err := s.covers(m)
		if err != nil {
			return fleet, err
		}
		if ok {
			covered, fleet.IDs = append(covered, m), append(fleet.IDs, m.ID)
		}
	}
	if len(covered) == 0 {
		return fleet, errs.Errorf(errs.Failed, "the fleet file has no minion that reads these directories, so nothing can be checked").
			WithHint("export it from a master whose minions have asked for their pillar, and name each environment as ENV=DIR")
	}
	return fleet, nil
}

// Subject renders one minion from the files on disk. The notes say why its real pillar may be another.
func (s *Site) Subject(ctx context.Context, req ops.MinionRequest, trace bool) (_ *inspect.Subject, notes []string, err error) {
	m, notes, err := s.minion(req)
	if err != nil {
		return nil, nil, err
	}
	tree := s.tree(checkout.OnDisk)
	covered, err := s.covers(&m)
	if err == nil && !covered {
		err = errs.Invalidf("%s reads the environment %s, which has no directory here", m.ID, m.Env).WithHint("name that directory as %s=DIR", m.Env)
	}
	if err := cmp.Or(err, s.needTop(tree)); err != nil {
		return nil, nil, err
	}
	subject := &inspect.Subject{Minion: m, Index: s.fleet.Index, Paths: s.checkout.Paths}
	if subject.Result, err = s.render(ctx, tree, &m, trace); err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(subject.Base.HandBacks, lacksNodegroups); i >= 0 {
		h := subject.Base.HandBacks[i]
		return nil, nil, errs.Invalidf("%s names a nodegroup, and %v", errs.FileAndLine(s.checkout.Paths(h.File), h.Line), target.ErrNoNodegroups).
			WithCommand("give --fleet FILE, which the master writes with", "pillarctl minions export FILE")
	}
	return subject, notes, nil
}

func lacksNodegroups(h sls.HandBack) bool {
	return strings.Contains(h.Reason, target.ErrNoNodegroups.Error())
}

func (s *Site) minion(req ops.MinionRequest) (m model.Minion, notes []string, err error) {
	if err := model.CheckMinion(req.Minion); err != nil {
		return m, nil, err
	}
	m.ID = req.Minion
	i, known := slices.BinarySearchFunc(s.fleet.Minions, m.ID, func(m *model.Minion, id string) int { return strings.Compare(m.ID, id) })
	switch {
	case known:
		if m = *s.fleet.Minions[i]; m.Skeleton != nil {
			notes = append(notes, "this minion also gets keys from Salt, which the fleet file does not hold")
		}
	case !s.hasFleet():
		notes = append(notes, "without --fleet, there are no stored values, and the master is taken to have Salt's default options")
	}
	if m.Env = cmp.Or(req.Env, m.Env); req.Grains != nil {
		m.Grains, err = inspect.ReadGrains(m.ID, *req.Grains)
	} else if m.Grains == nil {
		notes = append(notes, "this minion's grains are not known; --grains FILE gives them")
	}
	return m, notes, err
}

func (s *Site) render(ctx context.Context, tree sls.Tree, m *model.Minion, trace bool) (pillar.Result, error) {
	req, err := pillar.RequestOf(m, s.fleet.Master)
	if err != nil {
		return pillar.Result{}, err
	}
	req.Estimate, req.Trace = true, trace
	return s.renderer.Render(ctx, pillar.SnapshotOf(tree), s.fleet.Index, req)
}

// Plan compares two revisions of the checkout. If to is empty, it is the files on disk.
func (s *Site) Plan(ctx context.Context, from, to string) (ops.Plan, error) {
	fleet, err := s.minions()
	if err != nil {
		return ops.Plan{}, err
	}
	repos := map[string]*gitfs.Repo{}
	for _, dir := range s.checkout.Dirs() {
		if repos[dir] == nil {
			if repos[dir], err = gitfs.Open(ctx, dir); err != nil {
				return ops.Plan{}, err
			}
			defer repos[dir].Close()
		}
	}
	var sides []inspect.Side
	for _, revision := range []string{from, to} {
		tree, err := s.treeAt(ctx, repos, revision)
		if err != nil {
			return ops.Plan{}, err
		}
		sides = append(sides, inspect.Side{Files: pillar.SnapshotOf(tree), Index: s.fleet.Index, Paths: s.checkout.Paths})
	}
	if err := s.needTop(sides[0].Files.Tree, sides[1].Files.Tree); err != nil {
		return ops.Plan{}, err
	}
	plan, err := (&inspect.Planner{Renderer: s.renderer, Master: s.fleet.Master, Before: sides[0], After: sides[1]}).Plan(ctx, fleet)
	plan.Unchanged += len(s.fleet.Minions) - len(fleet.IDs)
	return plan, err
}

func (s *Site) treeAt(ctx context.Context, repos map[string]*gitfs.Repo, revision string) (sls.Tree, error) {
	if revision == "" {
		return s.tree(checkout.OnDisk), nil
	}
	dirs := map[string]gitfs.Dir{}
	for dir, repo := range repos {
		var err error
		if dirs[dir], err = repo.At(ctx, revision); err != nil {
			return nil, err
		}
	}
	return s.tree(func(dir, below string) fs.FS { return dirs[dir].Join(below) }), nil
}
