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

// A Form is the way in which a secret was written. The numbers are stored in fingerprints.
type Form byte

// The forms.
const (
	Clear Form = iota
	Line
	Escaped
	Base64
)

func (f Form) String() string { return [...]string{"clear", "line", "escaped", "base64"}[f%4] }

// A scope is the surroundings in which a pattern counts, as a set of bits that are stored in fingerprints.
type scope byte

const (
	anywhere scope = 1 << iota
	ownWord
	ownLine
	wholeString
	// asNumber says that the text could also be a number in msgpack.
	asNumber
)

func (s scope) holds(before, after []byte) bool {
	return s&anywhere != 0 || s&ownWord != 0 && isWord(before, after) || s&ownLine != 0 && isLine(before, after)
}

func isWord(before, after []byte) bool {
	return (len(before) == 0 || !alphanumeric(rune(before[len(before)-1]))) && (len(after) == 0 || !alphanumeric(rune(after[0])))
}

func isLine(before, after []byte) bool {
	before = bytes.TrimRight(before[max(0, len(before)-maxIndent):], " \t+-")
	after = bytes.TrimLeft(after[:min(len(after), maxIndent)], " \t\r")
	return (len(before) == 0 || before[len(before)-1] == '\n') && (len(after) == 0 || after[0] == '\n')
}

func alphanumeric(c rune) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func (f *Fingerprint) addValue(v value.Value) {
	value.MapLeaves(v, func(leaf value.Value) value.Value {
		switch leaf := leaf.(type) {
		case value.Secret:
			f.addValue(leaf.Reveal())
		case string:
			f.addText(leaf)
		case value.Bytes:
			f.addText(string(leaf))
		case int, *big.Int, float64:
			f.addText(pyjson.Line(leaf))
		}
		return nil
	})
}

// Lines that every key or certificate has, and lines of punctuation alone.
var commonLine = regexp.MustCompile(`^(-----(BEGIN|END) [A-Z0-9 ]+-----|[[:punct:][:space:]]*)$`)

func (f *Fingerprint) addText(exact string) {
	text := strings.TrimSpace(exact)
	var number scope
	if strings.Trim(text, "0123456789.-") == "" {
		number = asNumber
	}
	switch {
	case text == "":
		return
	case len(text) < minWord:
		f.addPieces(text, Clear, wholeString)
		return
	case len(text) < minAnywhere:
		f.addPieces(text, Clear, ownWord|number)
		return
	}
	f.addPieces(text, Clear, anywhere|number)
	f.addEscaped(text)
	f.addBase64(text, exact)
	if !strings.Contains(text, "\n") {
		return
	}
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case len(line) < minWord || commonLine.MatchString(line):
		case len(line) < minLine:
			f.addPieces(line, Line, ownLine)
		default:
			f.addPieces(line, Line, anywhere)
			f.addEscaped(line)
		}
	}
}

func (f *Fingerprint) addPieces(text string, form Form, scope scope) {
	for from := 0; from < len(text); from += maxPattern {
		end := min(from+maxPattern, len(text))
		f.add([]byte(text[max(0, end-maxPattern):end]), form, scope)
	}
}

func (f *Fingerprint) addEscaped(text string) {
	if !strings.ContainsFunc(text, func(c rune) bool { return !alphanumeric(c) && c != '-' && c != '_' && c != '.' }) {
		return
	}
	quoted := url.QueryEscape(text)
	percent := strings.ReplaceAll(quoted, "+", "%20")
	forms := []string{quoted, percent, strings.ReplaceAll(percent, "%2F", "/"), strings.ReplaceAll(text, "'", "''"), strings.ReplaceAll(text, "'", `'"'"'`)}
	// A key is lines of plain ASCII, and needs none of the slow encoders.
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' && c != '\n' || c > '~' || strings.ContainsRune(`\'"<>&`, c) }) {
		forms = append(forms, quotedForms(text)...)
	} else {
		oneLine := strings.ReplaceAll(text, "\n", `\n`)
		forms = append(forms, oneLine, strings.ReplaceAll(oneLine, "/", `\/`))
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		if form != text {
			f.addPieces(form, Escaped, anywhere)
		}
	}
}

var htmlSafe = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`)

// quotedForms lists text as it stands between the quotes of Python and of JSON.
func quotedForms(text string) (forms []string) {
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
			forms = append(forms, json, htmlSafe.Replace(json), strings.ReplaceAll(json, "/", `\/`))
		}
	}
	return forms
}

func (f *Fingerprint) addBase64(text, exact string) {
	// At each of three offsets, the digits that depend on no neighbouring byte.
	for offset := range 3 {
		digits := base64.RawStdEncoding.EncodeToString([]byte("\x00\x00"[:offset] + text))
		digits = digits[(offset*8+5)/6 : (offset+len(text))*8/6]
		f.addPieces(digits, Base64, anywhere)
		if strings.ContainsAny(digits, "+/") {
			f.addPieces(strings.ReplaceAll(strings.ReplaceAll(digits, "+", "-"), "/", "_"), Base64, anywhere)
		}
	}
	for digits := base64.RawStdEncoding.EncodeToString([]byte(exact))[:len(exact)*8/6]; len(exact)*8/6 > base64Line && len(digits) >= minLine; {
		end := min(base64Line, len(digits))
		f.addPieces(digits[:end], Base64, anywhere)
		digits = digits[end:]
	}
}

func defaultBudget() *budget.Budget { return budget.New(context.Background(), budget.Defaults()) }
