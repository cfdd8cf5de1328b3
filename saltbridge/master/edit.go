package master

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Setting is a top-level key of a YAML file. Its value is anything that YAML can encode, or nil to remove the key.
type Setting struct {
	Key   string
	Value any
}

// EditFile plans to change settings in a YAML file. The rest of the file stays as it is written.
func EditFile(path string, settings ...Setting) (*Plan, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		if text, err = withSetting(path, text, s.Key, node(s.Value)); err != nil {
			return nil, err
		}
	}
	plan := &Plan{}
	return plan, plan.add(Change{Path: path, New: text, like: path})
}

// set changes one key in a file, which need not exist yet. A nil value removes the key.
func (o overlay) set(path, key string, value *yaml.Node) error {
	text, edited := o[path]
	var err error
	if !edited {
		if text, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	text, err = withSetting(path, text, key, value)
	o[path] = append([]byte{}, text...) // An empty file is not an absent one.
	return err
}

// node returns v as YAML, and nil for nil.
func node(v any) *yaml.Node {
	if n, ok := v.(*yaml.Node); ok || v == nil {
		return n
	}
	var n yaml.Node
	if err := n.Encode(v); err != nil {
		panic(err) // Only plain data comes here.
	}
	return &n
}

func encode(n *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return text.Bytes(), err
}

// withSetting sets one key in a file's text, or removes it if value is nil. It refuses an edit that would alter another key.
func withSetting(path string, text []byte, key string, value *yaml.Node) ([]byte, error) {
	want, err := overlay{path: text}.file(path)
	if err != nil {
		return nil, err
	}
	if want[key] = (setting{node: value}); value == nil {
		delete(want, key)
	}
	edited, err := replaceLines(path, text, key, value)
	if err != nil {
		return nil, err
	}
	got, err := overlay{path: edited}.file(path)
	if err != nil || !maps.EqualFunc(got, want, func(a, b setting) bool { return equal(a.node, b.node) }) {
		return nil, fmt.Errorf("%s is laid out in a way that can't be edited safely: write it as plain YAML, with %s on a line of its own", path, key)
	}
	return edited, nil
}

func replaceLines(path string, text []byte, key string, value *yaml.Node) ([]byte, error) {
	root, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	at := indexOf(root, key)
	if root.Style&yaml.FlowStyle != 0 { // JSON has no line for each key
		if at >= 0 {
			root.Content = slices.Delete(root.Content, at, at+2)
		}
		if value != nil {
			root.Content = append(root.Content, node(key), value)
		}
		return encode(standalone(root))
	}
	var block []byte
	if value != nil {
		if block, err = encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{node(key), value}}); err != nil {
			return nil, err
		}
	}
	if bytes.Contains(text, []byte("\r\n")) {
		block = bytes.ReplaceAll(block, []byte("\n"), []byte("\r\n"))
	}
	lines := strings.SplitAfter(string(text), "\n")
	if at < 0 {
		if lines[len(lines)-1] != "" {
			lines = append(lines, "\n")
		}
		return append([]byte(strings.Join(lines, "")), block...), nil
	}
	from, to := root.Content[at].Line-1, len(lines)
	if at+2 < len(root.Content) {
		to = root.Content[at+2].Line - 1
	}
	if from >= to || to > len(lines) { // YAML counts a lone CR as a line's end too
		return text, nil
	}
	// The comments that follow a setting are about the next one.
	for ; to > from; to-- {
		if line := strings.TrimSpace(lines[to-1]); line != "" && line[0] != '#' {
			break
		}
	}
	return []byte(strings.Join(slices.Replace(lines, from, to, string(block)), "")), nil
}
