package jinja

import (
	"regexp"
	"slices"
	"strings"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// A reference's value is known only after the merge, so a template holds a placeholder for it.
// Printing it, storing it and joining it to other text give the same as the value would. This
// file makes every other use an error. pillard_salt/guards.py has the same rules for Salt's Jinja.

const errExamined crossref.MisuseError = "a reference gets its value only after the files are merged, so a template can print it " +
	"and join it to text, but can't filter, test or compare it; pillard.ref itself takes default=VALUE and urlencode=True"

func isPlaceholder(v value.Value) bool {
	text, _ := asText(moduleText(v))
	return crossref.Holds(text)
}

func isBare(v value.Value) bool {
	text, _ := asText(moduleText(v))
	return crossref.IsBare(text)
}

// holdsPlaceholder looks at any depth, and takes a value that is too deep to have one.
func holdsPlaceholder(v value.Value, depth int, seen map[value.Value]bool) bool {
	inner := func(v value.Value) bool { return holdsPlaceholder(v, depth+1, seen) }
	switch x := v.(type) {
	case *view:
		return x.kind != "keys" && inner(x.dict)
	case *namespace:
		return inner(x.fields)
	case *value.Dict, *value.List:
		if seen[v] {
			return false
		}
		seen[v] = true
	}
	d, _ := v.(*value.Dict)
	items, _ := asItems(v)
	return depth > stackDepth || isPlaceholder(v) || slices.ContainsFunc(items, inner) ||
		slices.ContainsFunc(d.Entries(), func(e value.Entry) bool { return inner(e.Key) || inner(e.Value) })
}

func anyPlaceholder(values ...value.Value) bool {
	return holdsPlaceholder(value.Tuple(values), 0, map[value.Value]bool{})
}

func (r *renderer) allow(ok bool) {
	if !ok {
		r.check(errExamined)
	}
}

// known returns v, unless it is text with a placeholder.
func (r *renderer) known(v value.Value) value.Value {
	if r.env.Placeholders && !is[*module](v) {
		r.allow(!isPlaceholder(v))
	}
	return v
}

func (r *renderer) guardComparison(op syntax.Op, a, b value.Value) {
	if is[*value.Dict](b) && (op == "in" || op == "not in") {
		b = nil
	}
	r.allow(!anyPlaceholder(a, b))
}

// These match the formats that only insert text.
var (
	plainPercent = regexp.MustCompile(`^(?:[^%]|%%|%(?:\(\w+\))?[sd])*$`)
	plainFormat  = regexp.MustCompile(`^(?:[^{}]|\{\{|\}\}|\{\w*\})*$`)
)

func onlyInserts(format value.Value, plain *regexp.Regexp) bool {
	text, ok := format.(string)
	return ok && !crossref.Holds(text) && plain.MatchString(text)
}

func (r *renderer) guardOperator(op syntax.Op, a, b value.Value) {
	switch {
	case op == "%":
		r.allow(onlyInserts(a, plainPercent) || !anyPlaceholder(a, b))
	case op == "+" && is[string](a) && is[string](b):
		// Two references might be numbers.
		r.allow(!isBare(a) || !isBare(b))
	default:
		r.known(a)
		r.known(b)
	}
}

// guardFilter is for filters and tests. It may change args[0], the filtered value.
func (r *renderer) guardFilter(n *syntax.Filter, args []value.Value, kwargs *value.Dict) {
	name, input, options := n.Name, args[0], value.Tuple{value.Tuple(args[1:]), kwargs}
	if n.Test {
		name = "is " + name
	}
	switch name {
	case "default", "d", "length", "count", "first", "last", "list", "is defined", "is undefined", "is none", "is boolean",
		"is true", "is false", "is number", "is integer", "is float", "is string", "is mapping", "is iterable", "is sequence", "is list":
		// These don't look at the items of a list or dict.
		r.allow(!isPlaceholder(input))
	case "dictsort", "join":
		if plain := kwargs.Len() == 0 && (len(args) == 1 || name == "join" && len(args) == 2); plain {
			r.allow(!isPlaceholder(input))
		} else {
			r.allow(!anyPlaceholder(input, options))
		}
	case "format":
		r.allow(onlyInserts(input, plainPercent) || !anyPlaceholder(input, options))
	case "indent", "load_text":
		r.allow(!anyPlaceholder(options))
	case "load_yaml", "load_json":
		r.allow(!isBare(input))
	case "string", "yaml_dquote":
		text, isText := input.(string)
		if r.allow(isText || !anyPlaceholder(input)); isText {
			args[0] = crossref.AsText(text)
		}
		if name == "yaml_dquote" {
			args[0] = r.serialized(args[0])
		}
	case "yaml", "json", "tojson", "yaml_encode":
		r.allow(!anyPlaceholder(options))
		args[0] = r.serialized(input)
	default:
		r.allow(!anyPlaceholder(input, options))
	}
}

func (r *renderer) serialized(v value.Value) value.Value {
	if !anyPlaceholder(v) {
		return v
	}
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		if text, ok := asText(leaf); ok {
			return like(leaf, crossref.Serialized(text))
		}
		r.allow(!anyPlaceholder(leaf))
		return leaf
	})
}

// applyMethod is apply for a method, whose receiver is args[0], or for a global function.
func (r *renderer) applyMethod(b *builtin, args []value.Value, kwargs *value.Dict) value.Value {
	if !r.env.Placeholders {
		return r.apply(b, args, kwargs)
	}
	name := b.name
	if is[string](args[0]) {
		name = "str." + name
	}
	switch name {
	case "append":
	case "get", "setdefault", "pop", "update", "items", "keys", "values", "copy", "extend", "insert", "reverse", "clear",
		"dict", "odict", "namespace", "str.join":
		// These look only at their first argument, and not at its items.
		r.allow(len(args) < 2 || !isPlaceholder(args[1]))
	default:
		r.allow(name == "str.format" && onlyInserts(args[0], plainFormat) || !anyPlaceholder(value.Tuple(args), kwargs))
	}
	return r.apply(b, args, kwargs)
}

// Guarded returns Salt's execution function of that name, made to refuse a placeholder that it might examine.
func (e *Env) Guarded(name string, f Func) Func {
	return func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		if e.Placeholders && examines(name, args, kwargs) {
			return nil, errExamined
		}
		return f(args, kwargs)
	}
}

func examines(function string, args []value.Value, kwargs *value.Dict) bool {
	switch module, name, _ := strings.Cut(function, "."); {
	case name == "get" && (module == "grains" || module == "pillar"):
		return len(args) > 0 && isPlaceholder(args[0])
	case name == "filter_by" && (module == "grains" || module == "pillar" || module == "match"),
		(module == "defaults" || module == "slsutil") && slices.Contains([]string{"merge", "merge_all", "update", "deepcopy"}, name):
		// These choose among dicts, or merge them.
		return slices.ContainsFunc(args, isPlaceholder) || slices.ContainsFunc(kwargs.Entries(), func(e value.Entry) bool { return isPlaceholder(e.Value) })
	}
	return anyPlaceholder(value.Tuple(args), kwargs)
}
