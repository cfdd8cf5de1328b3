// Package resolve works out which layers of values apply to a minion, merges
// them, and says where each value came from. It reads one store.View and does no I/O.
package resolve

import (
	"iter"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/py/pyre"
)

// Minions choose their environment, so what is cached by it is bounded.
const maxCached = 1 << 16

// An Index answers questions about one state of the store. It is safe for concurrent use.
type Index struct {
	*groups
	view *store.View
	// records is the serials of the records and of the hosts.
	records   [2]uint64
	layers    *lru.Cache[layerKey, *layer]
	stacks    *lru.Cache[Scope, *Stack]
	referring *lru.Cache[referringKey, *Stack]
	// neighbours is findNeighbours, done at most once.
	neighbours func() map[string]map[string]bool
}

// groups is the part of an index that a write to a record leaves as it was.
type groups struct {
	serials      store.Serials
	projects     map[string]*model.Project
	globs        []glob
	sets         map[string]*model.Set
	forAll       []*model.Set
	forProject   map[string][]*model.Set
	forMinion    map[string][]*model.Set
	declarations []*declaration
	members      *lru.Cache[string, []string]
	declared     *lru.Cache[string, *declared]
	// damaged rows may have reached any minion, so they fail every one.
	damaged []string
}

// A glob's prefix is the text before its first wildcard, which rules most minions out cheaply.
type glob struct{ project, pattern, prefix string }

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](maxCached) // fails only for a size below one
	return cache
}

// NewIndex returns the index of view. It reuses what still holds of prev, which may be nil.
func NewIndex(view *store.View, prev *Index) *Index {
	x := &Index{view: view, records: [2]uint64{store.Records().Stats(view).Serial, store.Hosts().Stats(view).Serial}}
	x.neighbours = sync.OnceValue(x.findNeighbours)
	serials := groupSerials(view)
	if prev != nil && prev.serials == serials {
		x.groups = prev.groups
		if prev.records == x.records {
			x.layers, x.stacks, x.referring = prev.layers, prev.stacks, prev.referring
			return x
		}
	} else {
		x.groups = readGroups(view)
		x.serials = serials
	}
	x.layers, x.stacks, x.referring = newCache[layerKey, *layer](), newCache[Scope, *Stack](), newCache[referringKey, *Stack]()
	return x
}

func groupSerials(view *store.View) store.Serials {
	return store.SerialsOf(view, store.Projects(), store.Sets(), store.Declarations())
}

// View returns the view that x is the index of.
func (x *Index) View() *store.View { return x.view }

func readGroups(view *store.View) *groups {
	g := &groups{
		projects: map[string]*model.Project{}, sets: map[string]*model.Set{},
		forProject: map[string][]*model.Set{}, forMinion: map[string][]*model.Set{},
		members: newCache[string, []string](), declared: newCache[string, *declared](),
	}
	each(store.Projects().Scan(view), &g.damaged, func(p *model.Project, _ uint64) {
		g.projects[p.Name] = p
		for _, pattern := range p.Match {
			g.globs = append(g.globs, glob{p.Name, pattern, pattern[:strings.IndexAny(pattern+"*", "*?[")]})
		}
	})
	each(store.Sets().Scan(view), &g.damaged, func(s *model.Set, _ uint64) {
		g.sets[s.Name] = s
		if s.Attached.All {
			g.forAll = append(g.forAll, s)
		}
		for _, project := range s.Attached.Projects {
			g.forProject[project] = append(g.forProject[project], s)
		}
		for _, minion := range s.Attached.Minions {
			g.forMinion[minion] = append(g.forMinion[minion], s)
		}
	})
	each(store.Declarations().Scan(view), &g.damaged, func(d *model.Declaration, serial uint64) {
		g.declarations = append(g.declarations, &declaration{
			Declaration: d, serial: serial,
			schema: sync.OnceValues(func() (*Schema, error) { return CompileSchema(d.Schema) }),
		})
	})
	return g
}

// each uses the rows that open, and reports the others in damaged.
func each[T any](rows iter.Seq[store.Row[T]], damaged *[]string, use func(item *T, serial uint64)) {
	for row := range rows {
		if item, err := row.Open(); err != nil {
			*damaged = append(*damaged, err.Error())
		} else {
			use(item, row.Serial())
		}
	}
}

// Project returns a project, or nil.
func (g *groups) Project(name string) *model.Project { return g.projects[name] }

// Set returns a set, or nil.
func (g *groups) Set(name string) *model.Set { return g.sets[name] }

// ProjectsOf names, in order, the projects that hold a minion.
func (g *groups) ProjectsOf(minion string) []string {
	if len(g.globs) == 0 {
		return nil
	}
	names, ok := g.members.Get(minion)
	if ok {
		return names
	}
	for _, glob := range g.globs {
		if strings.HasPrefix(minion, glob.prefix) {
			// A glob is checked when it is written.
			if matches, _ := pyre.Fnmatch(minion, glob.pattern); matches {
				names = append(names, glob.project)
			}
		}
	}
	names = slices.Clip(slices.Compact(names))
	g.members.Add(minion, names)
	return names
}

// setsOf returns the sets that reach a minion, weakest first.
func (g *groups) setsOf(minion string, projects []string) []*model.Set {
	sets := slices.Concat(g.forAll, g.forMinion[minion])
	for _, project := range projects {
		sets = append(sets, g.forProject[project]...)
	}
	// A minion that has left a project no longer gets that project's sets, even by name.
	sets = slices.DeleteFunc(sets, func(s *model.Set) bool { return s.Project != "" && !slices.Contains(projects, s.Project) })
	slices.SortFunc(sets, func(a, b *model.Set) int { return strings.Compare(b.Name, a.Name) })
	return slices.Compact(sets)
}
