package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// A Scan answers one question about many minions.
type Scan struct {
	Reader
	Side
	Renderer *pillar.Renderer
	Master   model.Master
	Keys     sls.Keys
	Fleet    Fleet

	narrower resolve.Narrower
}

// each renders every minion, and returns what look finds in each result. Minions with the same files,
// and the same stored values under key, share one finding. An empty key needs no stored values.
func each[T any](ctx context.Context, s *Scan, key string, trace bool, look func(pillar.Result) T) ([]*finding[T], error) {
	var shared sync.Map
	renderer := s.Renderer.Batch()
	requests := &Requests{Reader: s.Reader, Master: s.Master, Keys: s.Keys, Estimate: true}
	found := make([]*finding[T], len(s.Fleet.IDs))
	err := s.Fleet.Each(func(i int) error {
		m, err := s.Fleet.Open(i)
		if err != nil {
			found[i] = &finding[T]{unknown: err.Error()}
			return nil //nolint:nilerr // A damaged row costs its own minion alone.
		}
		req, err := requests.Of(m)
		if err != nil {
			return err
		}
		req.Trace = trace
		res, err := renderer.Render(ctx, s.Files, s.Index, req)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return fmt.Errorf("minion %s: %w", m.ID, err)
		}
		var heads resolve.Heads
		if key == "" {
			res.Stack = resolve.NoValues()
		} else {
			heads = resolve.HeadsFor(res.Base, key)
			res.Stack = s.narrower.Only(res.Stack, heads)
		}
		id, cacheable := res.Key()
		if known, ok := shared.Load(id); ok && cacheable {
			found[i] = known.(*finding[T])
			return nil
		}
		if key != "" {
			res.Base = only(res.Base, heads)
		}
		found[i] = &finding[T]{look(res), s.doubt(res, key)}
		shared.Store(id, found[i])
		return nil
	})
	return found, err
}

// only returns base with some top-level keys, so that no other is merged for each minion.
func only(base *sls.Result, heads resolve.Heads) *sls.Result {
	keep := func(d *value.Dict) *value.Dict {
		kept := &value.Dict{}
		for _, e := range d.Entries() {
			if text, isText := e.Key.(string); isText && heads[text] || !isText && heads[resolve.KeyText(e.Key)] {
				kept.Set(e.Key, e.Value)
				kept.Entries()[kept.Len()-1].Line = e.Line
			}
		}
		return kept
	}
	narrow := *base
	narrow.Pillar, narrow.Sources = keep(base.Pillar), slices.Clone(base.Sources)
	for i := range narrow.Sources {
		narrow.Sources[i].Data = keep(narrow.Sources[i].Data)
	}
	return &narrow
}

// A finding is what one pillar says to a question. unknown says why that may be wrong, if it may.
type finding[T any] struct {
	answer  T
	unknown string
}

// doubt says why the real pillar may differ from res at key, or anywhere for an empty key.
func (s *Scan) doubt(res pillar.Result, key string) string {
	for r := range res.Stack.Records {
		if key != "" && !r.Secret() && resolve.Replaces(r.Name, r.Value.V, key) {
			return "" // No file can change it.
		}
	}
	if len(res.Base.Errors) > 0 {
		return s.Paths.one(s.errors(res.Base, resolve.Outcome{Errors: res.Base.Errors})[0])
	}
	for _, u := range res.Base.Unknown {
		if u.Key == nil || key != "" && model.Overlap(strings.Join(u.Key, model.Separator), key) {
			if !s.admin() {
				return fileNeedsSalt
			}
			return s.Paths.one(u.String())
		}
	}
	if res.Base.NeedsSalt && len(res.Base.Unknown) == 0 {
		return s.Paths.one(s.whySalt(res.Base))
	}
	return ""
}

// unknowns groups the minions whose findings are in doubt by the reason.
func unknowns[T any](ids []string, found []*finding[T]) []ops.Unplanned {
	byReason := map[string][]string{}
	for i, f := range found {
		if f.unknown != "" {
			byReason[f.unknown] = append(byReason[f.unknown], ids[i])
		}
	}
	groups := []ops.Unplanned{}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		groups = append(groups, ops.Unplanned{Reason: reason, Minions: byReason[reason]})
	}
	return groups
}

// Query groups the minions by the value that they have for key.
func (s *Scan) Query(ctx context.Context, key string) (ops.QueryResult, error) {
	// text is the value as it is shown, or empty for none. Secrets are all shown alike, so the groups tell nothing of them.
	type answer struct {
		value ops.Value
		text  string
	}
	found, err := each(ctx, s, key, false, func(res pillar.Result) answer {
		v, has := lookUp(res.Merge().Pillar, key)
		// Where Salt computes this very key, what is left is the value of a file that loses.
		if !has || s.doubt(res, key) != "" && slices.ContainsFunc(res.Base.Unknown, func(u sls.Unknown) bool {
			return u.Key != nil && model.Within(key, strings.Join(u.Key, model.Separator))
		}) {
			return answer{}
		}
		return answer{ops.Value{V: v}, ops.Value{V: v}.String()}
	})
	if err != nil {
		return ops.QueryResult{}, err
	}
	result := ops.QueryResult{Values: []ops.QueryValue{}, Missing: []string{}, Unknown: unknowns(s.Fleet.IDs, found)}
	places := map[string]int{}
	for i, f := range found {
		if f.answer.text == "" {
			if f.unknown == "" {
				result.Missing = append(result.Missing, s.Fleet.IDs[i])
			}
			continue
		}
		place, seen := places[f.answer.text]
		if !seen {
			place, result.Values = len(result.Values), append(result.Values, ops.QueryValue{Value: f.answer.value})
			places[f.answer.text] = place
		}
		result.Values[place].Minions = append(result.Values[place].Minions, s.Fleet.IDs[i])
	}
	slices.SortStableFunc(result.Values, func(a, b ops.QueryValue) int { return len(b.Minions) - len(a.Minions) })
	return result, nil
}

// lookUp finds a key as pillar.get does. It stops at a secret, since even which keys that has is secret.
func lookUp(v value.Value, key string) (_ value.Value, found bool) {
	for _, part := range model.Path(key) {
		if _, secret := v.(value.Secret); secret {
			break
		}
		if v, found = crossref.LookUp(v, part); !found {
			return nil, false
		}
	}
	return v, true
}
