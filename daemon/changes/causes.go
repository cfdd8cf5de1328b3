package changes

import (
	"slices"
	"strings"
	"time"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// causes works out why keys have changed.
type causes struct {
	call     *gate.Call
	renderer *pillar.Renderer
	keys     sls.Keys
}

func (h *History) newCauses(c *gate.Call) *causes {
	return &causes{call: c, renderer: h.deps.Renderer, keys: h.deps.Secrets.Keys(c)}
}

// between returns the keys at which d differs from the pillar before it, which was sent
// at since, with their causes. The signature is equal for two changes only if those are.
func (c *causes) between(d delivery, before, now baseline, since time.Time) (signature digest, change *model.PillarChange) {
	change = &model.PillarChange{Keys: []model.KeyChange{}}
	if before.tree == nil || before.tree.digest == now.tree.digest {
		change.Keys = writesSince(now.stack, since)
		return signatureOf(change), change
	}
	var paths [][]string
	diff(nil, before.tree, now.tree, func(path []string, how string) {
		if len(paths) == maxKeys {
			change.More++
			return
		}
		paths, change.Keys = append(paths, path), append(change.Keys, model.KeyChange{Key: strings.Join(path, model.Separator), How: how})
	})
	sources := c.sources(d)
	for i := range change.Keys {
		k := &change.Keys[i]
		if !c.byRemoval(k, before.stack, now.stack) && !sources.explain(k, paths[i]) {
			k.Source = otherCause(before, now)
		}
	}
	return signatureOf(change), change
}

func signatureOf(change *model.PillarChange) digest {
	packed, _ := wire.Marshal(change) // It holds only text and times.
	return digestOf(packed)
}

// writesSince is all that can be told when the pillar before is not known, as after a restart.
func writesSince(stack *resolve.Stack, since time.Time) []model.KeyChange {
	keys := []model.KeyChange{}
	for r := range stack.Records {
		if r.Time.After(since) && len(keys) < maxKeys {
			keys = append(keys, model.KeyChange{Key: r.Name, How: model.KeyChanged, Source: r.String(), Target: r.Target, Written: &r.Stamp})
		}
	}
	return keys
}

// byRemoval reports whether a record that had the key no longer applies, and if so makes it the cause.
func (c *causes) byRemoval(k *model.KeyChange, before, now *resolve.Stack) bool {
	if before.ID == now.ID {
		return false
	}
	// The strongest record that had the key is the last.
	var had *model.Record
	for r := range before.Records {
		if model.Overlap(r.Name, k.Key) {
			if _, found := resolve.Lookup(resolve.Nest([]*model.Record{r}), model.Path(k.Key)); found {
				had = r
			}
		}
	}
	if had == nil {
		return false
	}
	for r := range now.Records {
		if r.Address == had.Address {
			if k.How == model.KeyRemoved {
				k.Source, k.Target, k.Written = r.String(), r.Target, &r.Stamp
			}
			return k.How == model.KeyRemoved
		}
	}
	k.Source, k.Target = had.String()+" no longer applies", had.Target
	for row := range store.History().Backward(c.call.View, had.Key()...) {
		if last, err := row.Open(); err == nil && last.Deleted && last.Time.After(had.Time) {
			k.Source, k.Written = had.String()+" was removed", &last.Stamp
		}
		break
	}
	return true
}

// sources finds where the keys of one delivery come from.
type sources struct {
	res pillar.Result
	// byHead holds the provenances under each first key that was looked at.
	byHead map[string][]resolve.Provenance
}

// sources renders d's files again with a trace, which requests do without. If that fails, it can name only stored values.
func (c *causes) sources(d delivery) *sources {
	s := &sources{res: d.res, byHead: map[string][]resolve.Provenance{}}
	d.req.Keys, d.req.Trace, d.req.Estimate = c.keys, true, true
	if traced, err := c.renderer.Render(c.call.Ctx, d.res.Files, nil, d.req); err == nil {
		base := *d.res.Base
		base.Sources = traced.Base.Sources
		s.res.Base = &base
	}
	return s
}

// explain makes the layer that gives a key its value the cause, and reports whether that is known.
func (s *sources) explain(k *model.KeyChange, path []string) bool {
	if _, looked := s.byHead[path[0]]; !looked {
		_, s.byHead[path[0]] = s.res.Explain(path[0])
	}
	provenances := s.byHead[path[0]]
	i := slices.IndexFunc(provenances, func(p resolve.Provenance) bool { return slices.Equal(p.Path, path) })
	if i < 0 {
		return false
	}
	switch winner := provenances[i].Candidates[0]; {
	case winner.Record != nil:
		k.Source, k.Target, k.Written = winner.Record.String(), winner.Record.Target, &winner.Record.Stamp
	case winner.Declaration != nil:
		k.Source, k.Project, k.Written = "declaration of "+winner.Declaration.Name, winner.Declaration.Project, &winner.Declaration.Stamp
	case winner.Source != nil:
		k.Source = errs.FileAndLine(winner.Source.File, winner.Line)
	default:
		return false
	}
	return true
}

// otherCause is for a key that no layer has any longer, or that Salt made.
func otherCause(before, now baseline) string {
	switch {
	case before.files.Git != now.files.Git:
		return "a commit to the pillar files"
	case before.files != now.files:
		return "an edit to the pillar files"
	case before.stack.ID != now.stack.ID:
		return "a change to the stored values"
	}
	return "its grains, or Salt's own part of the pillar"
}
