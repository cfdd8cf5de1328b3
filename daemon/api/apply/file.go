package apply

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

// A file is what the store is to hold. Each thing has the line at which the file names it.
type file struct {
	projects     []at[model.Project]
	sets         []at[model.Set]
	declarations []at[model.Declaration]
	templates    []at[model.Template]
	places       []place
}

type at[T any] struct {
	line int
	is   T
}

// A place is the records of one target.
type place struct {
	line    int
	target  model.Target
	records []at[record]
}

// A record is a plain value or a secret. A secret with neither recipe nor ref must exist.
type record struct {
	model.Address
	description string
	value       value.Value

	secret, perMinion, ephemeral bool
	recipe                       *ops.RecipeChanges
	ref                          string
	ttl                          time.Duration
}

// A reader turns YAML into a file, and collects its mistakes. None of them quotes a value.
type reader struct {
	file
	mistakes []string
}

// A node is a value of the file, with its key and line.
type node struct {
	r    *reader
	key  string
	line int
	v    value.Value
}

func (n node) mistake(format string, args ...any) {
	n.r.mistakes = append(n.r.mistakes, fmt.Sprintf("line %d: ", n.line)+fmt.Sprintf(format, args...))
}

// entries returns the nodes of a map, which may be left empty.
func (n node) entries() (all []node) {
	d, ok := n.v.(*value.Dict)
	if !ok && n.v != nil {
		n.mistake("%s must be a map, and is a %s", n.key, value.TypeName(n.v))
	}
	for _, e := range d.Entries() {
		child := node{n.r, "", max(e.Line, n.line), e.Value}
		if child.key, ok = e.Key.(string); ok {
			all = append(all, child)
		} else {
			child.mistake("YAML reads the name %s as a %s: put it in quotes", pyjson.Line(e.Key), value.TypeName(e.Key))
		}
	}
	return all
}

// fields returns the nodes of a map by name. One that is absent is empty.
func (n node) fields(names ...string) map[string]node {
	fields := map[string]node{}
	for _, name := range names {
		fields[name] = node{n.r, name, n.line, nil}
	}
	for _, child := range n.entries() {
		if _, known := fields[child.key]; !known {
			child.mistake("%s has no key %.80q; its keys are %s", n.key, child.key, strings.Join(names, ", "))
		}
		fields[child.key] = child
	}
	return fields
}

func scalar[T any](n node, what string) T {
	v, ok := n.v.(T)
	if !ok && n.v != nil {
		n.mistake("%s must be %s, and is a %s", n.key, what, value.TypeName(n.v))
	}
	return v
}

func (n node) text() string { return scalar[string](n, "text (put it in quotes)") }
func (n node) flag() bool   { return scalar[bool](n, "true or false") }
func (n node) number() int  { return scalar[int](n, "a whole number") }

// optional returns nil for a field that the file leaves out.
func optional[T any](n node, read func(node) T) *T {
	if n.v == nil {
		return nil
	}
	return new(read(n))
}

// texts reads a list of strings, or one by itself.
func (n node) texts() (all []string) {
	items := []value.Value{n.v}
	if list, ok := n.v.(*value.List); ok {
		items = list.Items
	}
	for _, n.v = range items {
		if n.v != nil {
			all = append(all, n.text())
		}
	}
	return all
}

func parse(top *value.Dict) (*file, error) {
	r := &reader{}
	f := node{r, "the file", 1, top}.fields("projects", "sets", "root", "minions", "declarations", "templates")
	for _, n := range f["projects"].entries() {
		r.project(n)
	}
	for _, n := range f["sets"].entries() {
		r.set(n)
	}
	if n := f["root"]; n.v != nil {
		r.place(n, model.Root(), n.fields(placeKeys...))
	}
	for _, n := range f["minions"].entries() {
		r.place(n, model.OnMinion(n.key), n.fields(placeKeys...))
	}
	r.declared(f["declarations"], "")
	for _, n := range f["templates"].entries() {
		f := n.fields("state", "saltenv", "projects", "params", "description")
		r.templates = append(r.templates, at[model.Template]{n.line, model.Template{
			Name: n.key, State: f["state"].text(), Saltenv: f["saltenv"].text(), Description: f["description"].text(),
			Projects: model.SortedSet(f["projects"].texts()), Params: model.SortedSet(f["params"].texts()),
		}})
	}
	if len(r.mistakes) > 0 {
		return nil, errs.Invalidf("%s", strings.Join(errs.FirstFew(r.mistakes), "; "))
	}
	return &r.file, nil
}

