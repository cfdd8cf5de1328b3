package jinja

import (
	"maps"
	"strings"
	"sync"

	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// A builtin is a filter, test, method or function. Its first argument is the
// filtered value or the receiver, and for a function nil.
type builtin struct {
	name string
	// params name the further arguments, and defaults belong to the last of
	// them. The name _ can't be a keyword.
	params   []string
	defaults []value.Value
	fixed    func(r *renderer, a []value.Value) value.Value
	// free takes the place of all three above, and gets any arguments.
	free func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value

	since  release.Feature
	varies bool // it depends on the time or on random numbers
}

type methods = map[string]*builtin

func def(params string, fn func(*renderer, []value.Value) value.Value, defaults ...value.Value) *builtin {
	return &builtin{params: strings.Fields(params), defaults: defaults, fixed: fn}
}

// unary makes a builtin without further arguments.
func unary[T any](fn func(*renderer, value.Value) T) *builtin {
	return def("", func(r *renderer, a []value.Value) value.Value { return fn(r, a[0]) })
}

func free(fn func(*renderer, []value.Value, *value.Dict) value.Value) *builtin {
	return &builtin{free: fn}
}

func variadic(fn func(*renderer, []value.Value) value.Value) *builtin {
	return free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
		if kwargs.Len() > 0 {
			r.fail("this call takes no keywords")
		}
		return fn(r, a)
	})
}

// leftToSalt adds names that exist in Python, and that only Salt can call.
func leftToSalt(m methods, names string) methods {
	for name := range strings.FieldsSeq(names) {
		m[name] = free(func(r *renderer, _ []value.Value, _ *value.Dict) value.Value { return r.refuse(name) })
	}
	return m
}

func receiver[T any](a []value.Value) T {
	self, _ := a[0].(T)
	return self
}

// tables map names to builtins. They never change.
type tables struct {
	filters, tests                                 methods
	str, markup, bytes, list, tuple, dict, ordered methods
	loop, cycler, integer, float                   methods
	globals                                        map[string]value.Value
	outlived                                       *poison
}

var library = sync.OnceValue(func() *tables {
	t := &tables{
		filters: methods{}, tests: tests(), str: strMethods(), bytes: bytesMethods(), list: listMethods(), tuple: tupleMethods(),
		dict: dictMethods(), ordered: leftToSalt(dictMethods(), "move_to_end"), loop: loopMethods(), cycler: cyclerMethods(),
		integer: integerMethods(), float: floatMethods(), globals: globals(), outlived: &poison{errOutlived},
	}
	t.markup = markupMethods(t.str)
	for _, part := range []methods{
		textFilters(), numberFilters(), sequenceFilters(), lazyFilters(), serializerFilters(),
		hashFilters(), regexFilters(), saltTextFilters(), saltDataFilters(), saltSetFilters(), itertoolsFilters(), hostFilters(),
	} {
		maps.Copy(t.filters, part)
	}
	for _, m := range []methods{t.filters, t.tests, t.str, t.markup, t.bytes, t.list, t.tuple, t.dict, t.ordered, t.cycler, t.integer, t.float} {
		for name, b := range m {
			named := *b
			named.name, m[name] = name, &named
		}
	}
	return t
})

// apply may change args, and leaves kwargs as it is.
func (r *renderer) apply(b *builtin, args []value.Value, kwargs *value.Dict) value.Value {
	if is[*Unknown](args[0]) {
		r.misuse("passed on", args[0])
	}
	size := 0
	for _, arg := range args {
		if s, ok := asText(arg); ok {
			size += len(s)
		}
	}
	r.scan(size + slotBytes*len(args))
	if b.free != nil {
		return b.free(r, args, kwargs)
	}
	keywords := 0
	for i := len(args) - 1; i < len(b.params); i++ {
		var v value.Value
		var given bool
		if kwargs != nil && b.params[i] != "_" {
			v, given = kwargs.Get(b.params[i])
		}
		switch d := i - len(b.params) + len(b.defaults); {
		case given:
			keywords++
		case d >= 0:
			v = b.defaults[d]
		default:
			r.fail("%s needs more arguments", b.name)
		}
		args = append(args, v)
	}
	if len(args) > 1+len(b.params) || keywords < kwargs.Len() {
		r.fail("%s does not take these arguments", b.name)
	}
	return b.fixed(r, args)
}

// A bound is a builtin with its first argument.
type bound struct {
	*builtin
	self value.Value
}

func (*bound) TypeName() string { return "function" }

// builtinNamed finds a filter or test by a name that is a value. A site may have more than we know.
func (r *renderer) builtinNamed(table methods, name value.Value) *builtin {
	b, known := table[r.text(name)]
	if !known {
		r.refuse("an unknown filter or test")
	}
	r.require(b.since)
	return b
}

func (r *renderer) onlyKeyword(kwargs *value.Dict, name string, otherwise value.Value) value.Value {
	if kwargs.Len() == 0 {
		return otherwise
	}
	v, found := kwargs.Get(name)
	if !found || kwargs.Len() > 1 {
		r.fail("the only keyword here is %s", name)
	}
	return v
}
