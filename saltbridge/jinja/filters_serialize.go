package jinja

import (
	"strings"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// passingUndefined wraps a filter as Salt does: an undefined input is its result.
func passingUndefined(b *builtin) *builtin {
	return free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
		if u, ok := a[0].(*undefined); ok && !u.lenient {
			r.require(release.PassesUndefined)
			return u
		}
		r.walk(a[0], 0, func(v value.Value) {
			if is[*undefined](v) {
				r.misuse("passed on", v)
			}
		})
		return r.apply(b, a, kwargs)
	})
}

func serializerFilters() methods {
	m := methods{
		"yaml": def("flow_style", func(r *renderer, a []value.Value) value.Value { return r.yaml(a[0], a[1]) }, true),
		"json": def("sort_keys indent", func(r *renderer, a []value.Value) value.Value {
			return markup(r.json(a[0], a[2], pyjson.Options{SortKeys: r.truth(a[1])}))
		}, true, nil),
		"tojson": free(toJSON),
		"python": unary(func(r *renderer, v value.Value) markup { return markup(r.pretty("python", v)) }),
		"dict_to_sls_yaml_params": def("flow_style", func(r *renderer, a []value.Value) value.Value {
			params := &value.List{}
			for key, v := range r.dict(a[0]).All() {
				params.Items = r.push(params.Items, value.DictOf(key, v))
			}
			return r.yaml(params, a[1])
		}, false),
		"load_yaml": unary((*renderer).loadYAML),
		"load_json": unary(func(r *renderer, v value.Value) value.Value {
			return r.must(pyjson.Load(r.text(moduleText(v)), r.env.Budget))
		}),
		"load_text": unary(func(_ *renderer, v value.Value) value.Value { return moduleText(v) }),
	}
	for name, b := range m {
		b.name, m[name] = name, passingUndefined(b)
	}
	m["pprint"] = unary(func(r *renderer, v value.Value) string { return r.pretty("pprint", v) })
	m["yaml_dquote"] = quoter(yaml.DoubleQuote)
	m["yaml_squote"] = quoter(yaml.SingleQuote)
	m["yaml_encode"] = unary(func(r *renderer, v value.Value) string {
		r.checkPlain(v)
		return r.paidFor(r.mustText(yaml.Encode(v)))
	})
	return m
}

func quoter(quote func(string) string) *builtin {
	return unary(func(r *renderer, v value.Value) string { return r.paidFor(quote(r.paidFor(r.str(v)))) })
}

func moduleText(v value.Value) value.Value {
	if m, ok := v.(*module); ok {
		return m.text
	}
	return v
}

func (r *renderer) yaml(v, flow value.Value) markup {
	if !is[bool](flow) {
		r.refuse("this flow style")
	}
	r.checkPlain(v)
	return markup(r.mustText(yaml.Dump(v, r.truth(flow), r.env.Budget)))
}

func (r *renderer) json(v, indent value.Value, o pyjson.Options) string {
	if indent != nil {
		prefix, ok := indent.(string)
		if !ok {
			prefix = r.repeatText(" ", r.int(indent))
		}
		o.Indent = &prefix
	}
	marked := false
	r.walk(v, 0, func(v value.Value) {
		marked = marked || is[markup](v)
		r.checkOne(unmarked(v))
	})
	if marked {
		v = r.copy(v, 0, unmarked)
	}
	return r.mustText(pyjson.Dump(v, o, r.env.Budget))
}

var scriptEscapes = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)

// toJSON is Salt's tojson, which unlike Jinja's keeps the keys' order and returns plain text.
func toJSON(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
	o := pyjson.Options{ASCII: true}
	var indent value.Value
	if len(a) > 2 {
		r.fail("tojson does not take these arguments")
	} else if len(a) == 2 {
		indent = a[1]
	}
	for key, v := range kwargs.All() {
		switch {
		case key == "indent" && len(a) == 1:
			indent = v
		case key == "sort_keys":
			o.SortKeys = r.truth(v)
		case key == "ensure_ascii":
			o.ASCII = r.truth(v)
		case key == "separators" && isContainer(v):
			pair := r.unpack(v, 2)
			o.Separators = []string{r.plainText(pair[0]), r.plainText(pair[1])}
		default:
			r.refuse("this option of tojson")
		}
	}
	return r.paidFor(scriptEscapes.Replace(r.json(a[0], indent, o)))
}

// pretty is pprint.pformat for what fits on one line, and otherwise the host's filter.
func (r *renderer) pretty(filter string, v value.Value) string {
	const width = 80
	r.checkPlain(v)
	simple := true
	r.walk(v, 0, func(v value.Value) {
		if d, ok := v.(*value.Dict); ok && r.hasOwnClass(d) {
			r.refuse("the repr of such a dict")
		} else if ok {
			simple = simple && !r.anyItem(d, func(key value.Value) bool { return !is[string](key) })
		}
	})
	if simple {
		sorted := r.copy(v, 0, nil)
		r.walk(sorted, 0, func(v value.Value) {
			if d, ok := v.(*value.Dict); ok {
				pairs := r.sorted(&view{"items", d}, r.getter(0, nil), r.order, false)
				d.Clear()
				r.update(d, []value.Value{pairs}, nil)
			}
		})
		if text := r.repr(sorted); pystr.Len(text) <= width {
			return text
		}
	}
	return r.text(r.hostFilter(filter, []value.Value{v}, nil))
}

func (r *renderer) loadYAML(v value.Value) value.Value {
	var cached *Template
	if m, ok := v.(*module); ok && m.template.static {
		cached = m.template
		if data := cached.data.Load(); data != nil {
			return r.copy(*data, 0, r.decoded)
		}
	}
	data := r.must(yaml.Load(r.plainText(moduleText(v)), r.env.Budget))
	if cached != nil {
		cached.data.Store(&data)
	}
	return r.copy(data, 0, r.decoded)
}
