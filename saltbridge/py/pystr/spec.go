package pystr

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"pillard/saltbridge/value"
)

// A Spec says how % or format lays out one value. Zero bytes are absent options.
type Spec struct {
	Fill            string
	Align, Sign     byte
	Alternate, Zero bool
	Width           int
	Grouping        byte
	Precision       int // negative if absent
	Type            byte
	MinDigits       int // the precision of %d
}

// ErrSpec is for a format that Python rejects, or that is left to it.
var ErrSpec = errors.New("the format is wrong for the value, or left to Salt")

var specSyntax = regexp.MustCompile(`(?s)^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d{0,9})([,_])?(?:\.(\d{1,3}))?([bdeEfFgGosxX%])?$`)

// ParseSpec reads what follows the colon in a field of str.format.
func ParseSpec(text string) (Spec, error) {
	m := specSyntax.FindStringSubmatch(text)
	if m == nil {
		return Spec{}, ErrSpec
	}
	first := func(s string) byte { return (s + "\x00")[0] }
	s := Spec{Fill: m[1], Align: first(m[2]), Sign: first(m[3]), Alternate: m[4] != "", Zero: m[5] != "", Grouping: first(m[7]), Precision: -1, Type: first(m[9])}
	s.Width, _ = strconv.Atoi(m[6])
	if m[8] != "" {
		s.Precision, _ = strconv.Atoi(m[8])
	}
	return s, nil
}

// Text lays out a string.
func (s Spec) Text(text string) (string, error) {
	if s.Type != 0 && s.Type != 's' || s.Sign != 0 || s.Alternate || s.Grouping != 0 || s.Align == '=' {
		return "", ErrSpec
	}
	if s.Precision >= 0 {
		text = text[:Offset(text, s.Precision)]
	}
	return s.pad("", text, '<'), nil
}

func (s Spec) pad(prefix, text string, align byte) string {
	missing := s.Width - len(prefix) - Len(text)
	if missing <= 0 {
		return prefix + text
	}
	fill := cmp.Or(s.Fill, " ")
	if s.Zero && s.Fill == "" {
		fill = "0"
	}
	switch cmp.Or(s.Align, align) {
	case '<':
		return prefix + text + strings.Repeat(fill, missing)
	case '^':
		return strings.Repeat(fill, missing/2) + prefix + text + strings.Repeat(fill, missing-missing/2)
	case '=':
		return prefix + strings.Repeat(fill, missing) + text
	}
	return strings.Repeat(fill, missing) + prefix + text
}

// number lays out digits, which are grouped, and the rest of a number.
func (s Spec) number(negative bool, prefix, digits, rest string, group int) (string, error) {
	if negative {
		prefix = "-" + prefix
	} else if s.Sign == '+' || s.Sign == ' ' {
		prefix = string(s.Sign) + prefix
	}
	if s.Grouping != 0 {
		if s.Zero || s.Fill == "0" {
			return "", ErrSpec // the padding would be grouped too
		}
		var out []byte
		for i := range len(digits) {
			if i > 0 && (len(digits)-i)%group == 0 {
				out = append(out, s.Grouping)
			}
			out = append(out, digits[i])
		}
		digits = string(out)
	}
	if s.Zero {
		return s.pad(prefix, digits+rest, '='), nil
	}
	return s.pad(prefix, digits+rest, '>'), nil
}

// Int lays out an integer.
func (s Spec) Int(n *big.Int) (string, error) {
	base, prefix, group := 10, "", 3
	switch s.Type {
	case 0, 'd':
	case 'b', 'o', 'x', 'X':
		base, group = [...]int{2, 8, 16, 16}[strings.IndexByte("boxX", s.Type)], 4
		if s.Alternate {
			prefix = "0" + string(s.Type)
		}
	default:
		f, _ := new(big.Float).SetInt(n).Float64()
		return s.Float(f)
	}
	if s.Precision >= 0 || s.Grouping == ',' && base != 10 || n.BitLen() > value.MaxDigits {
		return "", ErrSpec
	}
	digits := strings.TrimPrefix(n.Text(base), "-")
	if s.Type == 'X' {
		digits = strings.ToUpper(digits)
	}
	return s.number(n.Sign() < 0, prefix, strings.Repeat("0", max(s.MinDigits-len(digits), 0))+digits, "", group)
}

// Float lays out a finite float.
func (s Spec) Float(f float64) (string, error) {
	size, precision := math.Abs(f), s.Precision
	if s.Type == '%' {
		size *= 100
	}
	if s.Alternate || math.IsInf(size, 0) || math.IsNaN(f) {
		return "", ErrSpec
	}
	if precision < 0 {
		precision = 6
	}
	var text string
	switch s.Type {
	case 'f', 'F':
		text = strconv.FormatFloat(size, 'f', precision, 64)
	case '%':
		text = strconv.FormatFloat(size, 'f', precision, 64) + "%"
	case 'e', 'E':
		text = strconv.FormatFloat(size, s.Type, precision, 64)
	case 'g':
		text = general(size, precision, false)
	case 'G':
		text = strings.ToUpper(general(size, precision, false))
	case 0:
		text = value.FloatText(size)
		if s.Precision >= 0 {
			text = general(size, precision, true)
		}
	default:
		return "", ErrSpec
	}
	rest := strings.TrimLeft(text, "0123456789")
	return s.number(math.Signbit(f), "", text[:len(text)-len(rest)], rest, 3)
}

// general is the type g. With point, it is a precision without a type, which keeps a digit after the point.
func general(f float64, precision int, point bool) string {
	precision = max(precision, 1)
	trim := func(s string) string {
		if strings.Contains(s, ".") {
			return strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
		}
		return s
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', precision-1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if power < -4 || power >= precision || point && power == precision-1 {
		return trim(mantissa) + "e" + exponent
	}
	text := trim(strconv.FormatFloat(f, 'f', precision-1-power, 64))
	if point && !strings.Contains(text, ".") {
		return text + ".0"
	}
	return text
}
