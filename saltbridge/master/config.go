// Package master reads a Salt master's configuration as Salt does, and plans
// the changes that connect it to pillard. A plan is checked before it is
// offered: read back by Salt's rules, it gives pillard's settings and keeps the
// master's own.
package master

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	defaultInclude = "master.d/*.conf"
	maxDepth       = 50
)

// A Config is the settings that a master would start with, apart from Salt's defaults.
//
// Salt reads the main file, then the files of default_include, then those of
// include. Each of these three stages replaces whole keys of the one before.
// Within a stage, lists and maps are merged and the last scalar wins.
type Config struct {
	main               settings
	defaults, includes stage
	settings           settings
}

type setting struct {
	node *yaml.Node
	file string // the last file to set it
}

type settings map[string]setting

type stage struct {
	files  map[string]settings
	merged settings
}

// An overlay replaces some of the files on disk. A nil entry is a file that is absent.
type overlay map[string][]byte

// Read reads the master's configuration from its directory, such as /etc/salt.
func Read(dir string) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return overlay(nil).config(dir)
}

// File names the last file that sets key, or is empty if none does.
func (c *Config) File(key string) string {
	return c.settings[key].file
}

// Decode stores a setting in the value that into points to, which is left alone if there is none.
func (c *Config) Decode(key string, into any) error {
	s, ok := c.settings[key]
	if !ok {
		return nil
	}
	if s.node.Decode(into) != nil {
		return fmt.Errorf("%s:%d: %s has the wrong type", s.file, s.node.Line, key)
	}
	return nil
}

// Text returns a scalar setting, or fallback if it is missing, null or empty.
func (c *Config) Text(key, fallback string) string {
	if n := c.settings[key].node; n != nil && n.Value != "" && n.ShortTag() != "!!null" {
		return n.Value
	}
	return fallback
}

// YAML returns the settings, with some changed, as one file that includes no other.
func (c *Config) YAML(changes ...Setting) ([]byte, error) {
	all := maps.Clone(c.settings)
	for _, change := range append(changes, Setting{"include", nil}, Setting{"default_include", []string{}}) {
		all[change.Key] = setting{node: node(change.Value)}
	}
	file := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if value := all[key].node; value != nil {
			file.Content = append(file.Content, node(key), value)
		}
	}
	return encode(file)
}

// list returns the items of a setting that must be a list, if it is set.
func (c *Config) list(key string) ([]*yaml.Node, error) {
	s, ok := c.settings[key]
	if !ok || s.node.ShortTag() == "!!null" {
		return nil, nil
	}
	if s.node.Kind != yaml.SequenceNode {
		return nil, fmt.Errorf("%s:%d: %s must be a list", s.file, s.node.Line, key)
	}
	return s.node.Content, nil
}

func (o overlay) config(dir string) (*Config, error) {
	path := filepath.Join(dir, "master")
	main, err := o.file(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c := &Config{main: main, settings: settings{}}
	patterns := []string{defaultInclude}
	if _, ok := main["default_include"]; ok {
		patterns = main.patterns("default_include")
	}
	if c.defaults, err = o.stage(patterns, path, 0); err != nil {
		return nil, err
	}
	if c.includes, err = o.stage(main.patterns("include"), path, 0); err != nil {
		return nil, err
	}
	for _, s := range []settings{main, c.defaults.merged, c.includes.merged} {
		maps.Copy(c.settings, s)
	}
	return c, nil
}

func (o overlay) stage(patterns []string, from string, depth int) (stage, error) {
	st := stage{files: map[string]settings{}, merged: settings{}}
	if depth > maxDepth {
		return st, fmt.Errorf("%s includes itself", from)
	}
	for _, pattern := range patterns {
		for _, path := range o.glob(resolve(pattern, from)) {
			file, err := o.file(path)
			if err != nil {
				return st, err
			}
			nested, err := o.stage(file.patterns("include"), path, depth+1)
			if err != nil {
				return st, err
			}
			maps.Copy(file, nested.merged)
			st.files[path] = file
			for key, s := range file {
				st.merged[key] = setting{merge(st.merged[key].node, s.node), s.file}
			}
		}
	}
	return st, nil
}

func resolve(pattern, from string) string {
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(pattern) {
		return filepath.Clean(pattern)
	}
	return filepath.Join(filepath.Dir(from), pattern)
}

// glob lists what Python's glob would, which leaves out hidden files.
func (o overlay) glob(pattern string) []string {
	pattern = strings.ReplaceAll(pattern, "[!", "[^")
	paths, _ := filepath.Glob(pattern) // to Python, a malformed pattern is a name that matches nothing
	for path := range o {
		if ok, _ := filepath.Match(pattern, path); ok {
			paths = append(paths, path)
		}
	}
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
	paths = slices.DeleteFunc(paths, func(path string) bool {
		data, replaced := o[path]
		return replaced && data == nil || hidden(path) && !hidden(pattern)
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (o overlay) file(path string) (settings, error) {
	data, replaced := o[path]
	if !replaced {
		var err error
		if data, err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	root, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	// Decoding resolves merge keys, and refuses duplicate keys as Salt does.
	var nodes map[string]yaml.Node
	if err := errors.Join(root.Decode(new(any)), root.Decode(&nodes)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file := settings{}
	for key, node := range nodes {
		file[key] = setting{standalone(&node), path}
	}
	return file, nil
}

// parse returns a file's top-level map, which is empty for a file of comments.
func parse(path string, data []byte) (*yaml.Node, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null" {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	if doc.Content[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s is not a map of settings", path)
	}
	return doc.Content[0], nil
}

// standalone copies n with its aliases expanded, so that it means the same in another file.
// Scalars keep their spelling, since Salt types them by other rules than Go.
func standalone(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return standalone(n.Alias)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style &^ yaml.FlowStyle, Value: n.Value, Line: n.Line}
	if n.Style&yaml.TaggedStyle != 0 {
		out.Tag = n.Tag
	}
	for _, child := range n.Content {
		out.Content = append(out.Content, standalone(child))
	}
	return out
}

func (s settings) patterns(key string) []string {
	n := s[key].node
	if n == nil || n.ShortTag() == "!!null" {
		return nil
	}
	if n.Kind == yaml.ScalarNode {
		return []string{n.Value}
	}
	var patterns []string
	for _, item := range n.Content {
		patterns = append(patterns, item.Value)
	}
	return patterns
}

func merge(old, later *yaml.Node) *yaml.Node {
	if old == nil || old.Kind != later.Kind || old.Kind == yaml.ScalarNode {
		return later
	}
	out := *old
	out.Content = slices.Clone(old.Content)
	if old.Kind == yaml.SequenceNode {
		for _, item := range later.Content {
			if !slices.ContainsFunc(old.Content, func(n *yaml.Node) bool { return equal(n, item) }) {
				out.Content = append(out.Content, item)
			}
		}
		return &out
	}
	for pair := range slices.Chunk(later.Content, 2) {
		if i := indexOf(old, pair[0].Value); i >= 0 {
			out.Content[i+1] = merge(old.Content[i+1], pair[1])
		} else {
			out.Content = append(out.Content, pair...)
		}
	}
	return &out
}

// indexOf finds a key in a map's Content, or returns -1.
func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func equal(a, b *yaml.Node) bool {
	var x, y any
	return a != nil && b != nil && a.Decode(&x) == nil && b.Decode(&y) == nil && reflect.DeepEqual(x, y)
}
