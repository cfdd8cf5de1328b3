package syntax

import (
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' }

const decimal = "0123456789"

// skipDigits returns the end of the digits at pos, each of which may follow one underscore.
func skipDigits(s string, pos int, digits string) int {
	for {
		next := pos
		if strings.HasPrefix(s[next:], "_") {
			next++
		}
		if next == len(s) || strings.IndexByte(digits, s[next]) < 0 {
			return pos
		}
		pos = next + 1
	}
}

// scanNumber measures the number that s starts with. After a dot, as in x.0.1, it is whole.
func scanNumber(s string, afterDot bool) (kind, int) {
	whole := skipDigits(s, 0, decimal)
	end := whole
	if end+1 < len(s) && s[end] == '.' && isDigit(s[end+1]) {
		end = skipDigits(s, end+1, decimal)
	}
	if end+1 < len(s) && s[end]|0x20 == 'e' {
		first := end + 1
		if s[first] == '+' || s[first] == '-' {
			first++
		}
		if first < len(s) && isDigit(s[first]) {
			end = skipDigits(s, first, decimal)
		}
	}
	switch {
	case end > whole && !afterDot:
		return float, end
	case s[0] != '0':
		return integer, whole
	}
	if len(s) > 2 {
		if i := strings.IndexByte("bBoOxX", s[1]); i >= 0 {
			if end := skipDigits(s, 2, [...]string{"01", "01234567", decimal + "abcdefABCDEF"}[i/2]); end > 2 {
				return integer, end
			}
		}
	}
	return integer, skipDigits(s, 0, "0")
}

func number(t token) value.Value {
	digits := strings.ReplaceAll(t.text, "_", "")
	if t.kind == float {
		f, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			Refuse(t.line, "a float is out of range")
		}
		return f
	}
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return int(n)
	}
	// Jinja writes the number out in decimal, which Python limits.
	if len(digits) > value.MaxDigits/2 {
		Refuse(t.line, "an integer is too long")
	}
	n, _ := new(big.Int).SetString(digits, 0)
	return value.Int(n)
}

// unescape is Python's unicode-escape codec.
func unescape(s string, line int) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, `\`)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		c := rest[0]
		s = rest[1:]
		simple, hex := strings.IndexByte(`\'"abfnrtv`, c), strings.IndexByte("xuU", c)
		switch {
		case c == '\n':
		case simple >= 0:
			out.WriteByte("\\'\"\a\b\f\n\r\t\v"[simple])
		case hex >= 0:
			size := 2 << hex
			code, err := strconv.ParseUint(s[:min(size, len(s))], 16, 31)
			if err != nil || len(s) < size || !utf8.ValidRune(rune(code)) {
				Fail(line, "a string has a bad escape")
			}
			out.WriteRune(rune(code))
			s = s[size:]
		case c >= '0' && c <= '7':
			var code rune
			for size := 0; size < 3 && rest != "" && rest[0] >= '0' && rest[0] <= '7'; size++ {
				code, rest = code*8+rune(rest[0]-'0'), rest[1:]
			}
			out.WriteRune(code)
			s = rest
		case c == 'N' || c >= utf8.RuneSelf:
			Refuse(line, "a string has an escape that is left to Salt")
		default:
			out.WriteByte('\\')
			out.WriteByte(c)
		}
	}
}
