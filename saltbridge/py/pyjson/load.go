// Package pyjson reads and writes JSON as Python's json module does: keys keep
// their order, integers have any size, and NaN and Infinity are numbers.
//
// What it can't do exactly as Python is an error, and errors quote no content.
package pyjson

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/value"
)

// An Error says where and why a text was refused.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Load is json.loads. Of a repeated key, the first place and the last value count.
func Load(text string, b *budget.Budget) (value.Value, error) { return load(text, b, false) }

// LoadUnique is Load, but refuses a repeated key.
func LoadUnique(text string, b *budget.Budget) (value.Value, error) { return load(text, b, true) }

func load(text string, b *budget.Budget, unique bool) (value.Value, error) {
	if err := b.File(len(text)); err != nil {
		return nil, err
	}
	p := parser{rest: text, line: 1, budget: b, unique: unique}
	if strings.HasPrefix(text, "\ufeff") {
		return nil, p.fail("the text begins with a byte order mark")
	}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.skipSpace()
	if p.rest != "" {
		return nil, p.fail("text follows the value")
	}
	return v, nil
}

// encoding/json can't stand in: it refuses NaN, and silently replaces half a surrogate pair.
type parser struct {
	rest   string
	line   int
	budget *budget.Budget
	unique bool
}

// Is makes an Error a mistake if it is in JSON's grammar, and not in the limits of this package.
func (e *Error) Is(target error) bool {
	return target == mistake.Err && (strings.HasPrefix(e.Cause, "expected") || strings.HasPrefix(e.Cause, "text follows") || strings.Contains(e.Cause, "not closed"))
}

func (p *parser) fail(cause string) error { return &Error{p.line, cause} }

func (p *parser) skipSpace() {
	for ; p.rest != ""; p.rest = p.rest[1:] {
		switch p.rest[0] {
		case '\n':
			p.line++
		case ' ', '\t', '\r':
		default:
			return
		}
	}
}

// take skips space, and then token if that comes next.
func (p *parser) take(token string) bool {
	p.skipSpace()
	rest, found := strings.CutPrefix(p.rest, token)
	p.rest = rest
	return found
}

func (p *parser) value(depth int) (value.Value, error) {
	if err := p.budget.Value(budget.ValueBytes, depth); err != nil {
		return nil, err
	}
	switch {
	case p.take(`"`):
		return p.text()
	case p.take("{"):
		d := &value.Dict{}
		return d, p.items("}", func() error { return p.entry(d, depth+1) })
	case p.take("["):
		list := &value.List{}
		return list, p.items("]", func() error {
			item, err := p.value(depth + 1)
			list.Items = append(list.Items, item)
			return err
		})
	case p.take("true"):
		return true, nil
	case p.take("false"):
		return false, nil
	case p.take("null"):
		return nil, nil
	case p.take("NaN"):
		return math.NaN(), nil
	case p.take("Infinity"):
		return math.Inf(1), nil
	case p.take("-Infinity"):
		return math.Inf(-1), nil
	}
	return p.number()
}

func (p *parser) items(closing string, item func() error) error {
	for first := true; !p.take(closing); first = false {
		if !first && !p.take(",") {
			return p.fail("expected , or " + closing)
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) entry(d *value.Dict, depth int) error {
	if !p.take(`"`) {
		return p.fail("expected a key in double quotes")
	}
	line := p.line
	key, err := p.text()
	if err != nil {
		return err
	}
	if p.unique && d.Find(key) >= 0 {
		return p.fail(fmt.Sprintf("this key is already set on line %d", d.Entries()[d.Find(key)].Line))
	}
	if !p.take(":") {
		return p.fail("expected : after a key")
	}
	v, err := p.value(depth)
	d.Put(value.Entry{Key: key, Value: v, Line: line})
	return err
}

// span counts the characters out of set that stand at the offset.
func (p *parser) span(offset int, set string) int {
	return len(p.rest) - offset - len(strings.TrimLeft(p.rest[offset:], set))
}

func (p *parser) number() (value.Value, error) {
	const digits = "0123456789"
	end := min(p.span(0, "-"), 1)
	count := p.span(end, digits)
	if count == 0 {
		return nil, p.fail("expected a value")
	}
	if p.rest[end] == '0' {
		count = 1
	}
	end += count
	whole := end
	if p.span(end, ".") == 1 && p.span(end+1, digits) > 0 {
		end += 1 + p.span(end+1, digits)
	}
	if p.span(end, "eE") == 1 {
		if start := end + 1 + min(p.span(end+1, "+-"), 1); p.span(start, digits) > 0 {
			end = start + p.span(start, digits)
		}
	}
	text := p.rest[:end]
	p.rest = p.rest[end:]
	if end > whole {
		// Out of range gives infinity, as in Python.
		f, _ := strconv.ParseFloat(text, 64)
		return f, nil
	}
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	if count > value.MaxDigits {
		return nil, p.fail("a number has too many digits")
	}
	n, _ := new(big.Int).SetString(text, 10)
	return n, nil
}

// text reads the rest of a string. The result is a copy, so that it does not keep the whole input alive.
func (p *parser) text() (string, error) {
	var out strings.Builder
	for {
		i := strings.IndexFunc(p.rest, func(r rune) bool { return r == '"' || r == '\\' || r < ' ' })
		if i < 0 || p.rest[i] < ' ' {
			return "", p.fail("a string is not closed, or holds a control character")
		}
		if !utf8.ValidString(p.rest[:i]) {
			return "", p.fail("the text is not UTF-8")
		}
		out.WriteString(p.rest[:i])
		p.rest = p.rest[i:]
		if p.take(`"`) {
			return out.String(), p.budget.Grow(out.Len())
		}
		r, err := p.escape()
		if err != nil {
			return "", err
		}
		out.WriteRune(r)
	}
}

// Each of escaped is written as a backslash and the letter at its place.
const (
	escaped = "\"\\\b\f\n\r\t/"
	letters = `"\bfnrt/`
)

func (p *parser) escape() (rune, error) {
	if len(p.rest) > 1 {
		if i := strings.IndexByte(letters, p.rest[1]); i >= 0 {
			p.rest = p.rest[2:]
			return rune(escaped[i]), nil
		}
	}
	r := p.codeUnit()
	if r < 0 {
		return 0, p.fail("a backslash begins no known escape")
	}
	if utf16.IsSurrogate(r) {
		r = utf16.DecodeRune(r, p.codeUnit())
		if r == utf8.RuneError {
			return 0, p.fail("a string holds half a surrogate pair")
		}
	}
	return r, nil
}

// codeUnit reads \uXXXX, or returns -1.
func (p *parser) codeUnit() rune {
	if len(p.rest) < 6 || p.rest[:2] != `\u` {
		return -1
	}
	n, err := strconv.ParseUint(p.rest[2:6], 16, 16)
	if err != nil {
		return -1
	}
	p.rest = p.rest[6:]
	return rune(n)
}
