package inspect

import (
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A verdict is what a change does to one minion. The zero verdict is no change.
type verdict struct {
	// effect is what is known to change, and digest is equal for effects that read the same.
	effect ops.Effect
	digest [sha256.Size]byte
	// unplanned says what else may change.
	unplanned string
	// assumed lists what only Salt can compute, and the change leaves alone.
	assumed []string
}

func (v *verdict) changes() bool {
	return len(v.effect.Keys)+len(v.effect.Errors)+len(v.effect.Fixed) > 0
}

func (p *Planner) compare(was, will pillar.Result) (*verdict, error) {
	for _, base := range []*sls.Result{will.Base, was.Base} {
		if base.NeedsSalt && p.Master.FilesLast && p.Before.Files != p.After.Files {
			// The files read other external pillars, so none of them is known.
			return &verdict{unplanned: p.After.Paths.one(p.whySalt(base))}, nil
		}
	}
	old, now := was.Merge(), will.Merge()
	oldErrors, newErrors := p.errors(was.Base, old), p.errors(will.Base, now)
	v := &verdict{}
	missing := p.compareUnknown(v, was.Base, will.Base)
	switch {
	case hasMore(errorKeys(will.Base, now), errorKeys(was.Base, old)):
		v.effect.Errors = p.After.Paths.all(newErrors)
	case len(oldErrors) > 0 && len(newErrors) == 0 && v.unplanned == "":
		v.effect.Fixed = p.Before.Paths.all(oldErrors)
	case len(oldErrors) > 0 && len(newErrors) == 0, missing.whole:
	default:
		for _, d := range resolve.Diff(old.Pillar, now.Pillar, was.Base != will.Base) {
			if !missing.hides(d) {
				v.effect.Keys = append(v.effect.Keys, shownDifference(d))
			}
		}
	}
	if i := slices.IndexFunc(will.Base.Unknown, func(u sls.Unknown) bool { return u.References }); i >= 0 && v.unplanned == "" && len(v.effect.Keys) > 0 {
		v.unplanned = p.describe(will.Base.Unknown[i], p.After.Paths)
	}
	data, err := wire.Marshal(v.effect)
	v.digest = sha256.Sum256(data)
	return v, err
}

func shownDifference(d resolve.Difference) ops.Difference {
	shown := ops.Difference{Key: strings.Join(d.Path, model.Separator)}
	if !d.Added {
		shown.Before = &ops.Value{V: d.Before}
	}
	if !d.Removed {
		shown.After = &ops.Value{V: d.After}
	}
	return shown
}

// errorKeys names errors in a way that holds when their lines or their directory move.
func errorKeys(base *sls.Result, outcome resolve.Outcome) []string {
	keys := slices.Clone(outcome.Errors)
	for _, problem := range base.Problems {
		keys = append(keys, path.Base(problem.File)+": "+problem.Cause)
	}
	return keys
}

func hasMore(some, others []string) bool {
	return slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(others, s) })
}

// gaps say which differences may come only from a part that one side lacks.
type gaps struct {
	// whole is set if a top file or the whole tree has become, or was, unknown.
	whole bool
	// added and removed are set if a file was unknown before, or is after.
	added, removed bool
	keys           []string
}

func (d gaps) hides(diff resolve.Difference) bool {
	key := strings.Join(diff.Path, model.Separator)
	return diff.Added && d.added || diff.Removed && d.removed || slices.ContainsFunc(d.keys, func(unknown string) bool { return model.Within(key, unknown) })
}

// compareUnknown sorts the parts that only Salt can compute into those that the change touches and the rest.
func (p *Planner) compareUnknown(v *verdict, was, will *sls.Result) (d gaps) {
	moved := !slices.Equal(common(was.Order, will.Order), common(will.Order, was.Order))
	var touched []string
	for _, side := range []struct {
		own, other *sls.Result
		paths      Paths
		lacking    *bool
	}{{will, was, p.After.Paths, &d.removed}, {was, will, p.Before.Paths, &d.added}} {
		for _, u := range side.own.Unknown {
			samePlace := func(o sls.Unknown) bool { return o.File == u.File && slices.Equal(o.Key, u.Key) }
			if !moved && slices.ContainsFunc(side.other.Unknown, func(o sls.Unknown) bool { return o.Digest == u.Digest && slices.Equal(o.Key, u.Key) }) {
				if p.admin() && side.own == will {
					v.assumed = append(v.assumed, p.describe(u, side.paths))
				}
				continue
			}
			onBothSides := slices.ContainsFunc(side.other.Unknown, samePlace)
			if side.own == will || !onBothSides {
				touched = append(touched, p.describe(u, side.paths))
			}
			switch {
			case u.Key != nil:
				d.keys = append(d.keys, strings.Join(u.Key, model.Separator))
			case onBothSides:
			case len(side.own.Order) == 0:
				d.whole = true
			default:
				*side.lacking = *side.lacking || side.other.Order == nil || slices.Contains(side.other.Order, u.Source)
			}
		}
	}
	v.unplanned = strings.Join(errs.FirstFew(slices.Compact(touched)), "; ")
	return d
}

// common returns the items of a that b has too.
func common(a, b []string) []string {
	if slices.Equal(a, b) {
		return a
	}
	inB := make(map[string]bool, len(b))
	for _, item := range b {
		inB[item] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !inB[item] })
}

func (p *Planner) describe(u sls.Unknown, paths Paths) string {
	if !p.admin() {
		return fileNeedsSalt
	}
	return paths.one(u.String())
}
