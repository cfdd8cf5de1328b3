package preview

import (
	"cmp"
	"io/fs"
	"slices"

	"pillard/daemon/checkout"
	"pillard/daemon/gate"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// planWrite tries a write, and compares the minions before and after it.
func (p *Service) planWrite(c *gate.Call, attempt func(*store.Tx) error) (*ops.Plan, error) {
	p.fleet.Flush(c.Ctx)
	tx, err := p.store.Try(c.Ctx)
	if err == nil {
		err = attempt(tx)
	}
	if err != nil {
		return nil, err
	}
	before := inspect.Side{Files: p.source.Snapshot(), Index: c.Index}
	after := before
	after.Index = c.After()
	plan, err := p.plan(c, before, after, p.touched(c, tx))
	return &plan, err
}

// touched returns a test for the minions that a write may change. A file can refer to a set for any minion.
func (p *Service) touched(c *gate.Call, tx *store.Tx) func(minion string) bool {
	sets := map[string]bool{}
	for key := range store.Records().Written(tx) {
		if target := model.AddressOf(key).Target; target.Kind == model.KindSet {
			sets[target.ID] = true
		}
	}
	if len(sets) > 0 && slices.ContainsFunc(p.references(), func(r *crossref.Ref) bool { return sets[r.Set] || r.Key == "" }) {
		return func(string) bool { return true }
	}
	return c.Index.Touched(tx)
}

func (p *Service) planRoots(c *gate.Call, req ops.PlanRequest) (ops.Plan, error) {
	if err := p.fleet.CatchUp(c); err != nil {
		return ops.Plan{}, err
	}
	files := p.source.Snapshot()
	if files.Empty() {
		return ops.Plan{}, errs.Invalidf("pillard renders no SLS files, so it has none to compare with").WithHint("move pillar_roots into its config first")
	}
	then, err := withCheckout(files, req.Roots)
	if err != nil {
		return ops.Plan{}, errs.From(err).WithHint("the daemon's user must be able to read it; under systemd it sees neither /tmp nor /home")
	}
	if store.Minions().Stats(c.View).Rows == 0 {
		return ops.Plan{}, errs.Errorf(errs.Failed, "no minion is known, so a plan would show no change").
			WithHint("a minion becomes known when it asks for its pillar")
	}
	now := inspect.Side{Files: files, Index: c.Index}
	then.Index = c.Index
	return p.plan(c, now, then, func(string) bool { return true })
}

// withCheckout puts directories in the place of pillar roots or, for an environment that only git has, of its remotes.
func withCheckout(files pillar.Snapshot, dirs map[string][]string) (inspect.Side, error) {
	side, forRoots := inspect.Side{Files: files}, map[string][]string{}
	for name, paths := range dirs {
		env := cmp.Or(name, model.BaseEnv)
		inRoots := slices.ContainsFunc(rootsInUse(files), func(e sls.Env) bool { return e.Name == env })
		if files.Git == nil || inRoots {
			forRoots[name] = paths
		} else if err := checkout.Readable(paths); err != nil {
			return side, err
		} else {
			side.Files.Git = side.Files.Git.With(env, paths)
		}
	}
	if len(forRoots) == 0 {
		return side, nil
	}
	other, err := checkout.New(files.Tree.Envs(), forRoots)
	if err == nil {
		side.Files.Tree, side.Paths = other.Tree(checkout.OnDisk, files.Tree.Open), other.Paths
	}
	return side, err
}

// rootsInUse lists pillar_roots. A master that has its pillar in git often has empty ones too, which are left out.
func rootsInUse(files pillar.Snapshot) []sls.Env {
	if files.Tree == nil {
		return nil
	}
	hasFiles := func(path string) bool {
		entries, _ := fs.ReadDir(files.Tree.Open(path), ".")
		return len(entries) > 0
	}
	return slices.DeleteFunc(slices.Clone(files.Tree.Envs()), func(env sls.Env) bool {
		return files.Git != nil && !slices.ContainsFunc(env.Paths, hasFiles)
	})
}

// plan compares the minions that are touched. The others count as unchanged.
func (p *Service) plan(c *gate.Call, before, after inspect.Side, touched func(minion string) bool) (ops.Plan, error) {
	untouched := 0
	fleet := inspect.StoredFleet(c.View, func(id string) bool {
		visible := c.Admin || c.May(model.Read, c.Owners(model.OnMinion(id))...)
		if visible && !touched(id) {
			untouched++
			return false
		}
		return visible
	})
	fleet.Progress, fleet.Contain = c.Progress, c.Contain
	master, err := pillar.StoredMaster(c.View)
	if err != nil {
		return ops.Plan{}, err
	}
	planner := &inspect.Planner{Reader: readerOf(c), Renderer: p.renderer, Master: master, Keys: p.secrets.Keys(c), Before: before, After: after}
	plan, err := planner.Plan(c.Ctx, fleet)
	plan.Unchanged += untouched
	return plan, err
}
