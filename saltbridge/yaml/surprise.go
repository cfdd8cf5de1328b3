package yaml

import (
	"regexp"
	"strings"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// A Surprise is an unquoted scalar that YAML reads as something other than what it says, such as 0755, no, 1.10 or 22:22.
type Surprise struct {
	Line int
	Text string
	// Value is what Salt makes of Text.
	Value value.Value
	// Key is the innermost key above it. IsKey says that the scalar is itself a key, and InList that it is an item.
	Key           string
	IsKey, InList bool
}

// This spares most texts the parsing.
var maySurprise = regexp.MustCompile(`(?i)\b(0[0-9]|yes|no|on|off)|[0-9]:[0-9]|\.[0-9]*0\b`)

// Surprises lists those of a text, or none if it is not YAML.
func Surprises(text string, b *budget.Budget) (found []Surprise) {
	if !maySurprise.MatchString(text) {
		return nil
	}
	root, err := parse(text, b)
	if err != nil || root == nil {
		return nil
	}
	var visit func(n *goyaml.Node, s Surprise)
	visit = func(n *goyaml.Node, s Surprise) {
		if v, err := scalar(n); n.Kind == goyaml.ScalarNode && n.Style == 0 && err == nil && surprises(n.Value, v) {
			s.Line, s.Text, s.Value = n.Line, n.Value, v
			found = append(found, s)
		}
		inner := Surprise{Key: s.Key, InList: n.Kind == goyaml.SequenceNode}
		for i, child := range n.Content {
			if inner.IsKey = n.Kind == goyaml.MappingNode && i%2 == 0; inner.IsKey {
				inner.Key = child.Value
			}
			visit(child, inner)
		}
	}
	visit(root, Surprise{})
	return found
}

func surprises(text string, v value.Value) bool {
	digits, _ := cutSign(text)
	switch v.(type) {
	case bool:
		return !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false")
	case int:
		return strings.Contains(text, ":") || len(digits) > 1 && digits[0] == '0' && digitsOnly(digits)
	case float64:
		_, fraction, _ := strings.Cut(text, ".")
		return strings.Contains(text, ":") || len(fraction) > 1 && digitsOnly(fraction) && strings.HasSuffix(fraction, "0")
	}
	return false
}
