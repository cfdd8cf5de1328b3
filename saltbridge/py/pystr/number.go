package pystr

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"pillard/saltbridge/value"
)

// ErrNotNumber stands for Python's ValueError. Any other error of ParseInt and
// ParseFloat means that the answer is not known.
var ErrNotNumber = errors.New("the text is not a number")

var errOddNumber = errors.New("such a number is left to Salt")

func trimNumber(s string) (string, error) {
	if len(s) > value.MaxDigits/2 || strings.ContainsFunc(s, func(c rune) bool {
		return c >= 0x1c && c <= 0x1f || c > unicode.MaxASCII && (value.IsSpace(c) || unicode.IsDigit(c) || !value.Settled(c))
	}) {
		return "", errOddNumber
	}
	return strings.TrimSpace(s), nil
}

// ParseInt is int(s, base).
func ParseInt(s string, base int) (value.Value, error) {
	if base == 10 {
		if n, err := strconv.Atoi(s); err == nil && len(s) < 20 {
			return n, nil
		}
	}
	s, err := trimNumber(s)
	switch {
	case err != nil:
		return nil, err
	case base < 0 || base == 1 || base > 36:
		return nil, ErrNotNumber
	}
	sign := ""
	if strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+") {
		sign, s = s[:1], s[1:]
	}
	if len(s) > 1 && s[0] == '0' {
		if i := strings.IndexByte("bBoOxX", s[1]); i >= 0 {
			if named := [...]int{2, 8, 16}[i/2]; base == 0 || base == named {
				base, s = named, strings.TrimPrefix(s[2:], "_")
			}
		}
	}
	if base == 0 {
		base = 10
		if strings.HasPrefix(s, "0") && strings.Trim(s, "0_") != "" {
			return nil, ErrNotNumber
		}
	}
	if strings.Trim(s, "_+-") != s || strings.Contains(s, "__") {
		return nil, ErrNotNumber
	}
	n, ok := new(big.Int).SetString(sign+strings.ReplaceAll(s, "_", ""), base)
	if !ok {
		return nil, ErrNotNumber
	}
	return value.Int(n), nil
}

var floatSyntax = regexp.MustCompile(`^[+-]?(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d(_?\d)*)([eE][+-]?\d(_?\d)*)?$`)

// ParseFloat is float(s), for finite results.
func ParseFloat(s string) (float64, error) {
	s, err := trimNumber(s)
	if err != nil {
		return 0, err
	}
	if !floatSyntax.MatchString(s) {
		switch strings.ToLower(strings.TrimLeft(s, "+-")) {
		case "inf", "infinity", "nan":
			return 0, errOddNumber
		}
		return 0, ErrNotNumber
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	if err != nil {
		return 0, errOddNumber
	}
	return f, nil
}
