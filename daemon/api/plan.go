package api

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

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/daemon/watch"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

func (a *API) planOps() { read(a, ops.PlanRoots, admins, (*call).planRoots) }

// A side is the files and the stored values, before or after a change.
type side struct {
	*preview
	index *resolve.Index
}

// planWrite tries a write, and compares the minions before and after it.
func (c *call) planWrite(attempt func(*store.Tx) error) (*ops.Plan, error) {
	c.writeJournal(c.ctx)
	tx, err := c.store.Try(c.ctx)
	if err == nil {
		err = attempt(tx)
	}
	if err != nil {
		return nil, err
	}
	files, err := c.newPreview(c.compiler, c.files())
	if err != nil {
		return nil, err
	}
	plan, err := c.plan(side{files, c.index}, side{files, c.after()}, c.index.Touched(tx))
	return &plan, err
}

func (c *call) planRoots(req ops.PlanRequest) (ops.Plan, error) {
	envs, err := c.replaceRoots(req.Roots)
	if err := cmp.Or(err, c.catchUp()); err != nil {
		return ops.Plan{}, err
	}
	now, err := c.newPreview(c.compiler, c.files())
	if err != nil {
		return ops.Plan{}, err
	}
	then := *now
	then.compiler, then.request.Tree = c.compiler.Aside(), watch.Plain(envs)
	return c.plan(side{now, c.index}, side{&then, c.index}, func(string) bool { return true })
}

// replaceRoots returns the configured roots, with those of some environments replaced.
func (c *call) replaceRoots(roots map[string][]string) ([]sls.Env, error) {
	envs := slices.Clone(c.tree.Envs())
	if len(envs) == 0 {
		return nil, invalid("pillard renders no SLS files, so it has none to compare with").WithHint("move pillar_roots into its config first")
	}
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		env := sls.Env{Name: cmp.Or(name, model.BaseEnv), Paths: roots[name]}
		if name == "" && len(envs) == 1 {
			env.Name = envs[0].Name
		}
		for _, path := range env.Paths {
			// An unreadable folder would look like a tree that was emptied.
			if _, err := os.ReadDir(path); err != nil && !strings.Contains(path, sls.DynamicEnv) {
				return nil, invalid("pillard can't read the folder: %v", err).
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
	before, after side
	// verdicts holds one for each pair of answerKeys, which many minions may share.
	verdicts sync.Map
	narrower resolve.Narrower
}

// Minions are planned in runs of this many, with a note of progress after each.
const planRun = 1024

// plan compares the minions that are touched. The others count as unchanged.
func (c *call) plan(before, after side, touched func(minion string) bool) (ops.Plan, error) {
	plan := ops.Plan{Changed: []ops.Effect{}, Unplanned: []ops.Unplanned{}}
	var minions []store.Row[model.Minion]
	for row := range store.Minions().Scan(c.view) {
		switch {
		case !c.Admin && !c.may(model.Read, c.owners(model.OnMinion(row.Last()))...):
		case touched(row.Last()):
			minions = append(minions, row)
		default:
			plan.Unchanged++
		}
	}
	p := &planner{before: before, after: after}
	verdicts := make([]*verdict, len(minions))
	for start := 0; start < len(minions); start += planRun {
		var workers errgroup.Group
		workers.SetLimit(runtime.GOMAXPROCS(0))
		for i := start; i < min(start+planRun, len(minions)); i++ {
			workers.Go(func() (err error) {
				defer c.contain(&err)
				verdicts[i], err = p.judge(minions[i])
				return err
			})
		}
		if err := cmp.Or(workers.Wait(), c.progress(min(start+planRun, len(minions)), len(minions))); err != nil {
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
	return len(v.effect.Keys)+len(v.effect.Errors)+len(v.effect.Mended) > 0
}

func unplanned(reason string) *verdict {
	return &verdict{unplanned: reason, group: sha256.Sum256([]byte(reason))}
}

func (p *planner) judge(row store.Row[model.Minion]) (*verdict, error) {
	m, err := row.Open()
	if err != nil {
		return unplanned(err.Error()), nil
	}
	scope := resolve.Scope{Minion: m.ID, Env: m.Env}
	was, will := p.before.index.Stack(scope), p.after.index.Stack(scope)
	sameFiles := p.before.preview == p.after.preview
	if sameFiles && was.ID == will.ID {
		return &verdict{}, nil
	}
	base, err := p.before.compile(m)
	next := base
	if err == nil && !sameFiles {
		next, err = p.after.compile(m)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("minion %s: %w", m.ID, err)
	case next.NeedsSalt:
		return unplanned(p.before.whySalt(next)), nil
	case base.NeedsSalt:
		return unplanned(p.before.whySalt(base)), nil
	case base == next && was.ID == will.ID:
		return &verdict{}, nil
	}
	was, will = p.narrower.Narrow(was, will, base.Pillar, next.Pillar)
	key := [2]answerKey{{base.ID, was.ID}, {next.ID, will.ID}}
	if known, ok := p.verdicts.Load(key); ok {
		return known.(*verdict), nil
	}
	v, err := p.compare(was, will, base, next)
	if err == nil && base.ID != 0 && next.ID != 0 {
		p.verdicts.Store(key, v)
	}
	return v, err
}

func (p *planner) compare(was, will *resolve.Stack, base, next *sls.Result) (*verdict, error) {
	old, now := was.Resolve(p.before.input(base)), will.Resolve(p.after.input(next))
	v := &verdict{}
	switch oldErrors, newErrors := p.before.errors(base, old), p.after.errors(next, now); {
	case len(newErrors) > 0:
		// Errors in full name the folder, which differs between two trees.
		if !slices.Equal(old.Errors, now.Errors) {
			v.effect.Errors = newErrors
		}
	case len(oldErrors) > 0:
		v.effect.Mended = oldErrors
	default:
		for _, d := range resolve.Diff(old.Pillar, now.Pillar, base != next) {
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
