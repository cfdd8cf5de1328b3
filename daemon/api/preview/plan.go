package preview

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/daemon/watch"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A side is the files and the stored values, before or after a change.
type side struct {
	renderer *pillar.Renderer
	files    pillar.Snapshot
	index    *resolve.Index
}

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
	files := p.source.Snapshot()
	plan, err := p.plan(c, side{p.renderer, files, c.Index}, side{p.renderer, files, c.After()}, c.Index.Touched(tx))
	return &plan, err
}

func (p *Service) planRoots(c *gate.Call, req ops.PlanRequest) (ops.Plan, error) {
	envs, err := p.replaceRoots(req.Roots)
	if err := cmp.Or(err, p.fleet.CatchUp(c)); err != nil {
		return ops.Plan{}, err
	}
	now := side{p.renderer, p.source.Snapshot(), c.Index}
	then := side{p.renderer.Aside(), pillar.SnapshotOf(watch.Plain(envs)), c.Index}
	return p.plan(c, now, then, func(string) bool { return true })
}

// replaceRoots returns the configured roots, with those of some environments replaced.
func (p *Service) replaceRoots(roots map[string][]string) ([]sls.Env, error) {
	files := p.source.Snapshot()
	if files.Tree == nil {
		return nil, errs.Invalidf("pillard renders no SLS files, so it has none to compare with").WithHint("move pillar_roots into its config first")
	}
	envs := slices.Clone(files.Tree.Envs())
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		env := sls.Env{Name: cmp.Or(name, model.BaseEnv), Paths: roots[name]}
		if name == "" && len(envs) == 1 {
			env.Name = envs[0].Name
		}
		for _, path := range env.Paths {
			// An unreadable folder would look like a tree that was emptied.
			if _, err := os.ReadDir(path); err != nil && !strings.Contains(path, sls.DynamicEnv) {
				return nil, errs.Invalidf("pillard can't read the folder: %v", err).
					WithHint("the daemon's user must be able to; under systemd it sees neither /tmp nor /home")
			}
		}
		if i := slices.IndexFunc(envs, func(e sls.Env) bool { return e.Name == env.Name }); i >= 0 {
			envs[i] = env
		} else {
			envs = append(envs, env)
		}
	}
	return envs, nil
}

// A verdict is what a change does to one minion. The zero verdict is no change.
type verdict struct {
	effect    ops.Effect
	unplanned string
	// group is equal for verdicts that read the same.
	group [sha256.Size]byte
}

type planner struct {
	call          *gate.Call
	master        model.Master
	keys          sls.Keys
	before, after side
	// verdicts holds one for each pair of results, which many minions may share.
	verdicts sync.Map
	narrower resolve.Narrower
}

// Minions are planned in runs of this many, with a note of progress after each.
const planRun = 1024

// plan compares the minions that are touched. The others count as unchanged.
func (p *Service) plan(c *gate.Call, before, after side, touched func(minion string) bool) (ops.Plan, error) {
	plan := ops.Plan{Changed: []ops.Effect{}, Unplanned: []ops.Unplanned{}}
	var minions []store.Row[model.Minion]
	for row := range store.Minions().Scan(c.View) {
		switch {
		case !c.Admin && !c.May(model.Read, c.Owners(model.OnMinion(row.Last()))...):
		case touched(row.Last()):
			minions = append(minions, row)
		default:
			plan.Unchanged++
		}
	}
	master, err := pillar.StoredMaster(c.View)
	if err != nil {
		return plan, err
	}
	job := &planner{call: c, master: master, keys: p.secrets.Keys(c), before: before, after: after}
	verdicts := make([]*verdict, len(minions))
	for start := 0; start < len(minions); start += planRun {
		var workers errgroup.Group
		workers.SetLimit(runtime.GOMAXPROCS(0))
		for i := start; i < min(start+planRun, len(minions)); i++ {
			workers.Go(func() (err error) {
				defer c.Contain(&err)
				verdicts[i], err = job.judge(minions[i])
				return err
			})
		}
		if err := cmp.Or(workers.Wait(), c.Progress(min(start+planRun, len(minions)), len(minions))); err != nil {
			return ops.Plan{}, err
		}
	}
	places := map[[sha256.Size]byte]int{}
	for i, v := range verdicts {
		place, seen := places[v.group]
		switch id := minions[i].Last(); {
		case v.unplanned != "":
			if !seen {
				place, plan.Unplanned = len(plan.Unplanned), append(plan.Unplanned, ops.Unplanned{Reason: v.unplanned})
			}
			plan.Unplanned[place].Minions = append(plan.Unplanned[place].Minions, id)
		case v.changes():
			if !seen {
				place, plan.Changed = len(plan.Changed), append(plan.Changed, v.effect)
			}
			plan.Changed[place].Minions = append(plan.Changed[place].Minions, id)
		default:
			plan.Unchanged++
		}
		places[v.group] = place
	}
	return plan, nil
}

