package jinja

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

func saltTextFilters() methods {
	return methods{
		"skip":     unary(func(*renderer, value.Value) string { return "" }),
		"to_bytes": unary(func(r *renderer, v value.Value) value.Bytes { return value.Bytes(r.bytesOf(v)) }),
		"to_bool":  unary(toBool),
		"to_num":   unary(toNumber), "str_to_num": unary(toNumber),
		"is_hex": unary(func(r *renderer, v value.Value) bool {
			if v == nil || isNumber(v) || isContainer(v) {
				return false
			}
			_, ok := r.parsedNumber(pystr.ParseInt(r.text(v), 16))
			return ok
		}),
		"contains_whitespace": unary(func(r *renderer, v value.Value) bool { return strings.ContainsFunc(r.text(v), value.IsSpace) }),
		"human_to_bytes":      def("default_unit handle_metric", humanToBytes, "B", false),
		"to_snake_case":       unary(snakeCase),
		"to_camelcase": def("uppercamel", func(r *renderer, a []value.Value) value.Value {
			s, upper := r.withKnownCase(r.plainText(a[0])), r.truth(a[1])
			var out strings.Builder
			for word := range strings.SplitSeq(s, "_") {
				if upper {
					word = pystr.Capitalize(word)
				}
				out.WriteString(word)
				upper = true
			}
			return out.String()
		}, false),
		"quote":     unary(shellQuote),
		"path_join": free(pathJoin),
	}
}

func toBool(r *renderer, v value.Value) bool {
	switch s, isText := asText(v); {
	case isText:
		return slices.Contains([]string{"yes", "1", "true"}, r.lower(s))
	case isInteger(v):
		return r.order(v, 0) > 0
	}
	return !r.hashable(v) && r.length(v) > 0
}

func toNumber(r *renderer, v value.Value) value.Value {
	if isNumber(v) {
		return r.truncate(v)
	}
	if n, ok := r.parsedNumber(pystr.ParseInt(r.text(v), 10)); ok {
		return n
	}
	if f, ok := r.toFloat(v); ok {
		return f
	}
	return v
}

func humanToBytes(r *renderer, a []value.Value) value.Value {
	amount, unit := cutAny(pystr.Strip(r.str(a[0])), digits+".")
	unit = pystr.Strip(unit)
	if unit == "" {
		unit = r.text(a[1])
	}
	unit = r.lower(unit)
	if unit == "" || strings.Contains(unit, "\n") {
		r.refuse("such a unit")
	}
	size, power := toNumber(r, amount), strings.IndexByte("bkmgtpezy", unit[0])
	if !isNumber(size) || power < 0 || unit[1:] != "" && (power == 0 || unit[1:] != "b" && unit[1:] != "ib") {
		return 0
	}
	base := 1024
	if unit[1:] == "b" && r.truth(a[2]) {
		base = 1000
	}
	return r.truncate(r.binary("*", size, r.binary("**", base, power)))
}

func snakeCase(r *renderer, v value.Value) string {
	chars := []rune(r.sameInEncoding(r.plainText(v), "ascii"))
	r.grow(5 * len(chars))
	if len(chars) == 0 {
		r.fail("to_snake_case needs some text")
	}
	var out strings.Builder
	for i, c := range chars {
		if i > 0 && unicode.IsUpper(c) && (unicode.IsLower(chars[i-1]) || i+1 < len(chars) && unicode.IsLower(chars[i+1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}

func shellQuote(r *renderer, v value.Value) string {
	s := r.plainText(v)
	if s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return c >= utf8.RuneSelf || !unicode.IsLetter(c) && !strings.ContainsRune(digits+"_@%+=:,./-", c)
	}) {
		return s
	}
	return r.paidFor("'" + r.replace(s, "'", `'"'"'`, -1) + "'")
}

// pathJoin keeps what comes before an absolute part, unlike os.path.join.
func pathJoin(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
	r.truth(r.onlyKeyword(kwargs, "use_posixpath", false))
	if first := r.plainText(a[0]); strings.HasPrefix(first, "//") {
		r.refuse("a path that starts with //")
	}
	later := false
	return path.Clean(r.join(a, "/", func(v value.Value) string {
		part := path.Clean(r.plainText(v))
		// Some releases keep a later part from climbing, and turn its backslashes.
		if strings.Contains(r.text(v), "\x00") || later && (strings.HasPrefix(part, "..") || strings.Contains(part, `\`)) {
			r.refuse("such a path")
		}
		later = true
		return part
	}))
}
