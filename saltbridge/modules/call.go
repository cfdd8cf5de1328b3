package modules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pillard/saltbridge/value"
)

// A call is a function's bound arguments. It keeps its first error, after which
// its methods return harmless values and change nothing.
type call struct {
	*Context
	named value.Dict
	rest  []value.Value
	err   error
}

// def binds arguments as Python does. The signature names the parameters: "*"
// takes all positional arguments, and those from "[" on are optional. It may
// leave out Salt's last ones, and a call that uses them goes to Salt.
func def(signature string, body func(*call) value.Value) Func {
	signature, variadic := strings.CutPrefix(signature, "*")
	required, optional, _ := strings.Cut(signature, "[")
	needed, params := strings.Fields(required), strings.Fields(required+optional)
	return func(context *Context, args []value.Value, kwargs *value.Dict) (value.Value, error) {
		c := &call{Context: context}
		if variadic {
			c.rest, args = args, nil
		}
		if len(args) > len(params) {
			return nil, fmt.Errorf("more than %d arguments", len(params))
		}
		for i, arg := range args {
			c.named.Set(params[i], arg)
		}
		for key, arg := range kwargs.All() {
			if name, _ := key.(string); !slices.Contains(params[len(args):], name) {
				return nil, fmt.Errorf("a keyword argument is repeated, or is not one of %v", params)
			}
			c.named.Set(key, arg)
		}
		for _, name := range needed {
			if c.named.Find(name) < 0 {
				return nil, fmt.Errorf("the argument %s is missing", name)
			}
		}
		result := body(c)
		c.check(c.Budget.Step(1))
		if c.err != nil {
			return nil, c.err
		}
		return result, nil
	}
}

// check keeps err, and reports whether all is still well.
func (c *call) check(err error) bool {
	c.err = cmp.Or(c.err, err)
	return c.err == nil
}

func (c *call) refuse(format string, args ...any) value.Value {
	c.check(fmt.Errorf(format, args...))
	return nil
}

func (c *call) arg(name string) value.Value { return c.or(name, nil) }

func (c *call) or(name string, fallback value.Value) value.Value {
	if v, given := c.named.Get(name); given {
		return v
	}
	return fallback
}

func (c *call) flag(name string, fallback bool) bool { return value.Truth(c.or(name, fallback)) }

func (c *call) text(name string) string { return c.asText(c.arg(name)) }

func (c *call) textOr(name, fallback string) string { return c.asText(c.or(name, fallback)) }

func (c *call) asText(v value.Value) string {
	s, ok := v.(string)
	if !ok {
		c.refuse("an argument is a %s, not a str", value.TypeName(v))
	}
	return s
}

func (c *call) asDict(v value.Value) *value.Dict {
	d, ok := v.(*value.Dict)
	if !ok {
		c.refuse("an argument is a %s, not a dict", value.TypeName(v))
		return &value.Dict{}
	}
	return d
}

func (c *call) asItems(v value.Value) []value.Value {
	items, ok := value.Items(v)
	if !ok {
		c.refuse("an argument is a %s, not a list", value.TypeName(v))
	}
	return items
}

// str is Python's str, for values whose text does not depend on their class in Salt.
func (c *call) str(v value.Value) string {
	if !value.Hashable(v) {
		c.refuse("a %s is used as text", value.TypeName(v))
		return ""
	}
	s, err := value.Str(v)
	c.check(err)
	return s
}

// get is d.get(key).
func (c *call) get(d *value.Dict, key value.Value) (value.Value, bool) {
	if !value.Hashable(key) {
		return c.refuse("a %s is used as a key", value.TypeName(key)), false
	}
	return d.Get(key)
}
