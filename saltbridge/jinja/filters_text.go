package jinja

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/release"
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
		"title":       unary(titleWords),
		"replace": def("old new count", func(r *renderer, a []value.Value) value.Value {
			if a[3] == nil {
				a[3] = -1
			}
			return r.replace(r.str(a[0]), r.str(a[1]), r.str(a[2]), r.int(a[3]))
		}, nil),
		"format": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			var operand value.Value = value.Tuple(a[1:])
			if kwargs.Len() > 0 {
				operand = kwargs
				if len(a) > 1 || kwargs.Find("value") >= 0 {
					r.fail("format takes arguments or keywords, not both")
				}
			}
			return r.binary("%", r.softStr(a[0]), operand)
		}),
		"indent":    def("width first blank", indent, 4, false, false),
		"truncate":  def("length killwords end leeway", shorten, 255, false, "...", 5),
		"wordcount": unary(wordCount),
		"wordwrap":  def("width break_long_words wrapstring break_on_hyphens", wordWrap, 79, true, nil, true),
		"striptags": unary(stripTags),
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

// titleWords differs from the method title: only space, hyphens and opening brackets start words.
func titleWords(r *renderer, v value.Value) string {
	var out strings.Builder
	isBreak := func(c rune) bool { return value.IsSpace(c) || strings.ContainsRune("-({[<", c) }
	for rest := r.withKnownCase(r.str(v)); rest != ""; {
		end := strings.IndexFunc(rest, isBreak)
		if end < 0 {
			end = len(rest)
		}
		first := pystr.Offset(rest, 1)
		end = max(end, first)
		out.WriteString(pystr.Upper(rest[:first]))
		out.WriteString(pystr.Lower(rest[first:end]))
		rest = rest[end:]
	}
	return out.String()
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
	count := 0
	for range strings.FieldsFuncSeq(r.withKnownCase(r.str(v)), func(c rune) bool { return !inWord(c) }) {
		count++
	}
	return count
}

// wordWrap leaves the rules for hyphens to the host.
func wordWrap(r *renderer, a []value.Value) value.Value {
	s, width, ending := r.text(a[0]), r.positive(a[1]), cmp.Or(r.template.syntax.Newline, "\n")
	if a[3] != nil {
		ending = r.plainText(a[3])
	}
	a[3] = ending
	if r.truth(a[4]) && strings.Contains(s, "-") {
		return r.hostFilter("wordwrap", a, nil)
	}
	return r.join(r.texts(r.lines(s, false)).Items, ending, func(v value.Value) string {
		line := r.text(v)
		r.payForSplit(line, "")
		// A long word is measured again for each piece of it.
		for word := range strings.SplitSeq(line, " ") {
			r.scan(product(len(word), len(word)/width))
		}
		lines := pystr.Wrap(line, width, r.truth(a[2]), true)
		if older := pystr.Wrap(line, width, r.truth(a[2]), false); !slices.Equal(older, lines) && !r.follows(release.WrapsWithoutSpace) {
			lines = older
		}
		return r.join(r.texts(lines).Items, ending, r.text)
	})
}

// stripTags leaves comments and entities to the host.
func stripTags(r *renderer, v value.Value) value.Value {
	s := r.paidFor(r.str(v))
	if strings.Contains(s, "&") || strings.Contains(s, "<!") {
		return r.hostFilter("striptags", []value.Value{s}, nil)
	}
	var out strings.Builder
	for {
		before, tag, _ := strings.Cut(s, "<")
		_, after, closed := strings.Cut(tag, ">")
		if !closed {
			r.payForSplit(out.String()+s, "")
			return strings.Join(pystr.Fields(out.String()+s, -1), " ")
		}
		out.WriteString(before)
		s = after
	}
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
