package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// withKnownCase returns text whose case Go may read and change.
func (r *renderer) withKnownCase(s string) string {
	r.grow(len(s))
	if !pystr.IsASCII(s) {
		r.step(len(s))
	}
	if !pystr.KnownCase(s) {
		r.check(pystr.ErrCase)
	}
	return s
}

func (r *renderer) lower(s string) string { return pystr.Lower(r.withKnownCase(s)) }

func (r *renderer) texts(parts []string) *value.List {
	r.grow(2 * slotBytes * len(parts))
	items := make([]value.Value, len(parts))
	for i, part := range parts {
		items[i] = part
	}
	return &value.List{Items: items}
}

func byCase[T any](fn func(string) T) *builtin {
	return unary(func(r *renderer, v value.Value) T { return fn(r.withKnownCase(r.text(v))) })
}

// byClass makes isdigit and its kin. Beyond ASCII it knows only letters, and whether they pass.
func byClass(in func(rune) bool, letters bool) *builtin {
	return unary(func(r *renderer, v value.Value) bool {
		s := r.text(v)
		return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
			if c >= utf8.RuneSelf && (!letters || !unicode.IsLetter(c) || !value.Settled(c)) {
				r.refuse("the class of this character")
			}
			return !in(c)
		})
	})
}

func strMethods() methods {
	return methods{
		"lower": byCase(pystr.Lower), "upper": byCase(pystr.Upper), "swapcase": byCase(pystr.SwapCase),
		"capitalize": byCase(pystr.Capitalize), "title": byCase(pystr.Title),
		"islower": byCase(pystr.IsLower), "isupper": byCase(pystr.IsUpper), "istitle": byCase(pystr.IsTitle),
		"casefold": unary(func(r *renderer, v value.Value) string { return r.lower(r.sameInEncoding(r.text(v), "ascii")) }),

		"isdigit": byClass(unicode.IsDigit, false), "isdecimal": byClass(unicode.IsDigit, false), "isnumeric": byClass(unicode.IsDigit, false),
		"isalpha": byClass(unicode.IsLetter, true),
		"isalnum": byClass(func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }, true),
		"isspace": unary(func(r *renderer, v value.Value) bool { return r.text(v) != "" && pystr.Strip(r.text(v)) == "" }),
		"isascii": unary(func(r *renderer, v value.Value) bool { return pystr.IsASCII(r.text(v)) }),

		"strip": stripper(strings.TrimFunc), "lstrip": stripper(strings.TrimLeftFunc), "rstrip": stripper(strings.TrimRightFunc),
		"split": splitter(pystr.Split), "rsplit": splitter(pystr.RSplit),
		"splitlines": def("keepends", func(r *renderer, a []value.Value) value.Value {
			return r.texts(r.lines(r.text(a[0]), r.flag(a[1])))
		}, false),
		"partition": partitioner(strings.Index, 0), "rpartition": partitioner(strings.LastIndex, 2),
		"startswith": affix(strings.HasPrefix), "endswith": affix(strings.HasSuffix),
		"removeprefix": def("_", func(r *renderer, a []value.Value) value.Value { return strings.TrimPrefix(r.text(a[0]), r.text(a[1])) }),
		"removesuffix": def("_", func(r *renderer, a []value.Value) value.Value { return strings.TrimSuffix(r.text(a[0]), r.text(a[1])) }),

		"find": finder(strings.Index, false), "rfind": finder(strings.LastIndex, false),
		"index": finder(strings.Index, true), "rindex": finder(strings.LastIndex, true),
		"count": def("_ _ _", func(r *renderer, a []value.Value) value.Value {
			sub := r.text(a[1])
			if s, _, ok := r.window(a); ok {
				return strings.Count(s, sub)
			}
			return 0
		}, nil, nil),
		"replace": def("_ _ _", func(r *renderer, a []value.Value) value.Value {
			return r.replace(r.text(a[0]), r.text(a[1]), r.text(a[2]), r.int(a[3]))
		}, -1),
		"join": def("_", func(r *renderer, a []value.Value) value.Value { return r.join(r.items(a[1]), r.text(a[0]), r.text) }),

		"ljust":  padder(func(int, int) int { return 0 }),
		"rjust":  padder(func(missing, _ int) int { return missing }),
		"center": padder(func(missing, width int) int { return missing/2 + missing&width&1 }),
		"zfill": def("_", func(r *renderer, a []value.Value) value.Value {
			s, sign := r.text(a[0]), 0
			if strings.HasPrefix(s, "+") || strings.HasPrefix(s, "-") {
				sign = 1
			}
			return s[:sign] + r.repeatText("0", max(r.int(a[1]), 0)-pystr.Len(s)) + s[sign:]
		}),
		"expandtabs": def("tabsize", expandTabs, 8),

		"format": free(func(r *renderer, a []value.Value, kwargs *value.Dict) value.Value {
			f := formatter{renderer: r, args: a[1:], kwargs: kwargs}
			return f.expand(r.text(a[0]), false)
		}),
		"format_map": def("_", func(r *renderer, a []value.Value) value.Value {
			f := formatter{renderer: r, kwargs: r.dict(a[1])}
			return f.expand(r.text(a[0]), false)
		}),
		"encode": def("encoding", func(r *renderer, a []value.Value) value.Value {
			return value.Bytes(r.sameInEncoding(r.text(a[0]), a[1]))
		}, "utf-8"),
		"isprintable": unary(func(r *renderer, v value.Value) bool {
			return !strings.ContainsFunc(r.withKnownCase(r.text(v)), func(c rune) bool { return !unicode.IsPrint(c) })
		}),
		"isidentifier": unary(func(r *renderer, v value.Value) bool {
			s := r.sameInEncoding(r.text(v), "ascii")
			return s != "" && !unicode.IsDigit(rune(s[0])) && !strings.ContainsFunc(s, func(c rune) bool { return !inWord(c) })
		}),
		"maketrans": def("_ _ _", makeTranslation, ""),
		"translate": def("_", translate),
	}
}

