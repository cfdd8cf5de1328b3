package yaml

import (
	"math"
	"slices"

	goyaml "go.yaml.in/yaml/v3"

	"pillard/saltbridge/value"
)

const duplicateKey = "a key appears twice in one mapping"

// An inherited entry comes from a merge key.
type inherited struct {
	value.Entry
	spelling string
}

func (l *loader) dict(n *goyaml.Node, depth int, spell bool) (value.Value, []string, error) {
	d := value.NewDict(len(n.Content) / 2)
	var merged []inherited
	for pair := range slices.Chunk(n.Content, 2) {
		if isMergeKey(pair[0]) {
			more, err := l.inherit(pair[1], depth)
			if err != nil {
				return nil, nil, err
			}
			merged = append(merged, more...)
			continue
		}
		key, err := l.key(pair[0], depth)
		if err != nil {
			return nil, nil, err
		}
		v, err := l.node(pair[1], depth)
		if err != nil {
			return nil, nil, err
		}
		if err := add(d, value.Entry{Key: key, Value: v, Line: pair[0].Line}); err != nil {
			return nil, nil, err
		}
	}
	if merged == nil && !spell {
		return d, nil, nil
	}
	var spellings []string
	for pair := range slices.Chunk(n.Content, 2) {
		if key := pair[0]; key.Alias != nil {
			spellings = append(spellings, key.Alias.Value)
		} else if !isMergeKey(key) {
			spellings = append(spellings, key.Value)
		}
	}
	if merged == nil {
		return d, spellings, nil
	}
	return merge(n.Line, merged, d, spellings)
}

func add(d *value.Dict, e value.Entry) error {
	before := d.Len()
	d.Put(e)
	if d.Len() == before {
		return invalid(e.Line, duplicateKey)
	}
	return nil
}

func isPlain(n *goyaml.Node, text string) bool {
	return n.Value == text && n.Kind == goyaml.ScalarNode && n.Style == 0 && n.Anchor == ""
}

func isMergeKey(n *goyaml.Node) bool { return isPlain(n, "<<") }

// libyaml gives up on a key of about 1,024 bytes, go-yaml on one of as many characters.
const longestKey = 1000

func (l *loader) key(n *goyaml.Node, depth int) (value.Value, error) {
	if isPlain(n, "=") {
		return "=", nil
	}
	if len(n.Value) > longestKey {
		return nil, unsupported(n.Line, "a key is longer than 1,000 bytes")
	}
	key, err := l.node(n, depth)
	if err != nil {
		return nil, err
	}
	if !value.Hashable(key) {
		return nil, invalid(n.Line, "a list or mapping is used as a key (are there doubled curly braces?)")
	}
	if f, ok := key.(float64); ok && math.IsNaN(f) {
		return nil, unsupported(n.Line, "a key is not-a-number")
	}
	return key, nil
}

// inherit returns the entries that a merge key's value offers. Of a list of
// mappings, Salt takes the last one first.
func (l *loader) inherit(n *goyaml.Node, depth int) ([]inherited, error) {
	sources := []*goyaml.Node{n}
	if n.Kind == goyaml.SequenceNode && n.Anchor == "" {
		sources = n.Content
	}
	groups := make([][]inherited, len(sources))
	for i, source := range sources {
		v, spellings, err := l.spelled(source, depth, true)
		if err != nil {
			return nil, err
		}
		d, ok := v.(*value.Dict)
		if !ok {
			return nil, unsupported(source.Line, "a merge key needs a mapping or a list of mappings")
		}
		for j, e := range d.Entries() {
			groups[i] = append(groups[i], inherited{e, spellings[j]})
		}
	}
	slices.Reverse(groups)
	return slices.Concat(groups...), nil
}

// merge puts inherited entries before a mapping's own. Salt drops those whose
// key is spelled like an own key, and refuses any other key that comes twice.
func merge(line int, merged []inherited, own *value.Dict, ownSpellings []string) (value.Value, []string, error) {
	taken := make(map[string]bool, len(ownSpellings))
	for _, spelling := range ownSpellings {
		taken[spelling] = true
	}
	inheritedCount := len(merged)
	for i, e := range own.Entries() {
		merged = append(merged, inherited{e, ownSpellings[i]})
	}
	d := value.NewDict(len(merged))
	var spellings []string
	for i, e := range merged {
		// Salt respells such a key when it first builds it, which may be before or after.
		if _, isText := e.Key.(string); !isText && len(e.spelling) > 1 && e.spelling[0] == '0' {
			return nil, nil, unsupported(line, "a merged mapping has a number with a leading zero as a key")
		}
		if i < inheritedCount && taken[e.spelling] {
			continue
		}
		if add(d, e.Entry) != nil {
			return nil, nil, invalid(line, duplicateKey+", by way of a merge key")
		}
		spellings = append(spellings, e.spelling)
	}
	return d, spellings, nil
}
