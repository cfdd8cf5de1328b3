package jinja

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/pystr"
	"pillard/saltbridge/value"
)

// cutAny splits s after the leading characters that are in chars.
func cutAny(s, chars string) (lead, rest string) {
	rest = strings.TrimLeft(s, chars)
	return s[:len(s)-len(rest)], rest
}

const digits = "0123456789"

// typicalFields is how much longer than its format a result tends to be.
const typicalFields = 24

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
		if out.WriteString(before); !found {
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
		if text, s = cutAny(s, digits); len(text) > 9 {
			r.check(pystr.ErrSpec)
		} else if text != "" {
			n, _ = strconv.Atoi(text)
		}
		r.grow(n)
		return n
	}
	if spec.Width = number(); strings.HasPrefix(s, ".") {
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

// A formatter is one call of str.format, as the sandbox runs it.
type formatter struct {
	*renderer
	args   []value.Value
	kwargs *value.Dict
	// next is the argument for an empty field, or negative once a field had a number.
	next int
}

func (f *formatter) expand(format string, nested bool) string {
	f.grow(len(format))
	var out strings.Builder
	out.Grow(len(format) + typicalFields)
	for {
		i := strings.IndexAny(format, "{}")
		if i < 0 {
			out.WriteString(format)
			return out.String()
		}
		out.WriteString(format[:i])
		if format = format[i:]; len(format) > 1 && format[1] == format[0] {
			out.WriteByte(format[0])
			format = format[2:]
			continue
		}
		end := closingBrace(format)
		if end < 0 || nested && strings.Contains(format[1:end], "{") {
			f.check(pystr.ErrSpec)
		}
		text := f.field(format[1:end])
		f.grow(len(text))
		out.WriteString(text)
		format = format[end+1:]
	}
}

func closingBrace(s string) int {
	for i, open := 0, 0; i < len(s) && open >= 0; i++ {
		switch s[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *formatter) field(field string) string {
	field, spec, _ := strings.Cut(field, ":")
	field, conversion, converted := strings.Cut(field, "!")
	v := f.argument(field)
	switch {
	case conversion == "s":
		v = f.str(v)
	case conversion == "r":
		v = f.repr(v)
	case converted:
		f.check(pystr.ErrSpec)
	}
	if spec != "" {
		spec = f.expand(spec, true)
	}
	if spec == "" {
		return f.str(v)
	}
	layout, err := pystr.ParseSpec(spec)
	f.check(err)
	f.grow(layout.Width * max(len(layout.Fill), 1))
	switch {
	case isInteger(v):
		return f.mustText(layout.Int(bigInt(v)))
	case isNumber(v):
		return f.mustText(layout.Float(f.float(v)))
	}
	return f.mustText(layout.Text(f.text(v)))
}

// name reads one part of a field's name, which is an int if it is all digits.
func (f *formatter) name(part string) value.Value {
	if part == "" || strings.ContainsFunc(part, func(c rune) bool { return c >= utf8.RuneSelf || strings.ContainsRune("{}[]", c) }) {
		f.check(pystr.ErrSpec)
	}
	if number, rest := cutAny(part, digits); len(number) > 9 {
		f.check(pystr.ErrSpec)
	} else if rest == "" {
		return f.must(strconv.Atoi(number))
	}
	return part
}

func (f *formatter) argument(field string) value.Value {
	cut := func(s string) (string, string) {
		if i := strings.IndexAny(s, ".["); i >= 0 {
			return s[:i], s[i:]
		}
		return s, ""
	}
	first, rest := cut(field)
	var key value.Value = f.next
	if field == "" {
		f.next++
	} else if key = f.name(first); is[int](key) {
		if f.next > 0 {
			f.check(pystr.ErrSpec)
		}
		f.next = -1
	}
	v, found := f.kwargs.Get(key)
	if i, numbered := key.(int); numbered {
		if found = i >= 0 && i < len(f.args); found {
			v = f.args[i]
		}
	}
	if !found {
		f.fail("the format needs an argument that is missing")
	}
	for rest != "" {
		var part string
		if rest[0] == '.' {
			part, rest = cut(rest[1:])
			f.name(part)
			v = f.attrOf(v, part)
		} else {
			opened := rest[0] == '['
			if part, rest, found = strings.Cut(rest[1:], "]"); !found || !opened {
				f.check(pystr.ErrSpec)
			}
			v = f.item(v, f.name(part))
		}
	}
	return v
}