func (v *verdict) changes() bool {
	return len(v.effect.Keys)+len(v.effect.Errors)+len(v.effect.Fixed) > 0
}

func unplanned(reason string) *verdict {
	return &verdict{unplanned: reason, group: sha256.Sum256([]byte(reason))}
}

func (p *planner) judge(row store.Row[model.Minion]) (*verdict, error) {
	m, err := row.Open()
	if err != nil {
		return unplanned(err.Error()), nil
	}
	req, err := requestFor(p.call, m, p.master)
	if err != nil {
		return nil, err
	}
	req.Keys = p.keys
	sameFiles, next := p.before.files == p.after.files, p.after.index.Stack(req.Scope)
	if sameFiles && p.before.index.Stack(req.Scope).ID == next.ID {
		return &verdict{}, nil
	}
	was, err := p.before.renderer.Render(p.call.Ctx, p.before.files, p.before.index, req)
	will := was
	if will.Stack = next; err == nil && !sameFiles {
		will, err = p.after.renderer.Render(p.call.Ctx, p.after.files, p.after.index, req)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("minion %s: %w", m.ID, err)
	case will.Base.NeedsSalt:
		return unplanned(whySalt(p.call, will.Base)), nil
	case was.Base.NeedsSalt:
		return unplanned(whySalt(p.call, was.Base)), nil
	case was.Base == will.Base && was.Stack.ID == will.Stack.ID:
		return &verdict{}, nil
	}
	was.Stack, will.Stack = p.narrower.Narrow(was.Stack, will.Stack, was.Base.Pillar, will.Base.Pillar)
	wasKey, wasCacheable := was.Key()
	willKey, willCacheable := will.Key()
	key := [2]pillar.Key{wasKey, willKey}
	if known, ok := p.verdicts.Load(key); ok {
		return known.(*verdict), nil
	}
	v, err := p.compare(was, will)
	if err == nil && wasCacheable && willCacheable {
		p.verdicts.Store(key, v)
	}
	return v, err
}

func (p *planner) compare(was, will pillar.Result) (*verdict, error) {
	old, now := was.Merge(), will.Merge()
	v := &verdict{}
	switch oldErrors, newErrors := shownErrors(p.call, was.Base, old), shownErrors(p.call, will.Base, now); {
	case len(newErrors) > 0:
		// Errors in full name the folder, which differs between two trees.
		if !slices.Equal(old.Errors, now.Errors) {
			v.effect.Errors = newErrors
		}
	case len(oldErrors) > 0:
		v.effect.Fixed = oldErrors
	default:
		for _, d := range resolve.Diff(old.Pillar, now.Pillar, was.Base != will.Base) {
			shown := ops.Difference{Key: strings.Join(d.Path, model.Separator)}
			if !d.Added {
				shown.Before = &ops.Value{V: d.Before}
			}
			if !d.Removed {
				shown.After = &ops.Value{V: d.After}
			}
			v.effect.Keys = append(v.effect.Keys, shown)
		}
	}
	data, err := wire.Marshal(v.effect)
	v.group = sha256.Sum256(data)
	return v, err
}
