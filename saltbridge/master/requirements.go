package master

import (
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// module is the name of the ext_pillar, the cache driver, the returner and the engine.
const module = "pillard"

// A requirement is one setting that a connected master must have.
type requirement struct {
	key string
	// value is the whole setting. For a list, entry is pillard's part of it.
	value, entry *yaml.Node
	place        place
}

// A place says where in a list pillard's entry belongs.
type place int

const (
	anywhere place = iota
	first
	last
)

// A driver is a setting that pillard replaces with its own driver, which wraps the one that keptAs names.
type driver struct{ key, keptAs, fallback string }

func drivers() []driver {
	return []driver{
		{"cache", "pillard.cache", "localfs"},
		{"pillar.cache_driver", "pillard.pillar_cache_driver", ""},
		{"master_job_cache", "pillard.job_cache", "local_cache"},
	}
}

// wrapped names the driver that does the storing.
func (c *Config) wrapped(d driver) string {
	if name := c.Text(d.key, d.fallback); name != module {
		return name
	}
	return c.Text(d.keptAs, d.fallback)
}

// requirements lists what connects a master, whose own config is c.
func (c *Config) requirements(o Options, mode Mode) ([]requirement, error) {
	var required []requirement
	require := func(key string, v any) { required = append(required, requirement{key: key, value: node(v)}) }
	require("pillard.socket", o.Socket)
	require("pillard.modules", o.Modules)
	require("pillar_cache", false)
	if mode != StoreOnly {
		require(modeKey, &yaml.Node{Kind: yaml.ScalarNode, Value: string(mode)})
	}
	if o.Git {
		require(gitKey, true)
	}
	if o.User != "" {
		require("pillard.user", &yaml.Node{Kind: yaml.ScalarNode, Value: o.User})
	}
	for _, d := range drivers() {
		if name := c.wrapped(d); name != "" {
			require(d.key, module)
			require(d.keptAs, name)
		}
	}

	entry := node(map[string]any{module: map[string]any{}})
	lists := []requirement{
		{key: "module_dirs", entry: node(o.Modules)},
		// Of the master's settings that name directories of modules, a syndic keeps only this one.
		{key: "log_handlers_dirs", entry: node(filepath.Join(o.Modules, "log_handlers"))},
		// Stored values go on top of everything.
		{key: "ext_pillar", entry: entry, place: last},
	}
	// Salt takes a map of engines as well as a list, and can't merge one with the other.
	if own := c.settings["engines"].node; own != nil && own.Kind == yaml.MappingNode {
		require("engines", merge(own, entry))
	} else {
		lists = append(lists, requirement{key: "engines", entry: entry})
	}
	for _, r := range lists {
		items, err := c.list(r.key)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(items, func(item *yaml.Node) bool { return equal(item, r.entry) || namesPillard(item) }) {
			continue
		}
		r.value = listOf(append(slices.Clone(items), r.entry)...)
		// Other external pillars read and override the files, so files that Salt does not know of come first.
		if r.key == "ext_pillar" && mode == DaemonsRoots && len(items) > 0 {
			roots := node(map[string]string{module: "roots"})
			r.value.Content = slices.Insert(r.value.Content, 0, roots)
			required = append(required, requirement{key: r.key, value: r.value, entry: roots, place: first})
		}
		required = append(required, r)
	}
	return required, nil
}

func listOf(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

// namesPillard reports whether an item of ext_pillar or engines is pillard's.
func namesPillard(item *yaml.Node) bool {
	return item.Value == module || item.Kind == yaml.MappingNode && indexOf(item, module) >= 0
}

// others returns the items of a list, or a whole map, without pillard's entries.
func (c *Config) others(key, modules string) *yaml.Node {
	n := c.settings[key].node
	if n == nil {
		return listOf()
	}
	if n.Kind == yaml.MappingNode {
		return merge(n, node(map[string]any{module: nil}))
	}
	return listOf(slices.DeleteFunc(slices.Clone(n.Content), func(item *yaml.Node) bool {
		return namesPillard(item) || item.Value == modules || filepath.Dir(item.Value) == modules
	})...)
}

// stale names the settings in which c, a connected master's config, differs from that master's own.
// The running master makes the same comparison, in pillard_salt/copies.py.
func (c *Config) stale(own *Config) (keys []string) {
	modules := c.Modules()
	for _, key := range []string{"ext_pillar", "module_dirs", "log_handlers_dirs", "engines"} {
		if !equal(c.others(key, modules), own.others(key, modules)) {
			keys = append(keys, key)
		}
	}
	for _, d := range drivers() {
		if c.wrapped(d) != own.wrapped(d) {
			keys = append(keys, d.key)
		}
	}
	return keys
}
