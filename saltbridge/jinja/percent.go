package jinja

import (
	"cmp"
	"strconv"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// percent is Python's format % operand.
func (r *renderer) percent(format string, operand value.Value) string {
	args := []value.Value{operand}
	if items, ok := asItems(operand); ok && !is[*value.List](operand) {
		args = items
	}
	r.grow(len(format))
	var out strings.Builder
	out.Grow(len(format) + typicalFields)
	for {
		before, rest, found := strings.Cut(format, "%")
		out.WriteString(before)
		if !found {
			break
		}
		var v value.Value
		switch {
		case strings.HasPrefix(rest, "%"):
			out.WriteByte('%')
			format = rest[1:]
			continue
		case strings.HasPrefix(rest, "("):
			var name string
			name, rest, _ = strings.Cut(rest[1:], ")")
			if v, found = r.dict(operand).Get(name); !found || strings.Contains(name, "(") {
				r.fail("the format names a key that is missing")
			}
			args = nil
		case len(args) == 0:
			r.fail("the format needs more arguments")
		default:
			v, args = args[0], args[1:]
		}
		var spec pystr.Spec
		spec, format = r.percentSpec(rest)
		text := r.percentField(spec, v)
		r.grow(len(text))
		out.WriteString(text)
	}
	if len(args) > 0 && !is[*value.Dict](operand) && !is[*value.List](operand) {
		r.fail("the format has too many arguments")
	}
	return out.String()
}

func (r *renderer) percentSpec(s string) (pystr.Spec, string) {
	flags, s := cutAny(s, "-+ #0")
	has := func(flag string) bool { return flags != "" && strings.Contains(flags, flag) }
	spec := pystr.Spec{Precision: -1, Alternate: has("#"), Zero: has("0") && !has("-")}
	switch {
	case has("-"):
		spec.Align = '<'
	case !spec.Zero:
		spec.Align = '>'
	}
	if has("+") {
		spec.Sign = '+'
	} else if has(" ") {
		spec.Sign = ' '
	}
	number := func() (n int) {
		var text string
		text, s = cutAny(s, digits)
		if len(text) > 9 {
			r.check(pystr.ErrSpec)
		} else if text != "" {
			n, _ = strconv.Atoi(text)
		}
		r.grow(n)
		return n
	}
	spec.Width = number()
	if strings.HasPrefix(s, ".") {
		s = s[1:]
		spec.Precision = number()
	}
	if s == "" {
		r.check(pystr.ErrSpec)
	}
	spec.Type = s[0]
	return spec, s[1:]
}

func (r *renderer) percentField(spec pystr.Spec, v value.Value) string {
	if spec.Width == 0 && spec.Precision < 0 && (spec.Type == 's' || spec.Type == 'd' && spec.Sign == 0 && is[int](v)) {
		return r.str(v)
	}
	text := pystr.Spec{Width: spec.Width, Precision: spec.Precision, Align: cmp.Or(spec.Align, '>')}
	switch spec.Type {
	case 's':
		return r.mustText(text.Text(r.str(v)))
	case 'r':
		return r.mustText(text.Text(r.repr(v)))
	case 'c':
		if n, ok := v.(int); ok && spec.Precision < 0 {
			return r.mustText(text.Text(r.character(n)))
		}
	case 'd', 'i', 'u':
		spec.Type, v = 'd', r.truncate(v)
		fallthrough
	case 'o', 'x', 'X':
		if isInteger(v) {
			spec.MinDigits, spec.Precision = spec.Precision, -1
			return r.mustText(spec.Int(bigInt(v)))
		}
	case 'e', 'E', 'f', 'F', 'g', 'G':
		return r.mustText(spec.Float(r.float(v)))
	}
	return r.mustText("", pystr.ErrSpec)
}
