package jinja

import (
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// classTest makes a test of what a value is. Of the host's values, only a function's class is known.
func classTest(passes func(value.Value) bool) *builtin {
	return unary(func(r *renderer, v value.Value) bool {
		if isForeign(v) && !is[Func](v) {
			r.refuse("the class of this object")
		}
		return passes(v)
	})
}

func comparison(op, param string) *builtin {
	return def(param, func(r *renderer, a []value.Value) value.Value { return r.compare(op, a[0], a[1]) })
}

func tests() methods {
	m := methods{
		"defined":   unary(func(_ *renderer, v value.Value) bool { return !is[*undefined](v) }),
		"undefined": unary(func(_ *renderer, v value.Value) bool { return is[*undefined](v) }),
		"none":      unary(func(_ *renderer, v value.Value) bool { return v == nil }),
		"true":      classTest(func(v value.Value) bool { return is[bool](v) && value.Truth(v) }),
		"false":     classTest(func(v value.Value) bool { return is[bool](v) && !value.Truth(v) }),
		"boolean":   classTest(is[bool]),
		"integer":   classTest(func(v value.Value) bool { return isInteger(v) && !is[bool](v) }),
		"float":     classTest(is[float64]),
		"number":    classTest(isNumber),
		"string":    classTest(func(v value.Value) bool { return is[string](v) || is[markup](v) }),
		"mapping":   classTest(is[*value.Dict]),
		"list":      classTest(is[*value.List]),
		"iterable":  unary((*renderer).iterable),
		"escaped": unary(func(r *renderer, v value.Value) bool {
			if isForeign(v) || is[*namespace](v) {
				r.refuse("the class of this object")
			}
			return is[markup](v) || is[*module](v)
		}),
		"sequence": classTest(func(v value.Value) bool {
			switch v := v.(type) {
			case string, markup, value.Bytes, *span, *group:
				return true
			case *undefined:
				return v.lenient
			}
			return isContainer(v)
		}),
		"callable": classTest(func(v value.Value) bool {
			return is[Func](v) || is[*macro](v) || is[*bound](v) || is[*loop](v) || is[*blockCall](v) || is[*undefined](v)
		}),
		"lower":       unary(func(r *renderer, v value.Value) bool { return pystr.IsLower(r.withKnownCase(r.str(v))) }),
		"upper":       unary(func(r *renderer, v value.Value) bool { return pystr.IsUpper(r.withKnownCase(r.str(v))) }),
		"odd":         unary(func(r *renderer, v value.Value) bool { return r.hasRemainder(v, 2, 1) }),
		"even":        unary(func(r *renderer, v value.Value) bool { return r.hasRemainder(v, 2, 0) }),
		"divisibleby": def("num", func(r *renderer, a []value.Value) value.Value { return r.hasRemainder(a[0], a[1], 0) }),
		"sameas":      def("other", func(r *renderer, a []value.Value) value.Value { return r.identical(a[0], a[1]) }),
		"filter":      unary(func(r *renderer, v value.Value) bool { return r.builtinNamed(r.lib.filters, v) != nil }),
		"test":        unary(func(r *renderer, v value.Value) bool { return r.builtinNamed(r.lib.tests, v) != nil }),
		"in":          comparison("in", "seq"),
		"equalto":     comparison("==", "other"),
		"greaterthan": comparison(">", "_"),
		"lessthan":    comparison("<", "_"),
		"match": def("rgx ignorecase multiline", func(r *renderer, a []value.Value) value.Value {
			return r.must(r.pattern(a[1], a[2], a[3]).Matches(r.text(a[0]), r.env.Budget))
		}, false, false),
	}
	for name, op := range map[string]string{"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="} {
		m[name], m[op] = comparison(op, "_"), comparison(op, "_")
	}
	return m
}
