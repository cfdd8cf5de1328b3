package resolve

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

// A Rank is a layer's place in the order of precedence. Higher wins.
type Rank int

// The layers, lowest first.
const (
	RankDefault Rank = iota + 1
	RankSLS
	RankRoot
	RankOrgSet
	RankProjectSet
	RankTemplate
	RankTask
	RankMinion
	RankProjectPriority
	RankOrgPriority
)

func (r Rank) String() string {
	return [...]string{
		"", "declared default", "SLS files", "root", "organisation's set", "project's set",
		"task template", "task", "minion", "project's priority set", "organisation's priority set",
	}[r]
}

// Rank returns the layer of a target's records.
func (g *groups) Rank(target model.Target) Rank {
	switch target.Kind {
	case model.KindRoot:
		return RankRoot
	case model.KindTemplate:
		return RankTemplate
	case model.KindTask:
		return RankTask
	case model.KindMinion:
		return RankMinion
	}
	switch set := cmp.Or(g.sets[target.ID], &model.Set{}); {
	case set.Priority && set.Project == "":
		return RankOrgPriority
	case set.Priority:
		return RankProjectPriority
	case set.Project == "":
		return RankOrgSet
	}
	return RankProjectSet
}

// A Scope is one request, as far as stored values go.
type Scope struct {
	Minion string
	// Env is the pillarenv, or empty.
	Env string
	// Template and Task are the IDs of the targets of a task's run, or empty.
	Template, Task string
}

type layerKey struct {
	target model.Target
	env    string
}

// A layer is the records of one target in one environment, by name.
type layer struct {
	parts []part
	// serials has one for each part.
	serials []uint64
	damaged []string
	// project owns the target, if that is a project's set.
	project string
	// perMinion says that a record differs by minion.
	perMinion bool
	digest    [sha256.Size]byte
}

func (l *layer) add(p part, serial uint64) {
	l.parts, l.serials = append(l.parts, p), append(l.serials, serial)
	l.perMinion = l.perMinion || p.from.Record.PerMinion()
}

// finished gives l its digest, or returns nil if it is empty.
func (l *layer) finished() *layer {
	if len(l.parts)+len(l.damaged) == 0 {
		return nil
	}
	text, _ := binary.Append([]byte(strings.Join(l.damaged, "")), binary.BigEndian, l.serials)
	l.digest = sha256.Sum256(text)
	return l
}

func (x *Index) layer(target model.Target, env string) *layer {
	key := layerKey{target, env}
	l, ok := x.layers.Get(key)
	if ok {
		return l
	}
	l = &layer{}
	if target.Kind == model.KindSet {
		l.project = x.sets[target.ID].Project
	}
	rank := x.Rank(target)
	for row := range store.Records().Scan(x.view, target.Kind, target.ID, env) {
		r, err := row.Open()
		if err != nil {
			// Its name is in the row's key, so a damaged record costs only that key.
			r = &model.Record{Address: model.AddressOf(row.Key()), Value: model.Held{V: value.Secret{}}, Unusable: err}
		}
		l.add(partOf(r, rank), row.Serial())
	}
	l = l.finished()
	// A minion's own layer is held by its stack alone.
	if target.Kind != model.KindMinion {
		x.layers.Add(key, l)
	}
	return l
}

// A Stack is all that is stored for one scope.
type Stack struct {
	// ID is equal for two stacks, of any views, only if they hold the same.
	ID       [sha256.Size]byte
	groups   *groups
	layers   []*layer
	declared *declared

	index *Index
	scope Scope
	// referred are the sets that the files refer to. After For, wanted holds the records that they read.
	referred  []referredSet
	wanted    []*model.Record
	forResult uint64
}

// Stack returns the layers of a scope.
func (x *Index) Stack(scope Scope) *Stack {
	if s, ok := x.stacks.Get(scope); ok {
		return s
	}
	projects := x.ProjectsOf(scope.Minion)
	targets := []model.Target{model.Root(), model.OnMinion(scope.Minion)}
	if scope.Task != "" {
		targets = append(targets, model.Target{Kind: model.KindTemplate, ID: scope.Template}, model.Target{Kind: model.KindTask, ID: scope.Task})
	}
	for _, set := range x.setsOf(scope.Minion, projects) {
		targets = append(targets, model.InSet(set.Name))
	}
	slices.SortStableFunc(targets, func(a, b model.Target) int { return cmp.Compare(x.Rank(a), x.Rank(b)) })

	s := &Stack{index: x, scope: scope, groups: x.groups, declared: x.declaredFor(projects)}
	for _, target := range targets {
		s.layers = append(s.layers, x.layersOf(target, scope)...)
	}
	x.stacks.Add(scope, s.finished())
	return s
}

// layersOf returns what a target gives a scope, weakest first.
func (x *Index) layersOf(target model.Target, scope Scope) (layers []*layer) {
	for _, env := range slices.Compact([]string{model.AnyEnv, cmp.Or(scope.Env, model.BaseEnv)}) {
		if l := x.layer(target, env); l != nil {
			layers = append(layers, x.layerForMinion(l, scope.Minion))
		}
	}
	return layers
}

// finished gives s its ID.
func (s *Stack) finished() *Stack {
	text := []byte(strings.Join(s.groups.damaged, ""))
	for _, l := range s.layers {
		text = append(text, l.digest[:]...)
	}
	for _, set := range s.referred {
		text = fmt.Appendf(text, "%q%t", set.name, set.exists)
		for _, l := range set.layers {
			text = append(text, l.digest[:]...)
		}
	}
	s.ID = sha256.Sum256(append(text, s.declared.digest[:]...))
	return s
}

// Records yields the stack's records, weakest first.
func (s *Stack) Records(yield func(*model.Record) bool) {
	for _, l := range s.layers {
		for _, p := range l.parts {
			if !yield(p.from.Record) {
				return
			}
		}
	}
}

// NoValues returns a stack without layers or declarations.
func NoValues() *Stack { return (&Stack{groups: &groups{}, declared: &declared{}}).finished() }
