package jinja

import (
	"slices"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

// A macro closes over the frame that defined it.
type macro struct {
	node  *syntax.Macro
	outer *frame
}

func (*macro) TypeName() string { return "macro" }

// callMacro owns kwargs.
func (r *renderer) callMacro(m *macro, args []value.Value, kwargs *value.Dict) string {
	n := m.node
	if kwargs.Find("self") >= 0 {
		r.fail("a macro can't be given the keyword self")
	}
	f := r.newFrame(m.outer, &n.Scope)
	for i, param := range n.Params {
		f.slots[param.Slot] = missing{}
		if i < len(args) {
			f.slots[param.Slot] = args[i]
		} else if v, ok := kwargs.Delete(param.Name); ok {
			f.slots[param.Slot] = v
		}
	}
	r.bindSpecials(f, n, args[min(len(args), len(n.Params)):], kwargs)

	caller := r.descend(m.outer.template)
	r.openScope(f, &n.Scope)
	required := len(n.Params) - len(n.Defaults)
	for i, param := range n.Params {
		switch slot := &f.slots[param.Slot]; {
		case !is[missing](*slot):
		case i < required:
			*slot = r.undefined(param.Name)
		default:
			*slot = r.eval(f, n.Defaults[i-required])
		}
	}
	text := r.capture(func() { r.run(f, n.Body) })
	r.ascend(caller)
	return text
}

// bindSpecials gives the arguments that no parameter took to caller, kwargs and varargs.
func (r *renderer) bindSpecials(f *frame, n *syntax.Macro, args []value.Value, kwargs *value.Dict) {
	if n.Caller != nil {
		caller, _ := kwargs.Delete("caller")
		if caller == nil {
			caller = r.undefined("caller")
		}
		f.slots[n.Caller.Slot] = caller
	}
	if n.Kwargs != nil {
		f.slots[n.Kwargs.Slot] = kwargs.Clone()
	} else if kwargs.Len() > 0 {
		r.fail("the macro does not take this keyword")
	}
	if n.Varargs != nil {
		f.slots[n.Varargs.Slot] = value.Tuple(slices.Clone(args))
	} else if len(args) > 0 {
		r.fail("the macro takes at most %d arguments", len(n.Params))
	}
}
