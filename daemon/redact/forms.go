package redact

import (
	"bytes"
	"context"
	"encoding/base64"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

const (
	minWord     = 4
	minAnywhere = 6
	minLine     = 8
	// Longer texts are cut into pieces, which bounds the work at each place and finds excerpts too.
	maxPattern = 256
	// How far a line may be indented.
	maxIndent = 64
	// The width at which the base64 command, MIME and YAML break their lines.
	base64Line = 76
)

// A Form is the way in which a secret was written.
type Form string

// The forms.
const (
	Clear   Form = "clear"
	Line    Form = "line"
	Escaped Form = "escaped"
	Base64  Form = "base64"
)

type pattern struct {
	text  string
	form  Form
	scope scope
	// owner is an index of names, and prefix that of the longest pattern that begins this one, or -1.
	owner, prefix int
}

// A scope says what must surround a pattern.
type scope byte

const (
	anywhere scope = iota
	ownWord
	ownLine
)

func (s scope) holds(before, after []byte) bool {
	switch s {
	case ownWord:
		return (len(before) == 0 || !alphanumeric(rune(before[len(before)-1]))) && (len(after) == 0 || !alphanumeric(rune(after[0])))
	case ownLine:
		before = bytes.TrimRight(before[max(0, len(before)-maxIndent):], " \t+-")
		after = bytes.TrimLeft(after[:min(len(after), maxIndent)], " \t\r")
		return (len(before) == 0 || before[len(before)-1] == '\n') && (len(after) == 0 || after[0] == '\n')
	}
	return true
}

func alphanumeric(c rune) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func (s *Set) addValue(v value.Value) {
	value.MapLeaves(v, func(leaf value.Value) value.Value {
		switch leaf := leaf.(type) {
		case value.Secret:
			s.addValue(leaf.Reveal())
		case string:
			s.addText(leaf)
		case value.Bytes:
			s.addText(string(leaf))
		case int, *big.Int, float64:
			s.addText(pyjson.Line(leaf))
		}
		return nil
	})
}

// Lines that every key or certificate has, and lines of punctuation alone.
var commonLine = regexp.MustCompile(`^(-----(BEGIN|END) [A-Z0-9 ]+-----|[[:punct:][:space:]]*)$`)

func (s *Set) addText(exact string) {
	text := strings.TrimSpace(exact)
	s.numeric = s.numeric || len(text) >= minWord && strings.Trim(text, "0123456789.-") == ""
	switch {
	case text == "":
		return
	case len(text) < minWord:
		s.whole[text] = true
		return
	case len(text) < minAnywhere:
		s.add(text, Clear, ownWord)
		return
	}
	s.add(text, Clear, anywhere)
	s.addEscaped(text)
	s.addBase64(text, exact)
	if !strings.Contains(text, "\n") {
		return
	}
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case len(line) < minWord || commonLine.MatchString(line):
		case len(line) < minLine:
			s.add(line, Line, ownLine)
		default:
			s.add(line, Line, anywhere)
			s.addEscaped(line)
		}
	}
}

func (s *Set) add(text string, form Form, scope scope) {
	for from := 0; from < len(text); from += maxPattern {
		end := min(from+maxPattern, len(text))
		s.patterns = append(s.patterns, pattern{text: text[max(0, end-maxPattern):end], form: form, scope: scope, owner: len(s.names) - 1})
	}
}

func (s *Set) addEscaped(text string) {
	if !strings.ContainsFunc(text, func(c rune) bool { return !alphanumeric(c) && c != '-' && c != '_' && c != '.' }) {
		return
	}
	quoted := url.QueryEscape(text)
	percent := strings.ReplaceAll(quoted, "+", "%20")
	forms := []string{quoted, percent, strings.ReplaceAll(percent, "%2F", "/"), strings.ReplaceAll(text, "'", "''"), strings.ReplaceAll(text, "'", `'"'"'`)}
	// Python escapes ' only in a string that also holds ", which the text around the secret may.
	for _, tail := range []string{"", `'"`} {
		for _, v := range []value.Value{text + tail, value.Bytes(text + tail)} {
			if repr, err := value.Repr(v); err == nil {
				repr = strings.TrimPrefix(repr, "b")
				forms = append(forms, strings.TrimSuffix(repr[1:len(repr)-1], strings.Repeat(`\'"`, len(tail)/2)))
			}
		}
	}
	for _, ascii := range []bool{true, false} {
		if json, err := pyjson.Dump(text, pyjson.Options{ASCII: ascii}, defaultBudget()); err == nil {
			json = json[1 : len(json)-1]
			forms = append(forms, json, strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`).Replace(json), strings.ReplaceAll(json, "/", `\/`))
		}
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		if form != text {
			s.add(form, Escaped, anywhere)
		}
	}
}

func (s *Set) addBase64(text, exact string) {
	// At each of three offsets, the digits that depend on no neighbouring byte.
	for offset := range 3 {
		digits := base64.RawStdEncoding.EncodeToString([]byte("\x00\x00"[:offset] + text))
		digits = digits[(offset*8+5)/6 : (offset+len(text))*8/6]
		s.add(digits, Base64, anywhere)
		if strings.ContainsAny(digits, "+/") {
			s.add(strings.ReplaceAll(strings.ReplaceAll(digits, "+", "-"), "/", "_"), Base64, anywhere)
		}
	}
	for digits := base64.RawStdEncoding.EncodeToString([]byte(exact))[:len(exact)*8/6]; len(exact)*8/6 > base64Line && len(digits) >= minLine; {
		end := min(base64Line, len(digits))
		s.add(digits[:end], Base64, anywhere)
		digits = digits[end:]
	}
}

func defaultBudget() *budget.Budget { return budget.New(context.Background(), budget.Defaults()) }
