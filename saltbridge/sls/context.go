package sls

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

type templateKey struct {
	name   string
	sum    digest
	syntax jinja.Syntax
}

// A parsed template takes about this many bytes for each of its text.
const templateFactor = 6

// jinja is Salt's renderer of that name. own says that text is the file's own.
func (a *attempt) jinja(text string, own bool) (string, error) {
	o := a.c.opts
	syntax := o.slsSyntax
	if a.sls == "" {
		syntax = o.topSyntax
	}
	if syntax.err != nil {
		return "", syntax.err
	}
	f := a.file
	if !own {
		f = &file{text: text}
	}
	t, err := a.template(a.file.path, f, syntax.Syntax, jinja.ParseMain)
	if err != nil {
		return "", err
	}
	if static, ok := t.Static(); ok && !a.trace {
		return static, nil
	}
	a.templated = true
	a.running = &jinja.Env{
		Budget: a.budget, Var: a.variable, Load: a.imported, Filter: a.filter,
		Salt: o.release, AllowUndefined: o.on("allow_undefined"), Trace: a.trace,
		Placeholders: len(a.references)+len(a.c.References) > 0 || anyLeaf(a.defaults, isPlaceholder),
	}
	out, err := t.Render(a.running)
	if own {
		a.lines = out.Lines
	}
	return out.Text, err
}

type parser func(name, text string, with jinja.Syntax, b *budget.Budget) (*jinja.Template, error)

func (a *attempt) template(name string, f *file, with jinja.Syntax, parse parser) (*jinja.Template, error) {
	for _, word := range a.c.opts.siteJinja {
		if strings.Contains(f.text, word) {
			return nil, fmt.Errorf("%s is the site's own filter, test or global", word)
		}
	}
	key := templateKey{name, f.sum, with}
	if t, ok := cached[*jinja.Template](a.c.cache, key); ok && f.exists {
		return t, nil
	}
	t, err := parse(name, f.text, with, a.budget)
	if err != nil || !f.exists {
		return t, err
	}
	if _, static := t.Static(); !static {
		a.c.cache.Put(key, t, templateFactor*len(f.text))
	}
	return t, nil
}

func (a *attempt) imported(name string, with jinja.Syntax) (*jinja.Template, error) {
	if a.nesting > 0 {
		return nil, errNested
	}
	a.note(read{source: fromFile, key: name})
	f, err := a.c.files.findAnywhere(a.env, name, true)
	switch {
	case err != nil:
		return nil, err
	case f == nil:
		return nil, jinja.ErrNotFound
	case !utf8.ValidString(f.text):
		return nil, errors.New("an imported file is not UTF-8")
	}
	return a.template(name, f, with, jinja.Parse)
}

func (a *attempt) note(r read) {
	if !slices.ContainsFunc(a.reads, func(old read) bool {
		return old.source == r.source && old.whole == r.whole && value.Identical(old.key, r.key)
	}) {
		a.reads = append(a.reads, r)
	}
}

func (a *attempt) view(from source) *value.Dict {
	if from == fromModulePillar && a.c.opts.pillarData {
		// They are one object, which shows as an anchor in YAML.
		from = fromPillar
	}
	if a.views[from] == nil {
		a.views[from] = value.NewView(a.c.dictOf(from, a.visible))
	}
	return a.views[from].Dict()
}

var errShared = fmt.Errorf("the file changes a dict that later files see: %w", errHandBackAll)

// collect notes what was read and written.
func (a *attempt) collect(r *rendering) error {
	r.reads = a.reads
	for from, view := range a.views {
		if view == nil {
			continue
		}
		keys, whole := view.Used()
		if whole {
			keys = []value.Value{nil}
		}
		for _, key := range keys {
			r.reads = append(r.reads, read{source(from), key, whole})
		}
	}
	var err error
	r.writes, err = a.changes()
	return err
}

// changes returns those to the templates' grains, and an error for any other.
func (a *attempt) changes() (grains []value.Entry, err error) {
	for from, view := range append(a.views[:], a.defaultsView, a.rootsView) {
		if view == nil {
			continue
		}
		changes, ok := view.Changes()
		if !ok || len(changes) > 0 && (source(from) != fromGrains || a.tainted || a.private || !portable(changes)) {
			return nil, errShared
		}
		grains = append(grains, changes...)
	}
	return grains, nil
}

