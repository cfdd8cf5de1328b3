package yaml

import (
	"encoding/base64"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/value"
)

const unknownTag = "a tag is unknown, or does not fit its value"

// YAML 1.1's forms, as PyYAML knows them.
var (
	intForm   = regexp.MustCompile(`^[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)
	floatForm = regexp.MustCompile(`^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?` +
		`|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	timeForm = regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

// resolve returns the tag of a plain scalar. Dates are "!!str", as Salt leaves them.
func resolve(s string) string {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return "!!null"
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON",
		"no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "!!bool"
	case "<<", "=":
		return "!!special"
	}
	if c := s[0]; c > '9' || c < '+' {
		return "!!str"
	}
	switch dots := strings.Count(s, "."); {
	case dots == 0 && (s[0] != '0' && digitsOnly(s) || intForm.MatchString(s)):
		return "!!int"
	case dots == 1 && (isDecimal(s) || floatForm.MatchString(s)):
		return "!!float"
	}
	return "!!str"
}

// isDecimal recognises the usual float faster than floatForm does.
func isDecimal(s string) bool {
	whole, fraction, _ := strings.Cut(s, ".")
	return whole != "" && digitsOnly(whole) && digitsOnly(fraction)
}

func digitsOnly(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

func scalar(n *goyaml.Node) (value.Value, error) {
	s, tag := n.Value, n.Tag
	if n.Style == 0 {
		tag = resolve(s)
	} else if n.Style&goyaml.TaggedStyle != 0 && !fits(tag, s) {
		return nil, unsupported(n.Line, unknownTag)
	}
	return construct(s, tag, n.Line)
}

// construct makes the value of a scalar with this tag.
func construct(s, tag string, line int) (value.Value, error) {
	switch tag {
	case "!!str", "!!timestamp", "!!python/unicode":
		return s, nil
	case "!!null":
		return nil, nil
	case "!!bool":
		return s[0]|0x20 == 'y' || s[0]|0x20 == 't' || strings.EqualFold(s, "on"), nil
	case "!!int":
		if v, ok := integer(s); ok {
			return v, nil
		}
		return nil, unsupported(line, "a number has no digits, or too many")
	case "!!float":
		if f, ok := float(s); ok {
			return f, nil
		}
		return nil, unsupported(line, "a number has too many places")
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(s, " ", ""))
		if err != nil {
			return nil, unsupported(line, "a binary value is not padded base64")
		}
		return value.Bytes(data), nil
	case "!!special":
		return nil, invalid(line, "a lone = or << must be quoted")
	}
	return nil, unsupported(line, unknownTag)
}

// fits reports whether s is in a form that we can read under an explicit tag.
func fits(tag, s string) bool {
	switch tag {
	case "!!bool", "!!int":
		return resolve(s) == tag
	case "!!float":
		return resolve(s) == tag || s != "" && digitsOnly(strings.TrimPrefix(s, "-")) && s != "-"
	}
	return true
}

func cutSign(s string) (string, bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

const (
	// Python refuses to convert more than 4,300 decimal digits, and this many in base 16 stay below that.
	longestInt = 3500
	// Up to here, powers of 60 are exact as floats.
	mostPlaces = 9
)

func integer(s string) (value.Value, bool) {
	if s[0] == '0' && !strings.HasPrefix(s, "0b") && !strings.HasPrefix(s, "0x") {
		// Salt reads 0644 as 644, though -0644 and 0_0644 stay octal.
		s = strings.TrimLeft(s, "0")
		if s == "" {
			return 0, true
		}
	}
	s, negative := cutSign(strings.ReplaceAll(s, "_", ""))
	if len(s) > longestInt || strings.Count(s, ":") >= mostPlaces {
		return nil, false
	}
	if n, err := strconv.ParseInt(s, 0, 64); err == nil && !negative {
		return int(n), true
	}
	total := new(big.Int)
	for i, place := range strings.Split(s, ":") {
		base := 10
		if i == 0 {
			base = 0
		}
		n, ok := new(big.Int).SetString(place, base)
		if !ok {
			return nil, false
		}
		total.Add(total.Mul(total, big.NewInt(60)), n)
	}
	if negative {
		total.Neg(total)
	}
	return value.Int(total), true
}

func float(s string) (float64, bool) {
	s, negative := cutSign(strings.ToLower(strings.ReplaceAll(s, "_", "")))
	total := 0.0
	switch s {
	case ".nan":
		return math.NaN(), true
	case ".inf":
		total = math.Inf(1)
	default:
		places := strings.Split(s, ":")
		if len(places) > mostPlaces {
			return 0, false
		}
		weight := 1.0
		for _, place := range slices.Backward(places) {
			// Out of range gives infinity, as in Python.
			f, _ := strconv.ParseFloat(place, 64)
			total += float64(f * weight)
			weight *= 60
		}
	}
	if negative {
		total = -total
	}
	return total, true
}
