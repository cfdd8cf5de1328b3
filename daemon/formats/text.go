package formats

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// applyBOM drops a byte order mark, and converts the encoding that it names to UTF-8.
func applyBOM(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return text, err
}

// Decode reads data that must be text: UTF-8, or UTF-16 with a byte order mark. Line ends become \n.
func Decode(data []byte) (string, error) {
	decoded, err := applyBOM(data)
	if err != nil {
		return "", &Error{1, "the text is cut short"}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	number := 0
	for line := range strings.Lines(text) {
		if number++; !IsText([]byte(line)) {
			return "", &Error{number, "the text is not UTF-8: save it as UTF-8"}
		}
	}
	return text, nil
}

// IsText reports whether data is UTF-8 without NUL bytes.
func IsText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// Text reads data that may be text or binary. Text that begins with a byte order mark, as Notepad
// and PowerShell save it, is returned as plain UTF-8. Anything else is returned as it is.
func Text(data []byte) []byte {
	text, err := applyBOM(data)
	if err != nil || bytes.Equal(text, data) {
		return data
	}
	if len(text) == 0 || bytes.HasSuffix(data, text) && IsText(text) {
		return text
	}
	// Random bytes that begin like UTF-16 decode to unassigned characters, or to no ASCII at all.
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) && !unicode.IsSpace(r) }
	if bytes.ContainsFunc(text, unprintable) || !bytes.ContainsFunc(text, func(r rune) bool { return r < utf8.RuneSelf }) {
		return data
	}
	return text
}

// TrimSecret is Text, and also drops the line break that echo or an editor put after
// a single line. Several lines, as in a PEM file, keep their last line break.
func TrimSecret(data []byte) []byte {
	data = Text(data)
	line, rest, found := bytes.Cut(data, []byte("\n"))
	if !found || len(rest) > 0 || !IsText(line) {
		return data
	}
	return bytes.TrimSuffix(line, []byte("\r"))
}