// portable reports whether entries hold only plain data, and nothing twice.
func portable(entries []value.Entry) bool {
	met := map[value.Value]bool{}
	var plain func(v value.Value, depth int) bool
	plain = func(v value.Value, depth int) (ok bool) {
		switch v.(type) {
		case *value.Dict, *value.List:
			if ok = !met[v] && depth < value.MaxDepth; ok {
				met[v] = true
				children(v, func(_ value.Value, child *value.Value) { ok = ok && plain(*child, depth+1) })
			}
			return ok
		case nil, bool, int, float64, string:
			return !isPlaceholder(v)
		}
		return false
	}
	return !slices.ContainsFunc(entries, func(e value.Entry) bool { return !plain(e.Key, 0) || !plain(e.Value, 0) })
}

// Salt passes defaults as keyword arguments, so that these names meet its own.
func reserved(name string) bool {
	switch name {
	case "template", "renderers", "default", "blacklist", "whitelist", "saltenv", "sls", "input_data", "context", "env", "self",
		"tmplpath", "argline", "template_file", "tmplsrc", "from_str", "to_str", "fileclient", "mask_value", "_pillar_rend",
		"salt", "grains", "opts", "pillar", "proxy", "yaml_data", "json_data", "gpg_data", "translate_newlines", "encoding",
		"func", "_func_or_method":
		return true
	}
	return pathVariable(name)
}

func pathVariable(name string) bool {
	switch name {
	case "tplpath", "tplfile", "tpldir", "tpldot", "slspath", "slsdotpath", "slscolonpath", "sls_path":
		return true
	}
	return false
}

func (a *attempt) checkDefaults() error {
	for key := range a.defaults.All() {
		if name, ok := key.(string); !ok || reserved(name) {
			return errors.New("a name among the include's defaults is one that Salt uses itself")
		}
	}
	return nil
}

// variable is the context that Salt gives a template.
func (a *attempt) variable(name string) (value.Value, bool, error) {
	if v, ok := a.defaults.Get(name); ok {
		return a.fromDefaults(name, v)
	}
	if a.nesting > 0 && !a.sameWhenNested(name) {
		return nil, false, errNested
	}
	switch name {
	case "grains":
		return a.view(fromGrains), true, nil
	case "pillar":
		return a.view(fromPillar), true, nil
	case "salt":
		return saltObject{a, ""}, true, nil
	case "opts":
		return optsObject{a}, true, nil
	case "saltenv":
		return a.env, true, nil
	case "sls":
		return a.sls, true, nil
	case "_pillar_rend":
		return true, true, nil
	case "renderers", "proxy", "show_full_context":
		return nil, false, fmt.Errorf("the variable %s is Salt's", name)
	}
	if pathVariable(name) {
		return a.pathVariable(name)
	}
	return nil, false, nil
}

func (a *attempt) fromDefaults(name string, v value.Value) (value.Value, bool, error) {
	if a.defaultsView == nil {
		a.defaultsView = value.NewView(value.MapLeaves(a.defaults, value.Revealed).(*value.Dict))
	}
	a.tainted = a.tainted || measure(v, true).secret
	v, _ = a.defaultsView.Dict().Get(name)
	return v, true, nil
}

// pathVariable follows generate_sls_context, which finds the file's name below
// the root from the end of its path.
func (a *attempt) pathVariable(name string) (value.Value, bool, error) {
	if name == "tplpath" {
		return a.file.saltPath(), true, nil
	}
	full, stem := a.file.path, strings.ReplaceAll(a.sls, ".", "/")
	trims, known := a.c.opts.release.Has(release.TrimsSLSName)
	if trims {
		stem = strings.TrimRight(stem, "/")
	}
	var relative string
	switch {
	case a.sls == "":
		relative = path.Base(full)
	case strings.HasSuffix(full, stem+".sls"):
		relative = stem + ".sls"
	case strings.HasSuffix(full, stem+"/init.sls"):
		relative = stem + "/init.sls"
	case known && !trims:
		// An SLS name with an empty part, such as the "db." that "include: [.]" gives.
		relative = path.Clean(full)
	default:
		return nil, false, errOddName
	}
	dir := relative[:max(0, strings.LastIndexByte(relative, '/'))]
	switch name {
	case "tplfile":
		return relative, true, nil
	case "tpldir":
		if dir == "" {
			return ".", true, nil
		}
	case "tpldot", "slsdotpath":
		return strings.ReplaceAll(dir, "/", "."), true, nil
	case "slscolonpath":
		return strings.ReplaceAll(dir, "/", ":"), true, nil
	case "sls_path":
		return strings.ReplaceAll(dir, "/", "_"), true, nil
	}
	return dir, true, nil
}
