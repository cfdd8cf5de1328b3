package resolve

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// A Schema is a compiled JSON Schema.
type Schema struct{ compiled *jsonschema.Schema }

// CompileSchema reads a JSON Schema. It may refer to no file or address.
func CompileSchema(text string) (*Schema, error) {
	const name = "urn:pillard:schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = compiler.AddResource(name, doc)
	}
	var compiled *jsonschema.Schema
	if err == nil {
		compiled, err = compiler.Compile(name)
	}
	if err != nil {
		return nil, errs.Errorf(errs.Invalid, "the schema can't be used: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Schema{compiled}, nil
}

// Validate checks the value of the key name. A partial value is one layer's,
// so what another layer could add is not missed. The error quotes no value.
func (s *Schema) Validate(name string, v value.Value, partial bool) error {
	var c converter
	doc := c.convert(v)
	if c.unknown {
		return nil
	}
	failure, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(doc))
	if !ok {
		return nil
	}
	if failure = cause(failure, partial); failure == nil {
		return nil
	}
	where := append([]string{name}, failure.InstanceLocation...)
	if c.secretKeys {
		where = where[:1]
	}
	return errs.Errorf(errs.Invalid, "%s breaks the schema of %s: %s", strings.Join(where, model.Separator), name, rule(failure.ErrorKind)).
		WithCommand("see the schema with", "pillarctl declarations")
}

// cause returns the first innermost failure that counts, or nil.
func cause(e *jsonschema.ValidationError, partial bool) *jsonschema.ValidationError {
	counts := func(inner *jsonschema.ValidationError) bool { return cause(inner, partial) != nil }
	switch k := e.ErrorKind.(type) {
	case *kind.Required, *kind.MinProperties, *kind.DependentRequired, *kind.Dependency:
		if partial {
			return nil
		}
	case *kind.AnyOf, *kind.OneOf:
		several, _ := k.(*kind.OneOf)
		if partial && several != nil && len(several.Subschemas) > 0 ||
			slices.ContainsFunc(e.Causes, func(inner *jsonschema.ValidationError) bool { return !counts(inner) }) {
			return nil
		}
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		if i := slices.IndexFunc(e.Causes, counts); i >= 0 {
			return cause(e.Causes[i], partial)
		}
		return nil
	}
	return e
}

// rule says what the schema wants. The library's own messages quote the value.
func rule(k jsonschema.ErrorKind) string {
	number := func(n *big.Rat) float64 { f, _ := n.Float64(); return f }
	switch k := k.(type) {
	case *kind.Type:
		return fmt.Sprintf("its type must be %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Required:
		return "it must have " + strings.Join(k.Missing, " and ")
	case *kind.Enum:
		return fmt.Sprintf("it must be one of %v", k.Want)
	case *kind.Pattern:
		return "it must match " + k.Want
	case *kind.Format:
		return "its format must be " + k.Want
	case *kind.Minimum:
		return fmt.Sprintf("it must be at least %v", number(k.Want))
	case *kind.Maximum:
		return fmt.Sprintf("it must be at most %v", number(k.Want))
	case *kind.MinLength:
		return fmt.Sprintf("it must have at least %d characters", k.Want)
	case *kind.InvalidJsonValue:
		return "JSON has no such value, as it has no infinity or NaN"
	case *kind.FalseSchema, *kind.Not:
		return "it is not allowed"
	}
	return "it fails the rule " + strings.Join(k.KeywordPath(), " ")
}

// converter turns a value into the library's form.
type converter struct{ unknown, secretKeys bool }

func (c *converter) convert(v value.Value) any {
	switch v := v.(type) {
	case value.Secret:
		d, _ := asDict(v)
		c.unknown, c.secretKeys = c.unknown || model.Unknown(v), c.secretKeys || d != nil
		return c.convert(v.Reveal())
	case *value.Dict:
		object := make(map[string]any, v.Len())
		for key, item := range v.All() {
			object[KeyText(key)] = c.convert(item)
		}
		return object
	case *value.List:
		return c.convert(value.Tuple(v.Items))
	case value.Tuple:
		array := make([]any, len(v))
		for i, item := range v {
			array[i] = c.convert(item)
		}
		return array
	case value.Bytes:
		return string(v)
	case *big.Int:
		return json.Number(v.String())
	}
	return v
}
