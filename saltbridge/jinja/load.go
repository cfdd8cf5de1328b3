package jinja

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// Past this many templates Jinja forgets some, and would load them again.
const jinjaCacheSize = 400

// A source is a template that this rendering has loaded.
type source struct {
	*Template
	// shared is its one run without context, which all such imports share.
	shared *module
}

// A module is what a template wrote and exported.
type module struct {
	template *Template
	text     string
	vars     map[string]binding
}

func (*module) TypeName() string { return "template" }

// paths are the globals that Salt overwrites whenever it looks for a file, and
// never restores. A context keeps those of its start. nil means the host's.
type paths struct{ file, dir, dot string }

func (p *paths) variable(name string) (value.Value, bool) {
	switch {
	case p == nil:
	case name == "tplfile":
		return p.file, true
	case name == "tpldir":
		return p.dir, true
	case name == "tpldot":
		return p.dot, true
	}
	return nil, false
}

// locate returns the file that a name means, and moves the paths as Salt does.
func (r *renderer) locate(name string) string {
	dir, base := path.Split(name)
	dir = strings.TrimRight(dir, "/")
	file := path.Clean(name)
	if parts := strings.Split(name, "/"); parts[0] == "." || parts[0] == ".." {
		dir = r.text(r.lookup(&templateContext{paths: r.paths}, "tpldir"))
		// After an import by absolute path, Salt looks for the name in the roots.
		if !path.IsAbs(dir) {
			file = path.Clean(dir + "/" + name)
		}
	} else if base == "" || base == "." || slices.Contains(parts, "..") {
		// Salt leaves such a name to the system, for which a/.. depends on what a is.
		file = ""
	}
	// Salt makes a URL of the name, in which these mean something.
	special := strings.ContainsAny(file, `\?|`) || strings.Contains(name, "://") || strings.ContainsFunc(file, unicode.IsControl)
	if special || !fs.ValidPath(strings.TrimPrefix(file, "/")) || file == "." || strings.HasPrefix(name, "//") || path.Dir(file) == "/" {
		r.refuse("a template with such a name")
	}
	r.paths = &paths{name, cmp.Or(dir, "."), strings.ReplaceAll(dir, "/", ".")}
	return file
}

// find returns nil for a template that does not exist. Like Jinja, it caches
// a template under the name as written, even a relative one.
func (r *renderer) find(named value.Value) *source {
	name := r.text(named)
	if s := r.loaded[name]; s != nil {
		return s
	}
	if len(r.loaded) == jinjaCacheSize || r.env.Load == nil {
		r.refuse("loading this template")
	}
	r.step(stepBatch)
	t, err := r.env.Load(r.locate(name), r.template.syntax)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	r.check(err)
	r.require(t.since)
	if r.loaded == nil {
		r.loaded = map[string]*source{}
	}
	r.loaded[name] = &source{Template: t}
	return r.loaded[name]
}

func (r *renderer) load(name value.Value) *source {
	s := r.find(name)
	if s == nil {
		r.check(ErrNotFound)
	}
	return s
}

// runTemplate runs a template, and then the one that it extends.
func (r *renderer) runTemplate(t *Template, c *templateContext) {
	var parent *Template
	caller := r.descend(t)
	f := r.newFrame(&frame{context: c, template: t, extends: &parent}, &t.program.Scope)
	if self := t.program.Self; self != nil {
		f.slots[self.Slot] = &templateSelf{c}
	}
	r.openScope(f, &t.program.Scope)
	r.run(f, t.program.Body)
	if parent != nil {
		r.runTemplate(parent, c)
	}
	r.ascend(caller)
}

func (r *renderer) newModule(t *Template, c *templateContext) *module {
	if t.static {
		return &module{template: t, text: t.text}
	}
	text := r.capture(func() { r.runTemplate(t, c) })
	return &module{t, text, maps.Clone(c.vars)}
}

func (r *renderer) sharedModule(s *source) *module {
	if s.shared == nil {
		s.shared = r.newModule(s.Template, newContext(s.Template, nil, r.paths))
	}
	return s.shared
}

func (r *renderer) include(f *frame, n *syntax.Include) {
	names := []value.Value{r.eval(f, n.Template)}
	if is[*value.List](names[0]) || is[value.Tuple](names[0]) {
		names = r.items(names[0])
	}
	for _, name := range names {
		switch s := r.find(name); {
		case s == nil:
			continue
		case n.Context:
			r.runTemplate(s.Template, newContext(s.Template, r.visible(f, n.Locals), f.context.paths))
		default:
			r.emit(r.sharedModule(s).text, n.Pos(), false)
		}
		return
	}
	if !n.IgnoreMissing {
		r.check(ErrNotFound)
	}
}

func (r *renderer) importFrom(f *frame, n *syntax.Import) {
	var m *module
	if s := r.load(r.eval(f, n.Template)); n.Context {
		m = r.newModule(s.Template, newContext(s.Template, r.visible(f, n.Locals), f.context.paths))
	} else {
		m = r.sharedModule(s)
	}
	for i, target := range n.Targets {
		var v value.Value = m
		if n.Names != nil {
			b := m.vars[n.Names[i]]
			v = b.value
			if !b.exported {
				v = r.undefined(n.Names[i])
			}
		}
		*f.slot(target.Ref) = v
		if n.Top {
			f.context.bind(target.Name, v, false)
		}
	}
}
