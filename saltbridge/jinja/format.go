package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/py/pystr"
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
		format = format[i:]
		if len(format) > 1 && format[1] == format[0] {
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
			open--
			if open == 0 {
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
