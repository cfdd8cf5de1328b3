package sls

import (
	"fmt"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// A node is one rendering of an SLS file, and what it includes.
type node struct {
	job
	// piece is nil if the file failed.
	*piece
	serial int
	edges  []edge
}

// An edge is one included file.
type edge struct {
	to *node
	// reused says that the file was rendered before, so that Salt takes its own
	// data again, without what it includes.
	reused bool
	// key is the path to nest it under.
	key []string
}

// A walker renders the files of one environment.
type walker struct {
	*compile
	env string
	// rendered is the last rendering of each SLS.
	rendered map[string]*node
}

func (c *compile) renderMatches(matches []matched) ([]*node, error) {
	var tops []*node
	for _, m := range matches {
		w := walker{c, m.env, make(map[string]*node, len(m.names))}
		names, err := w.expand(m.names)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			c.upcoming(m.env, names[i+1:])
			n, err := w.visit(name, nil, 0)
			if err != nil {
				return nil, err
			}
			if n != nil {
				tops = append(tops, n)
			}
			c.plan = c.plan.text("top")
		}
	}
	return tops, nil
}

func (w *walker) known() bool { return slices.Contains(w.files.envs, w.env) }

func (w *walker) noEnv(at named) {
	message := fmt.Sprintf("No matching pillar environment for environment '%s' found", w.env)
	w.report(message, Problem{at.file, at.line, message})
}

// expand replaces each of a top file's patterns by the names that it matches.
func (w *walker) expand(patterns []named) ([]named, error) {
	all := make([]named, 0, len(patterns))
	for _, at := range patterns {
		if !w.known() {
			w.noEnv(at)
		}
		var names []string
		if strings.ContainsAny(at.sls, wildcards) {
			var err error
			if names, err = w.glob(at, at.sls); err != nil {
				return nil, err
			}
		}
		if len(names) == 0 {
			all = append(all, at)
		}
		for _, name := range names {
			all = append(all, named{sls: name, file: at.file, line: at.line})
		}
	}
	return all, nil
}

func (w *walker) glob(at named, pattern string) ([]string, error) {
	names, err := w.files.glob(w.env, pattern, w.opts, w.budget)
	if err != nil && !w.final(err) {
		return nil, w.handBackTree(at.file, at.line, "Go can't list the files that a name matches: "+err.Error())
	}
	return names, err
}

// visit renders an SLS and what it includes. It returns nil for one that is missing.
func (w *walker) visit(at named, defaults *value.Dict, depth int) (*node, error) {
	if err := w.budget.Nest(depth); err != nil {
		return nil, &fault{at.file, at.line, err}
	}
	f, init, err := w.findSLS(w.env, at.sls)
	if err != nil {
		return nil, w.unreadable(f, err)
	}
	if f == nil {
		if len(w.files.roots[w.env]) > 0 && !slices.Contains(w.ignorable[w.env], at.sls) {
			if at.secret {
				at.sls = value.Mask
			}
			message := fmt.Sprintf("Specified SLS '%s' in environment '%s' is not available on the salt master", at.sls, w.env)
			w.report(message, Problem{at.file, at.line, message})
		}
		return nil, nil
	}
	w.nodes++
	n := &node{job: job{env: w.env, sls: at.sls, file: f, defaults: defaults}, serial: w.nodes}
	w.rendered[at.sls] = n
	if n.piece, err = w.render(n.job); err != nil {
		return nil, err
	}
	w.plan = w.plan.text("file").flag(n.piece != nil)
	if n.piece == nil {
		return n, nil
	}
	if w.plan = w.plan.sum(n.id); w.Trace {
		w.plan = w.plan.text(w.env).text(at.sls).text(f.path)
	}
	if err := w.spend(n); err != nil {
		return nil, err
	}
	list, isList := n.include.Value.(*value.List)
	switch {
	case n.notDict:
		message := fmt.Sprintf("SLS '%s' does not render to a dictionary", at.sls)
		w.report(message, Problem{f.path, 0, message})
	case n.includes && !isList:
		message := fmt.Sprintf("Include Declaration in SLS '%s' is not formed as a list", at.sls)
		w.report(message, Problem{f.path, n.include.Line, message})
	case n.includes:
		err = w.includeAll(n, list.Items, init, depth)
	}
	return n, err
}

// spend charges for a file's data, which is sent whether or not it was cached.
func (w *walker) spend(n *node) error {
	if n.piece == nil {
		return nil
	}
	err := w.budget.Step(n.size.nodes)
	if err == nil {
		err = w.budget.Grow(n.size.text)
	}
	if exceeded(err) {
		return &fault{n.file.path, 0, err}
	}
	return err
}

// An inclusion is one item of an include list.
type inclusion struct {
	sls      string
	key      []string
	defaults *value.Dict
}

