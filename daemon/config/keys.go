package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"pillard/saltbridge/errs"
)

// checkKeys names the first key under node that is unknown, blank or of the wrong kind for t.
// The decoder would give a blank key its default, and names Go's types in its errors.
func checkKeys(node *yaml.Node, t reflect.Type, name string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	// A section may be empty, as when all its lines are commented out.
	section := t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t == reflect.TypeFor[Roots]()
	switch null := node.ShortTag() == "!!null"; {
	case null && node.Value == "" && !section:
		return fmt.Errorf("line %d: %s has no value: give it one, or remove the line", node.Line, name)
	case null, reflect.PointerTo(t).Implements(reflect.TypeFor[yaml.Unmarshaler]()):
		return nil
	case section && node.Kind != yaml.MappingNode, !section && node.Decode(reflect.New(t).Interface()) != nil:
		return fmt.Errorf("line %d: %s must be %s", node.Line, cmp.Or(name, "the config"), kindOf(t))
	case !section:
		return nil
	}
	if name != "" {
		name += "."
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.ShortTag() == "!!merge" {
			continue // The decoder checks what it brings in.
		}
		inner, err := typeUnder(t, key)
		if err == nil {
			err = checkKeys(value, inner, name+key.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// typeUnder returns the type of a key of the section t.
func typeUnder(t reflect.Type, key *yaml.Node) (reflect.Type, error) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	known := map[string]reflect.Type{}
	for field := range t.Fields() {
		known[field.Tag.Get("yaml")] = field.Type
	}
	delete(known, "-")
	if inner, ok := known[key.Value]; ok {
		return inner, nil
	}
	if near := errs.Nearest(key.Value, slices.Values(slices.Sorted(maps.Keys(known)))); near != "" {
		return nil, fmt.Errorf("line %d: unknown key %q; did you mean %s?", key.Line, key.Value, near)
	}
	return nil, fmt.Errorf("line %d: unknown key %q", key.Line, key.Value)
}

func kindOf(t reflect.Type) string {
	if t == reflect.TypeFor[time.Duration]() {
		return "a time with its unit, such as 30s, 5m or 24h"
	}
	return map[reflect.Kind]string{
		reflect.Struct: "lines of key: value", reflect.Map: "lines of key: value",
		reflect.Slice: "a list, such as [a, b]", reflect.String: "one piece of text",
		reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Uint16: "a port's number",
	}[t.Kind()]
}