func (r *reader) project(n node) {
	f := n.fields("match", "description", "teams", "declarations")
	p := model.Project{Name: n.key, Match: f["match"].texts(), Description: f["description"].text(), Teams: map[string][]model.Right{}}
	if len(p.Match) == 0 {
		n.mistake("project %s needs match, a list of globs of minion IDs", n.key)
	}
	for _, team := range f["teams"].entries() {
		var rights []model.Right
		for _, right := range team.texts() {
			rights = append(rights, model.Right(strings.ToLower(right)))
		}
		slices.Sort(rights)
		p.Teams[team.key] = slices.Compact(rights)
	}
	r.projects = append(r.projects, at[model.Project]{n.line, p})
	r.declared(f["declarations"], n.key)
}

func (r *reader) set(n node) {
	f := n.fields(append([]string{"project", "priority", "description", "attach"}, placeKeys...)...)
	to := f["attach"].fields("all", "projects", "minions")
	r.sets = append(r.sets, at[model.Set]{n.line, model.Set{
		Name: n.key, Project: f["project"].text(), Priority: f["priority"].flag(), Description: f["description"].text(),
		Attached: model.Reach{All: to["all"].flag(), Projects: to["projects"].texts(), Minions: to["minions"].texts()},
	}})
	r.place(n, model.InSet(n.key), f)
}

func (r *reader) declared(all node, project string) {
	for _, n := range all.entries() {
		f := n.fields("required", "default", "schema", "description")
		d := model.Declaration{Name: n.key, Project: project, Required: f["required"].flag(), Description: f["description"].text()}
		if given, _ := n.v.(*value.Dict); given.Find("default") >= 0 {
			d.Default = &model.Held{V: f["default"].v}
		}
		if schema := f["schema"].v; schema != nil {
			d.Schema = pyjson.Line(schema)
		}
		r.declarations = append(r.declarations, at[model.Declaration]{n.line, d})
	}
}

var (
	recordKeys = []string{"values", "secrets", "descriptions"}
	placeKeys  = append(slices.Clone(recordKeys), "environments")
)

func (r *reader) place(n node, target model.Target, f map[string]node) {
	p := place{line: n.line, target: target, records: records(f, target, model.BaseEnv)}
	for _, env := range f["environments"].entries() {
		if env.key == model.BaseEnv {
			env.mistake("the values of base stand outside environments")
		}
		p.records = append(p.records, records(env.fields(recordKeys...), target, env.key)...)
	}
	r.places = append(r.places, p)
}

func records(f map[string]node, target model.Target, env string) (all []at[record]) {
	index := map[string]int{}
	add := func(n node, r record) {
		if _, twice := index[n.key]; twice {
			n.mistake("%s is both a value and a secret", n.key)
		}
		r.Address, index[n.key] = model.Address{Target: target, Env: env, Name: n.key}, len(all)
		all = append(all, at[record]{n.line, r})
	}
	for _, n := range f["values"].entries() {
		add(n, record{value: n.v})
	}
	for _, n := range f["secrets"].entries() {
		add(n, secret(n))
	}
	for _, n := range f["descriptions"].entries() {
		if i, ok := index[n.key]; ok {
			all[i].is.description = n.text()
		} else {
			n.mistake("%s is described, but is no value or secret beside this", n.key)
		}
	}
	return all
}

func secret(n node) record {
	if _, isMap := n.v.(*value.Dict); !isMap && n.v != nil {
		n.mistake("the secret %s can't be given here: write {} if it must exist, {generate: true} or {ref: URL}", n.key)
		n.v = nil
	}
	f := n.fields("generate", "per_minion", "ephemeral", "ttl", "ref")
	r := record{secret: true, ref: f["ref"].text(), perMinion: f["per_minion"].flag(), ephemeral: f["ephemeral"].flag()}
	if how := f["generate"]; how.v != nil && how.v != false {
		if how.v == true {
			how.v = nil
		}
		f := how.fields("length", "specials", "min_lower", "min_upper", "min_digits", "min_special")
		r.recipe = &ops.RecipeChanges{
			Length: optional(f["length"], node.number), Specials: optional(f["specials"], node.text),
			MinLower: optional(f["min_lower"], node.number), MinUpper: optional(f["min_upper"], node.number),
			MinDigits: optional(f["min_digits"], node.number), MinSpecial: optional(f["min_special"], node.number),
		}
	}
	if ttl := f["ttl"].text(); ttl != "" {
		var err error
		if r.ttl, err = time.ParseDuration(ttl); err != nil {
			f["ttl"].mistake("ttl is a time such as 90m or 12h")
		}
	}
	if r.recipe == nil && (r.perMinion || r.ephemeral || r.ttl != 0) || r.recipe != nil && r.ref != "" {
		n.mistake("the secret %s takes either ref, or generate with per_minion, ephemeral and ttl", n.key)
	}
	return r
}