// readInclusion is given the defaults of the item before, which a plain name keeps.
func readInclusion(item value.Value, defaults *value.Dict) (in inclusion, ok bool) {
	in.defaults = defaults
	d, isDict := item.(*value.Dict)
	if !isDict || d.Len() == 0 {
		in.sls, ok = value.Revealed(item).(string)
		return in, ok
	}
	first := d.Entries()[0]
	sls, isText := first.Key.(string)
	settings, isDict := first.Value.(*value.Dict)
	given := value.Revealed(field(settings, "defaults"))
	in.sls = sls
	in.defaults, ok = given.(*value.Dict)
	ok = (ok || given == nil) && isText && isDict
	if key := value.Revealed(field(settings, "key")); ok && value.Truth(key) {
		var path string
		path, ok = key.(string)
		in.key = strings.Split(path, ":")
	}
	return in, ok
}

// patterns returns the two that Salt looks for. Both count, so that a relative
// name also finds a top-level file, and a plain one is included twice.
func (in inclusion) patterns(includer string, init bool) (stripped, resolved string) {
	stripped, resolved = strings.ReplaceAll(strings.TrimLeft(in.sls, "."), "/", "."), in.sls
	if rest, relative := strings.CutPrefix(in.sls, "."); relative {
		parts := strings.Split(includer, ".")
		if !init {
			parts = parts[:len(parts)-1]
		}
		resolved = strings.Join(append(parts, rest), ".")
	}
	return stripped, resolved
}

func (w *walker) includeAll(n *node, list []value.Value, init bool, depth int) error {
	at := named{file: n.file.path, line: n.include.Line}
	w.upcomingIncludes(n.job, list, init)
	in := inclusion{defaults: n.defaults}
	for _, item := range list {
		var ok bool
		if in, ok = readInclusion(item, in.defaults); !ok {
			if err := w.handBackTree(at.file, at.line, "an include is neither a name nor a name with a key and defaults"); err != nil {
				return err
			}
			continue
		}
		_, at.secret = item.(value.Secret)
		stripped, resolved := in.patterns(n.sls, init)
		names, err := w.glob(at, stripped)
		more := names
		if err == nil && resolved != stripped {
			more, err = w.glob(at, resolved)
		}
		if names = slices.Concat(names, more); len(names) == 0 {
			names = []string{resolved}
		}
		for i := 0; err == nil && i < len(names); i++ {
			at.sls = names[i]
			err = w.includeOne(n, at, in, depth+max(1, len(in.key)))
		}
		if err != nil {
			return err
		}
	}
	w.plan = w.plan.text("end")
	return nil
}

func (w *walker) includeOne(n *node, at named, in inclusion, depth int) (err error) {
	e := edge{key: in.key}
	if e.to, e.reused = w.rendered[at.sls]; !e.reused {
		e.to, err = w.visit(at, in.defaults, depth)
	} else if err = w.budget.Nest(depth); err == nil {
		err = w.spend(e.to)
	}
	if err != nil || e.to == nil {
		return err
	}
	if e.to.piece != nil && e.to.notDict {
		// What comes of merging it depends on its type, the key and the strategy.
		if err := w.handBackTree(e.to.file.path, 0, "an included file does not render to a dictionary"); err != nil {
			return err
		}
	}
	n.edges = append(n.edges, e)
	w.plan = w.plan.text("include").number(e.to.serial).number(len(e.key))
	for _, part := range e.key {
		w.plan = w.plan.text(part)
	}
	return nil
}

// nest puts data under the edge's key.
func (e edge) nest(data *value.Dict) *value.Dict {
	for _, part := range slices.Backward(e.key) {
		data = value.DictOf(part, data)
	}
	return data
}

// sources lists the files that have data, in the order in which they are merged.
func (c *compile) sources(tops []*node) (all []Source) {
	c.eachFile(tops, func(e edge) {
		if n := e.to; n.data.Len() > 0 {
			all = append(all, Source{n.env, n.sls, n.file.path, e.nest(n.data), n.private})
		}
	})
	return all
}

// eachFile visits the rendered files in the order in which they are merged, each with its whole key.
func (c *compile) eachFile(tops []*node, visit func(edge)) {
	var add func(e edge)
	add = func(e edge) {
		n := e.to
		own := func() {
			if n.piece != nil {
				visit(e)
			}
		}
		if e.reused || c.opts.on("pillar_includes_override_sls") {
			own()
		} else {
			defer own()
		}
		for i := 0; !e.reused && i < len(n.edges); i++ {
			inner := n.edges[i]
			// The second of Salt's two merges of a name adds nothing, unless it has includes.
			repeat := i > 0 && n.edges[i-1].to == inner.to && slices.Equal(n.edges[i-1].key, inner.key)
			if !repeat || len(inner.to.edges) > 0 && c.opts.on("pillar_includes_override_sls") {
				inner.key = slices.Concat(e.key, inner.key)
				add(inner)
			}
		}
	}
	for _, n := range tops {
		add(edge{to: n})
	}
}
