package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
)

// The keywords of JSON Schema, from draft 4 to 2020-12, by what they hold.
const (
	holdsSchemas = "additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf prefixItems " +
		"propertyNames then unevaluatedItems unevaluatedProperties"
	holdsNamedSchemas = "$defs definitions dependencies dependentSchemas patternProperties properties"
	holdsValues       = "type $anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema $vocabulary " +
		"const contentEncoding contentMediaType default dependentRequired deprecated description enum examples exclusiveMaximum " +
		"exclusiveMinimum format id maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties " +
		"minimum multipleOf pattern readOnly required title uniqueItems writeOnly"
)

// The types, and the formats that the library checks.
const (
	schemaTypes   = "array boolean integer null number object string"
	schemaFormats = "date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer period regex " +
		"relative-json-pointer semver time uri uri-reference uri-template uuid"
)

// CheckSchema is CompileSchema for a new schema. It also refuses the unknown keywords and
// formats that JSON Schema ignores, since a misspelt one would check nothing.
func CheckSchema(text string) error {
	if doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text)); err == nil {
		if err := checkKeywords(doc, nil); err != nil {
			return err
		}
	}
	_, err := CompileSchema(text)
	return err
}

func checkKeywords(schema any, path []string) (err error) {
	switch schema := schema.(type) {
	case []any:
		for i := 0; i < len(schema) && err == nil; i++ {
			err = checkKeywords(schema[i], append(path, fmt.Sprint(i)))
		}
	case map[string]any:
		for _, keyword := range slices.Sorted(maps.Keys(schema)) {
			if err = checkKeyword(keyword, schema[keyword], path); err != nil {
				break
			}
		}
	}
	return err
}

func checkKeyword(keyword string, held any, path []string) error {
	isOneOf := func(word, words string) bool { return slices.Contains(strings.Fields(words), word) }
	choices := map[string]string{"type": schemaTypes, "format": schemaFormats}[keyword]
	switch word, isWord := held.(string); {
	case choices != "" && isWord && !isOneOf(word, choices):
		return badSchema(path, "%.60q is not a %s", word, keyword).
			WithHint("use one of %s", strings.ReplaceAll(choices, " ", ", ")).Suggest(word, strings.FieldsSeq(choices))
	case isOneOf(keyword, holdsSchemas):
		return checkKeywords(held, append(path, keyword))
	case isOneOf(keyword, holdsNamedSchemas):
		named, _ := held.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if err := checkKeywords(named[name], append(path, keyword, name)); err != nil {
				return err
			}
		}
	case !isOneOf(keyword, holdsValues) && !strings.HasPrefix(keyword, "x-"):
		return badSchema(path, "%.60q is not a keyword of JSON Schema", keyword).
			WithHint("a dict's keys go under properties, and a keyword of your own begins with x-").
			Suggest(keyword, strings.FieldsSeq(holdsValues+" "+holdsSchemas+" "+holdsNamedSchemas))
	}
	return nil
}

// badSchema is the error for a mistake at a path within a schema.
func badSchema(path []string, format string, args ...any) *errs.Error {
	cause := fmt.Sprintf(format, args...)
	if len(path) > 0 {
		cause = fmt.Sprintf("under %s, %s", strings.Join(path, model.Separator), cause)
	}
	return errs.Errorf(errs.Invalid, "the schema can't be used: %s", cause)
}