// inWord is \w.
func inWord(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsNumber(c) }

func makeTranslation(r *renderer, a []value.Value) value.Value {
	table, to := &value.Dict{}, []rune(r.text(a[2]))
	if len(to) != r.length(a[1]) {
		r.fail("maketrans needs two texts of one length")
	}
	for i, c := range []rune(r.text(a[1])) {
		r.setItem(table, int(c), int(to[i]))
	}
	for _, c := range r.text(a[3]) {
		r.setItem(table, int(c), nil)
	}
	return table
}

func translate(r *renderer, a []value.Value) value.Value {
	table := r.dict(a[1])
	return r.join(r.items(a[0]), "", func(char value.Value) string {
		c, _ := utf8.DecodeRuneInString(r.text(char))
		switch to, found := table.Get(int(c)); {
		case !found:
			return r.text(char)
		case to == nil:
			return ""
		case is[int](to):
			return r.character(r.int(to))
		default:
			return r.text(to)
		}
	})
}

// character is chr(code).
func (r *renderer) character(code int) string {
	if !isSmall(code) || !utf8.ValidRune(rune(code)) {
		r.refuse("such a character")
	}
	return string(rune(code))
}

func stripper(trim func(string, func(rune) bool) string) *builtin {
	return def("_", func(r *renderer, a []value.Value) value.Value {
		if a[1] == nil {
			return trim(r.text(a[0]), value.IsSpace)
		}
		chars := r.text(a[1])
		return trim(r.text(a[0]), func(c rune) bool {
			r.scan(len(chars))
			return strings.ContainsRune(chars, c)
		})
	}, nil)
}

func (r *renderer) lines(s string, keepEnds bool) []string {
	r.payForSplit(s, "\n")
	return pystr.Lines(s, keepEnds)
}

