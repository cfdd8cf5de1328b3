package resolve

import (
	"strings"
	"testing"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func TestMistakesInASchemaAreNamed(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type": "integr"}`:                        `"integr" is not a type|did you mean integer?`,
		`{"typ": "integer"}`:                        `"typ" is not a keyword of JSON Schema|did you mean type?`,
		`{"anyOf": [{}, {"maximun": 1}]}`:           `under anyOf:1, "maximun" is not a keyword of JSON Schema|did you mean maximum?`,
		`{"properties": {"ip": {"format": "ip4"}}}`: `under properties:ip, "ip4" is not a format|did you mean ipv4?`,
		`{"anyOf": {"type": "string"}}`:             `under anyOf, its type must be array, not object|`,
		`{"minimum": "1"}`:                          `under minimum, its type must be number, not string|`,
		`{"type": ["string", "nul"]}`:               `under type:1, it must be one of [array boolean integer null number object string]|`,
		`{"pattern": "("}`:                          `under pattern, its format must be regex|`,
		`"integer"`:                                 `its type must be boolean or object, not string|`,
	} {
		err := CheckSchema(schema)
		if err == nil {
			t.Errorf("%s passes", schema)
		} else if got := strings.TrimPrefix(err.Error(), "the schema can't be used: ") + "|" + errs.From(err).Hint; got != want {
			t.Errorf("%s gives %s; want %s", schema, got, want)
		}
	}
	if err := CheckSchema(`{"properties": {"typ": {"const": {"typ": 1}}}, "x-owner": "shop", "dependencies": {"a": ["b"]}}`); err != nil {
		t.Error(err)
	}
	// One that is already stored must go on working.
	if _, err := CompileSchema(`{"typ": "integer"}`); err != nil {
		t.Error(err)
	}
}

func TestABrokenRuleIsSpeltOut(t *testing.T) {
	for _, c := range []struct {
		schema string
		v      value.Value
		want   string
	}{
		{`{"anyOf": [{"type": "integer"}, {"pattern": "^a"}]}`, "hidden", "either its type must be integer, not string; or it must match ^a"},
		{`{"oneOf": [{}, {}]}`, 1, "it must fit only one of the choices under oneOf, and fits more"},
		{`{"maxLength": 3}`, "hidden", "it must have at most 3 characters"},
		{`{"uniqueItems": true}`, value.NewList("hidden", "hidden"), "it must not have an item twice"},
		{`{"additionalProperties": false}`, value.DictOf("prot", 1), "it must not have prot"},
		{`{"additionalProperties": false}`, value.Conceal(value.DictOf("hidden", 1)), "it has a key that the schema does not allow"},
	} {
		schema, err := CompileSchema(c.schema)
		if err == nil {
			err = schema.Validate("a", c.v, false)
		}
		if err == nil || err.Error() != "a breaks the schema of a: "+c.want {
			t.Errorf("%s gives %v; want %s", c.schema, err, c.want)
		}
	}
}
