package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/sls"
)

// A Side is the files and the stored values, before or after a change.
type Side struct {
	Files pillar.Snapshot
	Index *resolve.Index
	Paths Paths
}

// A Planner compares minions before and after a change. It is for one plan.
type Planner struct {
	Reader
	Renderer      *pillar.Renderer
	Master        model.Master
	Keys          sls.Keys
	Before, After Side

	renderer *pillar.Renderer
	requests *Requests
	// verdicts holds one for each pair of results, which many minions may share.
	verdicts sync.Map
	narrower resolve.Narrower
}

// Plan compares the minions of a fleet.
func (p *Planner) Plan(ctx context.Context, fleet Fleet) (ops.Plan, error) {
	p.renderer, p.requests = p.Renderer.Aside().Batch(), &Requests{Reader: p.Reader, Master: p.Master, Keys: p.Keys, Estimate: true}
	verdicts := make([]*verdict, len(fleet.IDs))
	err := fleet.Each(func(i int) error {
		m, err := fleet.Open(i)
		if err != nil {
			verdicts[i] = &verdict{unplanned: err.Error()}
			return nil //nolint:nilerr // A damaged row costs its own minion alone.
		}
		if verdicts[i], err = p.judge(ctx, m); err != nil {
			return fmt.Errorf("minion %s: %w", m.ID, err)
		}
		return nil
	})
	if err != nil {
		return ops.Plan{}, err
	}
	return group(fleet.IDs, verdicts), nil
}

// group puts the minions with the same verdict together.
func group(ids []string, verdicts []*verdict) ops.Plan {
	plan := ops.Plan{Changed: []ops.Effect{}, Unplanned: []ops.Unplanned{}}
	effects, reasons, assumed := map[[sha256.Size]byte]int{}, map[string]int{}, map[string]bool{}
	for i, v := range verdicts {
		if v.changes() {
			if _, seen := effects[v.digest]; !seen {
				effects[v.digest], plan.Changed = len(plan.Changed), append(plan.Changed, v.effect)
			}
			effect := &plan.Changed[effects[v.digest]]
			effect.Minions = append(effect.Minions, ids[i])
		}
		if v.unplanned != "" {
			if _, seen := reasons[v.unplanned]; !seen {
				reasons[v.unplanned], plan.Unplanned = len(plan.Unplanned), append(plan.Unplanned, ops.Unplanned{Reason: v.unplanned})
			}
			unplanned := &plan.Unplanned[reasons[v.unplanned]]
			unplanned.Minions = append(unplanned.Minions, ids[i])
		} else if !v.changes() {
			plan.Unchanged++
		}
		for _, place := range v.assumed {
			assumed[place] = true
		}
	}
	plan.Assumed = slices.Sorted(maps.Keys(assumed))
	return plan
}

func (p *Planner) judge(ctx context.Context, m *model.Minion) (*verdict, error) {
	req, err := p.requests.Of(m)
	if err != nil {
		return nil, err
	}
	sameFiles := p.Before.Files == p.After.Files
	was, err := p.renderer.Render(ctx, p.Before.Files, p.Before.Index, req)
	if err != nil {
		return nil, err
	}
	will := was
	if sameFiles {
		will.Stack = p.After.Index.Stack(req.Scope).For(was.Base)
	} else if will, err = p.renderer.Render(ctx, p.After.Files, p.After.Index, req); err != nil {
		return nil, err
	}
	if was.Stack = was.Stack.For(was.Base); was.Base == will.Base && was.Stack.ID == will.Stack.ID && (sameFiles || !was.Base.NeedsSalt) {
		return &verdict{}, nil
	}
	was.Stack, will.Stack = p.narrower.Narrow(was.Stack, will.Stack.For(will.Base), was.Base, will.Base)
	wasKey, wasCacheable := was.Key()
	willKey, willCacheable := will.Key()
	key := [2]pillar.Key{wasKey, willKey}
	if known, ok := p.verdicts.Load(key); ok {
		return known.(*verdict), nil
	}
	v, err := p.compare(was, will)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if wasCacheable && willCacheable {
		p.verdicts.Store(key, v)
	}
	return v, nil
}
