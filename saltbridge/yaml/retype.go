package yaml

import (
	"context"
	"errors"
	"strings"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// Retype returns the second key that Salt tries for a part of a path, which is
// the scalar that its yamlify_arg makes of it. Where there is none, that is s.
func Retype(s string) (value.Value, error) {
	trimmed := pystr.Strip(s)
	switch {
	case s == "None":
		return nil, nil
	case trimmed == "", trimmed == "---", trimmed == "...", s == "|", s == "!", s == "=", s == "<<",
		strings.Contains(s, "_") && strings.Trim(trimmed, "0123456789_") == "",
		strings.ContainsAny(s, "\t\r\n"),
		// Such text is a list, a mapping or an error.
		oneOf(s[0], "*%@`,[]{}"):
		return s, nil
	case !strings.ContainsFunc(s, func(r rune) bool { return r <= '#' || r > '~' }) && !oneOf(s[0], "'&|>?:") && s != "-" && !strings.HasSuffix(s, ":"):
		return scalar(&goyaml.Node{Value: s, Line: 1})
	}
	v, err := Load(s, budget.New(context.Background(), budget.Defaults()))
	if bad, ok := errors.AsType[*Error](err); ok {
		// Salt catches its own errors here, so this is no mistake.
		err = unsupported(bad.Line, bad.Cause)
	}
	_, isText := v.(string)
	_, isBytes := v.(value.Bytes)
	if !value.Hashable(v) || strings.Contains(s, "#") && (isText || v == nil) || isBytes && !strings.Contains(s, "#") {
		return s, err
	}
	return v, err
}
