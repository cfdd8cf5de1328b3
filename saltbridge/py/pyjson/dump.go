package pyjson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// Options are those of json.dumps.
type Options struct {
	SortKeys bool
	// ASCII is ensure_ascii.
	ASCII bool
	// Indent is one level's indentation, or nil for a single line.
	Indent *string
	// Separators, if set, stand between items and after a key.
	Separators []string
}

// Dump is json.dumps. A Secret is written as value.Mask.
func Dump(v value.Value, o Options, b *budget.Budget) (string, error) {
	if o.Separators != nil && len(o.Separators) != 2 {
		return "", errors.New("separators must be a pair")
	}
	if o.Indent != nil && len(*o.Indent) > longestIndent {
		return "", errors.New("the indent is too long")
	}
	return write(v, o, b)
}

// A line's indentation is written before it is paid for.
const longestIndent = 1024

// Print returns any value as valid JSON, indented by two spaces, with no final
// line break. Keys keep their order, control characters are escaped, and a
// Secret is value.Mask. What JSON lacks becomes a string: bytes their text if
// they are UTF-8 and else base64, NaN and odd keys as Python spells them. The
// value must not contain itself.
func Print(v value.Value) string {
	text, _ := write(v, Options{Indent: new("  ")}, nil)
	return text
}

// Line is Print on a single line.
func Line(v value.Value) string {
	text, _ := write(v, Options{}, nil)
	return text
}

// A writer follows Python if it has a budget, and else prints without ever failing.
type writer struct {
	Options
	budget *budget.Budget
	out    []byte
	paid   int
}

func write(v value.Value, o Options, b *budget.Budget) (string, error) {
	if o.Separators == nil && o.Indent == nil {
		o.Separators = []string{", ", ": "}
	} else if o.Separators == nil {
		o.Separators = []string{",", ": "}
	}
	w := writer{Options: o, budget: b}
	if err := w.value(v, 0); err != nil {
		return "", err
	}
	return string(w.out), nil
}

func (w *writer) strict() bool { return w.budget != nil }

func (w *writer) value(v value.Value, depth int) error {
	if w.strict() {
		if err := w.budget.Value(len(w.out)-w.paid, depth); err != nil {
			return err
		}
		w.paid = len(w.out)
	}
	switch v := v.(type) {
	case value.Tuple:
		return w.value(value.NewList(v...), depth)
	case *value.List:
		return w.items("[]", len(v.Items), depth, func(i int) error { return w.value(v.Items[i], depth+1) })
	case *value.Dict:
		return w.dict(v, depth)
	}
	text, bare, err := w.scalar(v)
	if bare {
		w.out = append(w.out, text...)
	} else {
		w.quote(text)
	}
	return err
}

func (w *writer) dict(d *value.Dict, depth int) error {
	entries := d.Entries()
	if w.SortKeys {
		var err error
		if entries, err = value.SortedEntries(d); err != nil {
			return err
		}
	}
	return w.items("{}", len(entries), depth, func(i int) error {
		key, _, err := w.scalar(entries[i].Key)
		if err != nil {
			return err
		}
		w.quote(key)
		w.out = append(w.out, w.Separators[1]...)
		return w.value(entries[i].Value, depth+1)
	})
}

func (w *writer) items(brackets string, count, depth int, item func(int) error) error {
	w.out = append(w.out, brackets[0])
	for i := range count {
		if i > 0 {
			w.out = append(w.out, w.Separators[0]...)
		}
		w.newLine(depth + 1)
		if err := item(i); err != nil {
			return err
		}
	}
	if count > 0 {
		w.newLine(depth)
	}
	w.out = append(w.out, brackets[1])
	return nil
}

func (w *writer) newLine(depth int) {
	if w.Indent == nil {
		return
	}
	w.out = append(w.out, '\n')
	for range depth {
		w.out = append(w.out, *w.Indent...)
	}
}

// scalar returns v's text, and whether that stands without quotes.
func (w *writer) scalar(v value.Value) (text string, bare bool, err error) {
	switch v := v.(type) {
	case string:
		if !utf8.ValidString(v) {
			return w.scalar(value.Bytes(v))
		}
		return v, false, nil
	case value.Secret:
		return value.Mask, false, nil
	case nil:
		return "null", true, nil
	case bool:
		return strconv.FormatBool(v), true, nil
	case int:
		return strconv.Itoa(v), true, nil
	case *big.Int:
		if !w.strict() {
			return v.String(), true, nil
		}
		text, err = value.Repr(v)
		return text, true, err
	case float64:
		text = value.FloatText(v)
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.NewReplacer("nan", "NaN", "inf", "Infinity").Replace(text), w.strict(), nil
		}
		return text, true, nil
	}
	if w.strict() {
		return "", false, fmt.Errorf("a %s can't be written as JSON", value.TypeName(v))
	}
	return standIn(v), false, nil
}

func standIn(v value.Value) string {
	if data, ok := v.(value.Bytes); ok && utf8.ValidString(string(data)) {
		return string(data)
	} else if ok {
		return base64.StdEncoding.EncodeToString([]byte(data))
	}
	if text, err := value.Repr(v); err == nil {
		return text
	}
	return fmt.Sprint(v)
}

func (w *writer) quote(s string) {
	w.out = append(w.out, '"')
	for _, r := range s {
		if r >= ' ' && r != '"' && r != '\\' && (r <= '~' || !w.ASCII && (w.strict() || !unicode.IsControl(r))) {
			w.out = utf8.AppendRune(w.out, r)
		} else if i := strings.IndexRune(escaped, r); i >= 0 {
			w.out = append(w.out, '\\', letters[i])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				w.out = fmt.Appendf(w.out, `\u%04x`, unit)
			}
		}
	}
	w.out = append(w.out, '"')
}
