package master

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The files that are pillard's. The second and third exist only where another
// file in master.d would otherwise get in before, or have the last word.
const (
	confFile  = "master.d/pillard.conf"
	earlyFile = "master.d/0-pillard.conf"
	lateFile  = "master.d/zzzz-pillard.conf"
)

const header = `# Written by "pillarctl setup", which replaces this file each time.
# Run it again after changing ext_pillar, engines, module_dirs, cache or master_job_cache elsewhere.
`

func withoutOurs(dir string) overlay {
	files := overlay{}
	for _, name := range []string{confFile, earlyFile, lateFile} {
		files[filepath.Join(dir, name)] = nil
	}
	return files
}

// arrange finds files that grant the wishes. It edits a file of the master's own only if it must.
func (c *Config) arrange(dir string, wishes []wish) (overlay, error) {
	if !slices.Contains(c.main.patterns("include"), confFile) {
		files, err := c.inMasterD(dir, wishes)
		if err != nil || files.grant(dir, wishes) == nil {
			return files, err
		}
	}
	files, err := c.includedLast(dir, wishes)
	if err != nil {
		return nil, err
	}
	return files, files.grant(dir, wishes)
}

func (o overlay) grant(dir string, wishes []wish) error {
	c, err := o.config(dir)
	if err != nil {
		return err
	}
	for _, w := range wishes {
		got := c.settings[w.key]
		if !equal(got.node, w.value) && (w.entry == nil || w.place != anywhere || !sameItems(got.node, w.value)) {
			return fmt.Errorf("%s overrides what pillard needs in %s: move that setting to %s", got.file, w.key, filepath.Join(dir, "master"))
		}
	}
	return nil
}

func sameItems(a, b *yaml.Node) bool {
	return a != nil && a.Kind == b.Kind && len(a.Content) == len(b.Content) && len(merge(a, b).Content) == len(a.Content)
}

// within gives what pillard's file must say in a stage. A list that the stage
// already has is merged with pillard's entry, and one from before it is replaced.
func (w wish) within(st stage) *yaml.Node {
	if w.mergesIn(st) {
		return w.among(nil)
	}
	return w.value
}

// mergesIn says whether a stage has a list to add to. A map or a null there replaces, or is replaced.
func (w wish) mergesIn(st stage) bool {
	s, ok := st.merged[w.key]
	return ok && w.entry != nil && s.node.Kind == yaml.SequenceNode
}

func (c *Config) inMasterD(dir string, wishes []wish) (overlay, error) {
	ours := filepath.Join(dir, confFile)
	content := map[string][]*yaml.Node{}
	for _, w := range wishes {
		var before, after bool
		for path, file := range c.defaults.files {
			if s, ok := file[w.key]; ok && !equal(s.node, w.value) {
				before, after = before || path < ours, after || path > ours
			}
		}
		names := []string{confFile}
		switch {
		case w.entry == nil && after:
			names = append(names, lateFile)
		case after && (w.place == last || !w.mergesIn(c.defaults)):
			names = []string{lateFile}
		case w.place == first && before && w.mergesIn(c.defaults):
			names = []string{earlyFile}
		}
		for _, name := range names {
			content[name] = append(content[name], node(w.key), w.within(c.defaults))
		}
	}
	return render(dir, content)
}

// includedLast names pillard's file in the main file's include, the last thing that Salt reads.
func (c *Config) includedLast(dir string, wishes []wish) (overlay, error) {
	patterns := slices.DeleteFunc(c.main.patterns("include"), func(p string) bool { return p == confFile })
	patterns = append(patterns, confFile)
	var pairs []*yaml.Node
	for _, w := range wishes {
		pairs = append(pairs, node(w.key), w.within(c.includes))
		// An entry that is merged twice keeps its first place.
		if w.place == first && w.mergesIn(c.includes) {
			patterns = slices.Insert(patterns, 0, confFile)
		}
	}
	files, err := render(dir, map[string][]*yaml.Node{confFile: pairs})
	if err != nil || slices.Equal(patterns, c.main.patterns("include")) {
		return files, err
	}
	path := filepath.Join(dir, "master")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files[path], err = withSetting(path, text, "include", node(patterns))
	return files, err
}

func render(dir string, content map[string][]*yaml.Node) (overlay, error) {
	files := withoutOurs(dir)
	for name, pairs := range content {
		text, err := encode(&yaml.Node{Kind: yaml.MappingNode, Content: pairs})
		if err != nil {
			return nil, err
		}
		files[filepath.Join(dir, name)] = append([]byte(header), text...)
	}
	return files, nil
}

func encode(n *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return text.Bytes(), err
}

// withSetting sets one key in a file's text, or for nil removes it, or refuses if that would alter another.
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
