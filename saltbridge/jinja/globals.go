package jinja

import (
	"errors"
	"slices"

	"pillard/saltbridge/value"
)

// maxRange is the sandbox's limit.
const maxRange = 100_000

type cycler struct {
	items    []value.Value
	position int
}

func cyclerMethods() methods {
	return methods{
		"next": def("", func(_ *renderer, a []value.Value) value.Value {
			c := receiver[*cycler](a)
			item := c.items[c.position]
			c.position = (c.position + 1) % len(c.items)
			return item
		}),
		"reset": def("", func(_ *renderer, a []value.Value) value.Value {
			receiver[*cycler](a).position = 0
			return nil
		}),
	}
}

func globals() map[string]value.Value {
	all := map[string]value.Value{
		// Whether it exists, and whether it then raises, depends on what the worker has loaded.
		"ifelse": &poison{errors.New("ifelse is left to Salt")},
	}
	for name, b := range leftToSalt(methods{
		"range": variadic(newRange),
		"dict": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			return r.update(&value.Dict{}, a[1:], kwargs)
		}),
		"odict": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			return r.update(&value.Dict{Ordered: true}, a[1:], kwargs)
		}),
		"namespace": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			return &namespace{r.update(&value.Dict{}, a[1:], kwargs)}
		}),
		"cycler": variadic(func(r *renderer, a []value.Value) value.Value {
			if len(a) == 1 {
				r.fail("a cycler needs items")
			}
			return &cycler{items: slices.Clone(a[1:])}
		}),
		"joiner": def("sep", func(_ *renderer, a []value.Value) value.Value {
			var next value.Value = ""
			sep := a[1]
			return &bound{builtin: def("", func(*renderer, []value.Value) value.Value {
				now := next
				next = sep
				return now
			})}
		}, ", "),
		"raise": def("msg", func(r *renderer, _ []value.Value) value.Value { return r.fail("the template called raise") }),
	}, "lipsum show_full_context") {
		b.name, all[name] = name, &bound{builtin: b}
	}
	return all
}

func newRange(r *renderer, a []value.Value) value.Value {
	bounds := [3]int{0, 0, 1}
	if len(a) < 2 || len(a) > 4 {
		r.fail("range takes one to three arguments")
	}
	for i, arg := range a[1:] {
		bounds[i] = r.int(arg)
		if bounds[i] >= maxIndex || bounds[i] <= -maxIndex {
			r.refuse("a range of such numbers")
		}
	}
	if len(a) == 2 {
		bounds[0], bounds[1] = 0, bounds[0]
	}
	s := newSpan(bounds[0], bounds[1], bounds[2])
	if s.step == 0 || s.length > maxRange {
		r.fail("a range needs a step, and has at most %d items", maxRange)
	}
	return s
}
