package jinja

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"pillard/saltbridge/jinja/pystr"
	"pillard/saltbridge/value"
)

// viaMethod makes a filter that calls a method on its input's text.
func viaMethod(name, params string, defaults ...value.Value) *builtin {
	return def(params, func(r *renderer, a []value.Value) value.Value {
		a[0] = r.softStr(a[0])
		return r.apply(r.method(a[0], name), a, nil)
	}, defaults...)
}

func textFilters() methods {
	fallback := def("default_value boolean", func(r *renderer, a []value.Value) value.Value {
		if is[*undefined](a[0]) || r.truth(a[2]) && !r.truth(a[0]) {
			return a[1]
		}
		return a[0]
	}, "", false)
	return methods{
		"default": fallback, "d": fallback,
		"string": unary((*renderer).softStr),
		"upper":  viaMethod("upper", ""), "lower": viaMethod("lower", ""), "capitalize": viaMethod("capitalize", ""),
		"trim": viaMethod("strip", "chars", nil), "center": viaMethod("center", "width", 80),
		"escape": unary((*renderer).escape), "e": unary((*renderer).escape),
		"forceescape": unary(func(r *renderer, v value.Value) markup { return r.escape(r.str(v)) }),
		"safe":        unary(func(r *renderer, v value.Value) markup { return markup(r.str(v)) }),
		"title": unary(func(r *renderer, v value.Value) string {
			return pystr.TitleAfter(r.cased(r.str(v)), func(c rune) bool { return value.IsSpace(c) || strings.ContainsRune("-({[<", c) })
		}),
		"replace": def("old new count", func(r *renderer, a []value.Value) value.Value {
			if a[3] == nil {
				a[3] = -1
			}
			return r.replace(r.str(a[0]), r.str(a[1]), r.str(a[2]), r.int(a[3]))
		}, nil),
		"format": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			var operand value.Value = value.Tuple(a[1:])
			if kwargs.Len() > 0 {
				if operand = kwargs; len(a) > 1 || kwargs.Find("value") >= 0 {
					r.fail("format takes arguments or keywords, not both")
				}
			}
			return r.binary("%", r.softStr(a[0]), operand)
		}),
		"indent":    def("width first blank", indent, 4, false, false),
		"truncate":  def("length killwords end leeway", shorten, 255, false, "...", 5),
		"wordcount": unary(wordCount),
		"urlencode": unary(urlEncode),
		"xmlattr":   def("autospace", xmlAttr, true),
		"attr": def("name", func(r *renderer, a []value.Value) value.Value {
			if is[*templateSelf](a[0]) {
				r.refuse("an attribute of self")
			}
			if v, ok := r.findAttr(a[0], r.text(a[1])); ok {
				return v
			}
			return r.undefined("an attribute")
		}),
	}
}

func indent(r *renderer, a []value.Value) value.Value {
	prefix, ok := a[1].(string)
	if !ok {
		prefix = r.repeatText(" ", r.int(a[1]))
	}
	lines, first, blank := r.lines(r.text(a[0])+"\n", false), r.truth(a[2]), r.truth(a[3])
	r.grow(product(len(lines), len(prefix)))
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		if i == 0 && first || i > 0 && (blank || line != "") {
			out.WriteString(prefix)
		}
		out.WriteString(line)
	}
	return like(a[0], out.String())
}

func shorten(r *renderer, a []value.Value) value.Value {
	s, length, end, leeway := r.plainText(a[0]), r.int(a[1]), r.plainText(a[3]), r.int(a[4])
	if length < pystr.Len(end) || leeway < 0 {
		r.fail("truncate needs room for the ending")
	}
	if pystr.Len(s)-leeway <= length {
		return s
	}
	s = s[:pystr.Offset(s, length-pystr.Len(end))]
	if i := strings.LastIndexByte(s, ' '); !r.truth(a[2]) && i >= 0 {
		s = s[:i]
	}
	return r.concatenate(s, end)
}

func wordCount(r *renderer, v value.Value) int {
	count, inWord := 0, false
	for _, c := range r.cased(r.str(v)) {
		word := c == '_' || unicode.IsLetter(c) || unicode.IsNumber(c)
		if word && !inWord {
			count++
		}
		inWord = word
	}
	return count
}

func urlEncode(r *renderer, v value.Value) string {
	quote := func(v value.Value) string {
		s, ok := v.(value.Bytes)
		if !ok {
			s = value.Bytes(r.str(v))
		}
		r.grow(3 * len(s))
		return url.QueryEscape(string(s))
	}
	if _, ok := asText(v); ok || !r.iterable(v) {
		return strings.ReplaceAll(strings.ReplaceAll(quote(v), "+", "%20"), "%2F", "/")
	}
	if d, ok := v.(*value.Dict); ok {
		v = &view{"items", d}
	}
	return r.join(r.items(v), "&", func(item value.Value) string {
		pair := r.unpack(item, 2)
		return quote(pair[0]) + "=" + quote(pair[1])
	})
}

func xmlAttr(r *renderer, a []value.Value) value.Value {
	var parts []value.Value
	for key, v := range r.dict(a[0]).All() {
		if v == nil || is[*undefined](v) {
			continue
		}
		if strings.ContainsAny(r.text(key), " \t\n\r\f\v/>=") {
			r.fail("an attribute's name has a bad character")
		}
		parts = append(parts, fmt.Sprintf(`%s="%s"`, r.escape(key), r.escape(v)))
	}
	text := r.join(parts, " ", r.text)
	if r.truth(a[1]) && text != "" {
		return " " + text
	}
	return text
}
