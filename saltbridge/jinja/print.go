package jinja

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// str is Python's str(v).
func (r *renderer) str(v value.Value) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case markup:
		return string(v)
	case *module:
		return v.text
	case *undefined:
		if v.lenient {
			return ""
		}
		r.misuse("printed", v)
	}
	return r.repr(v)
}

// softStr is str, except that markup stays markup.
func (r *renderer) softStr(v value.Value) value.Value {
	if _, ok := asText(v); ok {
		return v
	}
	return r.str(v)
}

// printed is the text of {{ v }}, for which Salt puts its own class in place of each dict.
func (r *renderer) printed(v value.Value) string {
	if u, ok := v.(*Unknown); ok {
		return r.printUnknown(u)
	}
	if isContainer(v) || is[*group](v) {
		return r.spell(v, true)
	}
	return r.str(v)
}

func (r *renderer) repr(v value.Value) string { return r.spell(v, false) }

func (r *renderer) spell(v value.Value, printed bool) string {
	if isContainer(v) {
		r.walk(v, 0, func(value.Value) {})
	}
	return r.mustText(value.Printer{Visit: func(v value.Value, inDict bool) (string, bool, error) {
		text, done := r.spellOne(v, printed, inDict)
		return text, done, nil
	}}.Repr(v))
}

// spellOne pays for v, and gives its text unless value.Repr has the right one.
func (r *renderer) spellOne(v value.Value, printed, inDict bool) (string, bool) {
	r.grow(slotBytes)
	if s, ok := asText(v); ok && printed && inDict && strings.ContainsAny(s, "\n\r\t") && r.follows(release.QuotedLines) {
		if is[markup](v) || !utf8.ValidString(s) {
			r.refuse("printing this text in a dict")
		}
		r.grow(2 * len(s))
		return yaml.DoubleQuoteUnicode(s), true
	}
	switch v := v.(type) {
	case string:
		r.grow(2 * len(v))
	case value.Bytes:
		r.grow(2 * len(v))
	case *big.Int:
		r.payForProduct(v.BitLen(), v.BitLen())
	case markup:
		return "Markup(" + r.repr(string(v)) + ")", true
	case *value.Dict:
		if v.Ordered && !printed {
			r.refuse("the repr of an OrderedDict")
		}
	case *span:
		if v.step == 1 {
			return fmt.Sprintf("range(%d, %d)", v.start, v.stop), true
		}
		return fmt.Sprintf("range(%d, %d, %d)", v.start, v.stop, v.step), true
	case *view:
		if r.hasOwnClass(v.dict) {
			r.refuse("the repr of a view of such a dict")
		}
		items := r.list(v)
		r.checkPlain(items)
		return v.TypeName() + "(" + r.repr(items) + ")", true
	case *undefined:
		r.misuse("printed within a list or dict", v)
	case *Unknown:
		r.misuse("printed", v)
	}
	return "", false
}