func splitter(split func(s, sep string, limit int) []string) *builtin {
	return def("sep maxsplit", func(r *renderer, a []value.Value) value.Value {
		s, sep := r.text(a[0]), ""
		if a[1] != nil {
			sep = r.separator(a[1])
		}
		r.payForSplit(s, sep)
		return r.texts(split(s, sep, r.int(a[2])))
	}, nil, -1)
}

func (r *renderer) separator(v value.Value) string {
	sep := r.plainText(v)
	if sep == "" {
		r.fail("a separator can't be empty")
	}
	return sep
}

// partitioner puts a text that lacks the separator in the part numbered whole.
func partitioner(index func(s, sep string) int, whole int) *builtin {
	return def("_", func(r *renderer, a []value.Value) value.Value {
		s, sep := r.text(a[0]), r.separator(a[1])
		if i := index(s, sep); i >= 0 {
			return value.Tuple{s[:i], sep, s[i+len(sep):]}
		}
		parts := value.Tuple{"", "", ""}
		parts[whole] = s
		return parts
	})
}

// window returns a[0][a[2]:a[3]] and its start, or false if not even "" is found there.
func (r *renderer) window(a []value.Value) (s string, start int, ok bool) {
	s = r.text(a[0])
	if a[2] == nil && a[3] == nil {
		return s, 0, true
	}
	length := pystr.Len(s)
	start, end := r.clampIndex(a[2], length, 0, length+1, 0), r.clampIndex(a[3], length, 0, length, length)
	if start > end {
		return "", 0, false
	}
	return s[pystr.Offset(s, start):pystr.Offset(s, end)], start, true
}

func affix(has func(s, affix string) bool) *builtin {
	return def("_ _ _", func(r *renderer, a []value.Value) value.Value {
		s, _, ok := r.window(a)
		if choices, several := a[1].(value.Tuple); several {
			return r.anyItem(choices, func(choice value.Value) bool {
				r.payForScalar(choice)
				return has(s, r.text(choice)) && ok
			})
		}
		return has(s, r.text(a[1])) && ok
	}, nil, nil)
}

func finder(index func(s, sub string) int, required bool) *builtin {
	return def("_ _ _", func(r *renderer, a []value.Value) value.Value {
		s, start, ok := r.window(a)
		if i := index(s, r.text(a[1])); ok && i >= 0 {
			return start + pystr.Len(s[:i])
		}
		if required {
			r.fail("the text was not found")
		}
		return -1
	}, nil, nil)
}

func (r *renderer) replace(s, old, with string, limit int) string {
	count := strings.Count(s, old)
	if limit >= 0 {
		count = min(count, limit)
	}
	if count > 0 {
		r.grow(len(s) + product(count, len(with)))
	}
	return strings.Replace(s, old, with, count)
}

// padder takes the share of the padding that goes on the left.
func padder(left func(missing, width int) int) *builtin {
	return def("_ _", func(r *renderer, a []value.Value) value.Value {
		s, width, fill := r.text(a[0]), max(r.int(a[1]), 0), r.text(a[2])
		if pystr.Len(fill) != 1 {
			r.fail("the fill must be one character")
		}
		missing := max(width-pystr.Len(s), 0)
		r.grow(len(s))
		return r.repeatText(fill, left(missing, width)) + s + r.repeatText(fill, missing-left(missing, width))
	}, " ")
}

func expandTabs(r *renderer, a []value.Value) value.Value {
	s, size := r.text(a[0]), r.int(a[1])
	r.flag(size)
	r.grow(len(s))
	var out strings.Builder
	column := 0
	for _, c := range s {
		switch {
		case c == '\t' && size > 0:
			out.WriteString(r.repeatText(" ", size-column%size))
			column = 0
			continue
		case c == '\t':
			continue
		case c == '\n' || c == '\r':
			column = -1
		}
		out.WriteRune(c)
		column++
	}
	return out.String()
}
