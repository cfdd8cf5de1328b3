package offline

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"pillard/daemon/checkout"
	"pillard/daemon/inspect"
	"pillard/daemon/lint"
	"pillard/daemon/model"
	"pillard/saltbridge/sls"
)

// Lint checks the files on disk, as each minion of the fleet gets them. Without a
// fleet it makes up a minion for each target of the top file.
func (s *Site) Lint(ctx context.Context) (report lint.Report, err error) {
	tree := s.tree(checkout.OnDisk)
	if err := s.needTop(tree); err != nil {
		return report, err
	}
	linter := lint.New(tree, s.roots(), s.settings, s.hasFleet())
	for _, dir := range s.checkout.Dirs() {
		linter.FindOtherTops(checkout.OnDisk(dir, "."))
	}
	check := func(m *model.Minion) (*sls.Result, error) {
		result, err := s.render(ctx, tree, m, true)
		if err == nil {
			linter.Add(m.ID, result)
		}
		return result.Base, err
	}
	var fleet inspect.Fleet
	if s.hasFleet() {
		fleet, err = s.minions()
	} else {
		fleet, err = madeUpMinions(check)
	}
	if err != nil {
		return report, err
	}
	err = fleet.Each(func(i int) error {
		m, err := fleet.Open(i)
		if err == nil {
			_, err = check(m)
		}
		return err
	})
	return linter.Report(s.checkout.Paths), err
}

// roots lists the checkout's roots by the master's paths, with __env__ filled in by each directory that there is.
func (s *Site) roots() (all []string) {
	tree := s.tree(checkout.OnDisk)
	for _, env := range s.checkout.Envs {
		for _, path := range env.Paths {
			before, after, dynamic := strings.Cut(path, sls.DynamicEnv)
			if !dynamic {
				all = append(all, path)
				continue
			}
			parent := filepath.Dir(before + "x")
			found, _ := fs.Glob(tree.Open(parent), strings.TrimPrefix(before, parent+"/")+"[^.]*"+sls.RootGlob(after))
			for _, name := range found {
				all = append(all, filepath.Join(parent, name))
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// madeUpMinions checks a minion with no grains, and returns one for each target that it meets.
func madeUpMinions(check func(*model.Minion) (*sls.Result, error)) (inspect.Fleet, error) {
	base, err := check(&model.Minion{ID: "minion"})
	if err != nil {
		return inspect.Fleet{}, err
	}
	var minions []*model.Minion
	fleet := inspect.Fleet{Open: func(i int) (*model.Minion, error) { return minions[i], nil }}
	for _, match := range base.Matches {
		if !match.Matched {
			m := lint.MinionFor(match)
			minions, fleet.IDs = append(minions, m), append(fleet.IDs, m.ID)
		}
	}
	return fleet, nil
}
