package inspect

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/crossref"
)

// WhereKey lists each place that sets key for some minion, and the keys that are made from it.
func (s *Scan) WhereKey(ctx context.Context, key string) (ops.Whereabouts, error) {
	type answer struct {
		setters    []ops.Setter
		dependents []ops.Dependent
	}
	subject := Subject{Reader: s.Reader, Paths: s.Paths}
	found, err := each(ctx, s, key, true, func(res pillar.Result) (a answer) {
		outcome, provenances := res.Explain(key)
		for _, p := range provenances {
			for i, candidate := range p.Candidates {
				c := subject.shownCandidate(candidate, p.Candidates[0])
				setter := ops.Setter{Key: strings.Join(p.Path, model.Separator), Layer: c.Layer, Source: c.Source, File: c.File, Line: c.Line, Record: c.Record}
				if i == 0 || c.Lost == "" {
					setter.Wins = 1
				}
				a.setters = append(a.setters, setter)
			}
		}
		// A set reaches a minion through a reference too.
		for _, r := range res.Stack.Referred() {
			candidate := resolve.Candidate{Origin: resolve.Origin{Rank: s.Index.Rank(r.Target), Record: r}}
			c := subject.shownCandidate(candidate, candidate)
			if model.Overlap(r.Name, key) && !slices.ContainsFunc(a.setters, func(one ops.Setter) bool { return one.Source == c.Source }) {
				a.setters = append(a.setters, ops.Setter{Key: r.Name, Layer: c.Layer, Source: c.Source, Record: c.Record, Wins: 1})
			}
		}
		for _, set := range append(res.Stack.ReferredSets(), "") {
			for _, use := range crossref.Dependents(outcome.Uses, set, key) {
				a.dependents = append(a.dependents, ops.Dependent{Key: use.Key(), File: s.Paths.one(use.File), Line: use.Line})
			}
		}
		return a
	})
	if err != nil {
		return ops.Whereabouts{}, err
	}
	minions := map[*finding[answer]]int{}
	for _, f := range found {
		minions[f]++
	}
	setters, dependents := map[[2]string]ops.Setter{}, map[ops.Dependent]bool{}
	for f, count := range minions {
		for _, one := range f.answer.setters {
			place := [2]string{one.Key, one.Source}
			one.Reaches, one.Wins = setters[place].Reaches+count, setters[place].Wins+one.Wins*count
			setters[place] = one
		}
		for _, d := range f.answer.dependents {
			dependents[d] = true
		}
	}
	return ops.Whereabouts{
		Setters: slices.SortedFunc(slices.Values(s.withIdleRecords(slices.Collect(maps.Values(setters)), key)), func(a, b ops.Setter) int {
			return cmp.Or(strings.Compare(a.Key, b.Key), b.Wins-a.Wins, strings.Compare(a.Source, b.Source))
		}),
		Dependents: slices.SortedFunc(maps.Keys(dependents), func(a, b ops.Dependent) int {
			return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.File, b.File), a.Line-b.Line)
		}),
		Unknown: unknowns(s.Fleet.IDs, found),
	}, nil
}

// withIdleRecords adds the stored records that set key, and reach none of the minions.
func (s *Scan) withIdleRecords(setters []ops.Setter, key string) []ops.Setter {
	listed := map[ops.Address]bool{}
	for _, one := range setters {
		if one.Record != nil {
			listed[*one.Record] = true
		}
	}
	for row := range store.Records().Scan(s.Index.View()) {
		if !model.Overlap(row.Last(), key) {
			continue
		}
		at := model.AddressOf(row.Key())
		if listed[ops.AddressOf(at)] || at.Target.Kind == model.KindTask || !s.admin() && !s.Team.May(model.Read, s.Team.Owners(at.Target)...) {
			continue
		}
		// A damaged record has no value to look in. pillarctl check names it.
		if r, err := row.Open(); err == nil {
			if _, sets := lookUp(resolve.Nest([]*model.Record{r}), key); sets {
				setters = append(setters, ops.Setter{Key: at.Name, Layer: s.Index.Rank(at.Target).String(), Source: r.String(), Record: new(ops.AddressOf(at))})
			}
		}
	}
	return setters
}

// WhereFile lists the minions whose pillar is rendered from a file: as a top file, an SLS file or an import.
// name is the end of the file's path, or an SLS name.
func (s *Scan) WhereFile(ctx context.Context, name string) (ops.Whereabouts, error) {
	name = path.Clean(name)
	found, err := each(ctx, s, "", true, func(res pillar.Result) (files []string) {
		add := func(file string) {
			// A file from git is named REPOSITORY@COMMIT:PATH.
			if before, ends := strings.CutSuffix(file, name); ends && (before == "" || strings.ContainsAny(before[len(before)-1:], "/:")) {
				files = append(files, file)
			}
		}
		for _, source := range res.Base.Sources {
			if add(source.File); source.SLS == name {
				files = append(files, source.File)
			}
		}
		for _, output := range res.Base.Outputs {
			add(output.File)
			for _, imported := range output.Imports {
				add(imported)
			}
		}
		for _, u := range res.Base.Unknown {
			add(u.File)
		}
		for _, problem := range res.Base.Problems {
			add(problem.File)
		}
		return model.SortedSet(files)
	})
	if err != nil {
		return ops.Whereabouts{}, err
	}
	minions := map[string][]string{}
	for i, f := range found {
		for _, file := range f.answer {
			minions[file] = append(minions[file], s.Fleet.IDs[i])
		}
	}
	where := ops.Whereabouts{Unknown: unknowns(s.Fleet.IDs, found)}
	for _, file := range slices.Sorted(maps.Keys(minions)) {
		where.Files = append(where.Files, ops.FileUse{File: s.Paths.one(file), Minions: minions[file]})
	}
	return where, nil
}
