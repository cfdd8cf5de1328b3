package master

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The files that are pillard's. The second and third exist only where a setting
// must come before, or after, one in another file.
const (
	confFile  = "master.d/pillard.conf"
	earlyFile = "master.d/0-pillard.conf"
	lateFile  = "master.d/zzzz-pillard.conf"
)

const header = `# Written by "pillarctl setup", which replaces this file each time.
# Run it again after changing one of these settings in another file.
`

// withoutOurs returns an overlay in which pillard's files are absent.
func withoutOurs(dir string) overlay {
	files := overlay{}
	for _, name := range []string{confFile, earlyFile, lateFile} {
		files[filepath.Join(dir, name)] = nil
	}
	return files
}

// ownFiles returns an overlay that leaves only the master's own config: pillard's files are absent,
// and the main file does not include them.
func (c *Config) ownFiles(dir string) (overlay, error) {
	files, patterns := withoutOurs(dir), c.main.patterns("include")
	own := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return p == confFile || p == earlyFile })
	if len(own) == len(patterns) {
		return files, nil
	}
	var rest *yaml.Node
	if len(own) > 0 {
		rest = node(own)
	}
	return files, files.set(filepath.Join(dir, "master"), "include", rest)
}

// arrange adds files that meet the requirements to own, from which c was read. It edits the main file only if it must.
func (c *Config) arrange(dir string, own overlay, required []requirement) (files overlay, after *Config, err error) {
	for _, place := range []func(string, overlay, []requirement) error{c.inMasterD, c.inInclude} {
		files = maps.Clone(own)
		if err := place(dir, files, required); err != nil {
			return nil, nil, err
		}
		if after, err = files.config(dir); err != nil {
			return nil, nil, err
		}
		if err = after.meets(dir, required); err == nil {
			break
		}
	}
	return files, after, err
}

func (c *Config) meets(dir string, required []requirement) error {
	for _, r := range required {
		got := c.settings[r.key]
		if !equal(got.node, r.value) && (r.entry == nil || r.place != anywhere || !sameItems(got.node, r.value)) {
			return fmt.Errorf("%s overrides what pillard needs in %s: move that setting to %s", got.file, r.key, filepath.Join(dir, "master"))
		}
	}
	return nil
}

func sameItems(a, b *yaml.Node) bool {
	return a != nil && a.Kind == b.Kind && len(a.Content) == len(b.Content) && len(merge(a, b).Content) == len(a.Content)
}

// within returns what pillard's file must say in a stage. Where Salt merges it with the master's
// own list, that is only pillard's entry. Otherwise it replaces the list, and so must copy it.
func (r requirement) within(st stage) *yaml.Node {
	if r.mergesIn(st) {
		return listOf(r.entry)
	}
	return r.value
}

// mergesIn reports whether a stage has a list to add to. Salt does not merge a list with a map or a null.
func (r requirement) mergesIn(st stage) bool {
	s, ok := st.merged[r.key]
	return ok && r.entry != nil && s.node.Kind == yaml.SequenceNode
}

func (c *Config) inMasterD(dir string, files overlay, required []requirement) error {
	ours, content := filepath.Join(dir, confFile), drafts{}
	for _, r := range required {
		var before, after bool
		for path, file := range c.defaults.files {
			if s, ok := file[r.key]; ok && !equal(s.node, r.value) {
				before, after = before || path < ours, after || path > ours
			}
		}
		names := []string{confFile}
		switch {
		case r.entry == nil && after:
			names = append(names, lateFile)
		case after && (r.place == last || !r.mergesIn(c.defaults)):
			names = []string{lateFile}
		case r.place == first && before && r.mergesIn(c.defaults):
			names = []string{earlyFile}
		}
		for _, name := range names {
			content.add(name, r.key, r.within(c.defaults))
		}
	}
	return content.write(dir, files)
}

// inInclude names pillard's file at the end of the main file's include, which Salt reads last.
func (c *Config) inInclude(dir string, files overlay, required []requirement) error {
	patterns, content := append(c.main.patterns("include"), confFile), drafts{}
	for _, r := range required {
		name := confFile
		if r.place == first && r.mergesIn(c.includes) {
			name, patterns = earlyFile, slices.Insert(patterns, 0, earlyFile)
		}
		content.add(name, r.key, r.within(c.includes))
	}
	if err := content.write(dir, files); err != nil {
		return err
	}
	return files.set(filepath.Join(dir, "master"), "include", node(patterns))
}

// drafts holds the settings of each of pillard's files, by the file's name.
type drafts map[string]*yaml.Node

func (d drafts) add(name, key string, value *yaml.Node) {
	d[name] = merge(d[name], &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{node(key), value}})
}

func (d drafts) write(dir string, files overlay) error {
	for name, settings := range d {
		text, err := encode(settings)
		if err != nil {
			return err
		}
		files[filepath.Join(dir, name)] = append([]byte(header), text...)
	}
	return nil
}
