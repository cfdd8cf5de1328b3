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
	"pillard/saltbridge/sls"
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
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			failure = deepest(failure)
			return nil, badSchema(failure.InstanceLocation, "%s", (&converter{}).rule(failure))
		}
	}
	if err != nil {
		return nil, badSchema(nil, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Schema{compiled}, nil
}

// deepest returns the failure that points furthest into the document, which is the most exact.
func deepest(e *jsonschema.ValidationError) *jsonschema.ValidationError {
	found := e
	for _, inner := range e.Causes {
		if inner = deepest(inner); found == e || len(inner.InstanceLocation) > len(found.InstanceLocation) {
			found = inner
		}
	}
	return found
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
	return errs.Errorf(errs.Invalid, "%s breaks the schema of %s: %s", strings.Join(where, model.Separator), name, c.rule(failure)).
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
func (c *converter) rule(e *jsonschema.ValidationError) string {
	number := func(n *big.Rat) float64 { f, _ := n.Float64(); return f }
	switch k := e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return c.choices(e)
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
	case *kind.MaxLength:
		return fmt.Sprintf("it must have at most %d characters", k.Want)
	case *kind.ExclusiveMinimum:
		return fmt.Sprintf("it must be more than %v", number(k.Want))
	case *kind.ExclusiveMaximum:
		return fmt.Sprintf("it must be less than %v", number(k.Want))
	case *kind.MultipleOf:
		return fmt.Sprintf("it must be a multiple of %v", number(k.Want))
	case *kind.Const:
		return fmt.Sprintf("it must be %v", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("it must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("it must have at most %d items", k.Want)
	case *kind.UniqueItems:
		return "it must not have an item twice"
	case *kind.AdditionalProperties:
		if c.secretKeys {
			return "it has a key that the schema does not allow"
		}
		return "it must not have " + strings.Join(slices.Sorted(slices.Values(k.Properties)), " or ")
	case *kind.InvalidJsonValue:
		return "JSON has no such value, as it has no infinity or NaN"
	case *kind.FalseSchema, *kind.Not:
		return "it is not allowed"
	}
	return "it fails the rule " + strings.Join(e.ErrorKind.KeywordPath(), " ")
}

// choices says what each choice of an anyOf or oneOf wants.
func (c *converter) choices(e *jsonschema.ValidationError) string {
	var wants []string
	for _, choice := range e.Causes {
		if failure := cause(choice, false); failure != nil {
			want := c.rule(failure)
			if inner := failure.InstanceLocation[len(e.InstanceLocation):]; len(inner) > 0 && !c.secretKeys {
				want = "at " + strings.Join(inner, model.Separator) + " " + want
			}
			wants = append(wants, want)
		}
	}
	if len(wants) == 0 {
		return "it must fit only one of the choices under oneOf, and fits more"
	}
	return "either " + strings.Join(wants, "; or ")
}

// converter turns a value into the library's form.
type converter struct{ unknown, secretKeys bool }

func (c *converter) convert(v value.Value) any {
	switch v := v.(type) {
	case value.Secret:
		d, _ := asDict(v)
		c.unknown, c.secretKeys = c.unknown || model.Unknown(v) || sls.Encrypted(v), c.secretKeys || d != nil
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
