package value

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxDigits is the longest integer that Python converts to or from decimal text.
const MaxDigits = 4300

// TypeName is Python's type(v).__name__.
func TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case *List:
		return "list"
	case Tuple:
		return "tuple"
	case *Dict:
		return "dict"
	case Secret:
		return "secret"
	case interface{ TypeName() string }:
		return v.TypeName()
	}
	return "object"
}

// FloatText is Python's repr(f).
func FloatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Str is Python's str(v). It fails where Repr does.
func Str(v Value) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case int:
		return strconv.Itoa(v), nil
	}
	return Repr(v)
}

// Repr is Python's repr(v). It fails on a Secret, on nesting past MaxDepth, and
// on a value whose text depends on the version of Python.
func Repr(v Value) (string, error) { return Printer{}.Repr(v) }

// A Printer is Repr with a say over each value.
type Printer struct {
	// Visit sees every value first, and may give its text. inDict says that v
	// is the value of a dict's entry.
	Visit func(v Value, inDict bool) (text string, done bool, err error)
}

// Repr returns the text of v.
func (p Printer) Repr(v Value) (string, error) {
	text, err := p.append(nil, v, false, 0)
	return string(text), err
}

func (p Printer) append(out []byte, v Value, inDict bool, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return nil, errors.New("a value is nested too deeply to print")
	}
	if p.Visit != nil {
		if text, done, err := p.Visit(v, inDict); done || err != nil {
			return append(out, text...), err
		}
	}
	switch v := v.(type) {
	case nil:
		return append(out, "None"...), nil
	case bool:
		if v {
			return append(out, "True"...), nil
		}
		return append(out, "False"...), nil
	case int:
		return strconv.AppendInt(out, int64(v), 10), nil
	case *big.Int:
		if float64(v.BitLen()) > MaxDigits*math.Ln10/math.Ln2 {
			return nil, errors.New("an integer is too long to print")
		}
		return v.Append(out, 10), nil
	case float64:
		return append(out, FloatText(v)...), nil
	case string:
		return appendQuoted(out, v, false)
	case Bytes:
		return appendQuoted(append(out, 'b'), string(v), true)
	case *List:
		return p.appendItems(append(out, '['), v.Items, "]", depth)
	case Tuple:
		if len(v) == 1 {
			return p.appendItems(append(out, '('), v, ",)", depth)
		}
		return p.appendItems(append(out, '('), v, ")", depth)
	case *Dict:
		return p.appendDict(out, v, depth)
	}
	return nil, fmt.Errorf("a value of type %s can't be printed", TypeName(v))
}

func (p Printer) appendItems(out []byte, items []Value, end string, depth int) ([]byte, error) {
	for i, item := range items {
		if i > 0 {
			out = append(out, ", "...)
		}
		var err error
		if out, err = p.append(out, item, false, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, end...), nil
}

func (p Printer) appendDict(out []byte, d *Dict, depth int) ([]byte, error) {
	out = append(out, '{')
	for i, e := range d.Entries() {
		if i > 0 {
			out = append(out, ", "...)
		}
		var err error
		if out, err = p.append(out, e.Key, false, depth+1); err != nil {
			return nil, err
		}
		if out, err = p.append(append(out, ": "...), e.Value, true, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendQuoted(out []byte, s string, binary bool) ([]byte, error) {
	quote := byte('\'')
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	out = append(out, quote)
	for len(s) > 0 {
		c, size := rune(s[0]), 1
		if c >= utf8.RuneSelf && !binary {
			if c, size = utf8.DecodeRuneInString(s); size == 1 || !Settled(c) {
				return nil, errors.New("a character's repr depends on the version of Python")
			}
		}
		switch {
		case c == rune(quote) || c == '\\':
			out = append(out, '\\', s[0])
		case c == '\t' || c == '\n' || c == '\r':
			out = append(out, '\\', "tnr"[bytes.IndexByte([]byte("\t\n\r"), s[0])])
		case c >= ' ' && c <= '~' || size > 1 && unicode.IsPrint(c):
			out = append(out, s[:size]...)
		default:
			out = appendEscape(out, c)
		}
		s = s[size:]
	}
	return append(out, quote), nil
}

// appendEscape appends c as Python's \x, \u or \U escape.
func appendEscape(out []byte, c rune) []byte {
	switch {
	case c <= 0xff:
		return fmt.Appendf(out, `\x%02x`, c)
	case c <= 0xffff:
		return fmt.Appendf(out, `\u%04x`, c)
	}
	return fmt.Appendf(out, `\U%08x`, c)
}
