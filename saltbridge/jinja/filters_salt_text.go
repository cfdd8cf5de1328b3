package jinja

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/pyre"
	"pillard/saltbridge/pystr"
	"pillard/saltbridge/release"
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
			_, ok := r.parsed(pystr.ParseInt(r.text(v), 16))
			return ok
		}),
		"contains_whitespace": unary(func(r *renderer, v value.Value) bool { return strings.ContainsFunc(r.text(v), value.IsSpace) }),
		"human_to_bytes":      def("default_unit handle_metric", humanToBytes, "B", false),
		"to_snake_case":       unary(snakeCase),
		"to_camelcase": def("uppercamel", func(r *renderer, a []value.Value) value.Value {
			s, upper := r.cased(r.plainText(a[0])), r.truth(a[1])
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

		"regex_escape": unary(func(r *renderer, v value.Value) string { return r.built(pyre.Escape(r.plainText(v))) }),
		"regex_search": regexGroups((*pyre.Regexp).Search),
		"regex_match":  regexGroups((*pyre.Regexp).Match),
		"regex_replace": def("rgx val ignorecase multiline", func(r *renderer, a []value.Value) value.Value {
			text := r.text(a[0])
			out := r.mustText(r.pattern(a[1], a[3], a[4]).Sub(r.plainText(a[2]), text, r.env.Budget))
			if out == text {
				// Python may then return its input itself.
				return r.plainText(a[0])
			}
			return out
		}, false, false),
		"check_whitelist_blacklist": def("whitelist blacklist", func(r *renderer, a []value.Value) value.Value {
			allowed, banned := r.listed(a[0], a[1]), r.listed(a[0], a[2])
			return !banned && (allowed || !r.truth(a[1]))
		}, nil, nil),

		"md5": digest(md5.New), "sha1": digest(sha1.New), "sha256": digest(sha256.New), "sha512": digest(sha512.New),
		"hmac_compute": def("shared_secret", func(r *renderer, a []value.Value) value.Value { return hex.EncodeToString(r.signature(a)) }),
		"hmac": def("shared_secret challenge_hmac", func(r *renderer, a []value.Value) value.Value {
			return hmac.Equal(base64.StdEncoding.AppendEncode(nil, r.signature(a)), r.bytesOf(a[2]))
		}),
		"uuid": unary(saltUUID),
		"base64_encode": unary(func(r *renderer, v value.Value) string {
			return r.built(base64.StdEncoding.EncodeToString(r.bytesOf(v)))
		}),
		"base64_decode": unary(func(r *renderer, v value.Value) value.Value {
			data, err := base64.StdEncoding.AppendDecode(nil, r.bytesOf(v))
			switch {
			case err != nil:
				return r.refuse("text that is not clean base64")
			case utf8.Valid(data):
				return string(data)
			}
			return value.Bytes(data)
		}),
	}
}

// bytesOf is Salt's to_bytes.
func (r *renderer) bytesOf(v value.Value) []byte {
	b, ok := v.(value.Bytes)
	if !ok {
		b = value.Bytes(r.text(v))
	}
	r.grow(len(b))
	return []byte(b)
}

func digest(start func() hash.Hash) *builtin {
	return unary(func(r *renderer, v value.Value) string {
		h := start()
		h.Write(r.bytesOf(v))
		return hex.EncodeToString(h.Sum(nil))
	})
}

func (r *renderer) signature(a []value.Value) []byte {
	h := hmac.New(sha256.New, r.bytesOf(a[1]))
	h.Write(r.bytesOf(a[0]))
	return h.Sum(nil)
}

// saltUUID is a UUID of version 5 in Salt's own namespace.
func saltUUID(r *renderer, v value.Value) string {
	const namespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"
	id := sha1.Sum([]byte(namespace + r.text(r.decoded(v))))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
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
	if n, ok := r.parsed(pystr.ParseInt(r.text(v), 10)); ok {
		return n
	}
	if f, ok := r.toFloat(v); ok {
		return f
	}
	return v
}

func humanToBytes(r *renderer, a []value.Value) value.Value {
	amount, unit := cutAny(pystr.Strip(r.str(a[0])), digits+".")
	if unit = pystr.Strip(unit); unit == "" {
		unit = r.text(a[1])
	}
	if unit = r.lower(unit); unit == "" || strings.Contains(unit, "\n") {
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
	chars := []rune(r.coded(r.plainText(v), "ascii"))
	if r.grow(5 * len(chars)); len(chars) == 0 {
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
	return r.built("'" + r.replace(s, "'", `'"'"'`, -1) + "'")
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

func regexGroups(find func(*pyre.Regexp, string, *budget.Budget) ([]value.Value, error)) *builtin {
	return def("rgx ignorecase multiline", func(r *renderer, a []value.Value) value.Value {
		groups, err := find(r.pattern(a[1], a[2], a[3]), r.text(a[0]), r.env.Budget)
		switch r.check(err); {
		case groups == nil:
			return nil
		case len(groups) == 1 && r.follows(release.WholeMatch):
			return value.Tuple(groups)
		}
		return value.Tuple(groups[1:])
	}, false, false)
}

// listed reports whether v matches one of the patterns, as a glob or a whole regular expression.
func (r *renderer) listed(v, patterns value.Value) bool {
	if !r.truth(patterns) {
		return false
	}
	if !isContainer(patterns) {
		patterns = value.Tuple{patterns}
	}
	return r.any(patterns, func(pattern value.Value) bool {
		s, expr := r.text(v), r.text(pattern)
		r.scan(product(len(s), len(expr)))
		if r.truth(r.must(pyre.Fnmatch(s, expr))) {
			return true
		}
		// After \A a star is a mistake, which Salt takes as no match.
		return !strings.HasPrefix(expr, "*") && r.truth(r.must(r.pattern(`\A`+expr+`\Z`, false, false).Matches(s, r.env.Budget)))
	})
}
