package master

import (
	"cmp"
	"fmt"
	"io/fs"
	"os/user"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"pillard/saltbridge/python"
)

// The name of the ext_pillar, the cache driver, the returner and the engine.
const module = "pillard"

// Options say what to connect to what.
type Options struct {
	// ConfigDir holds the file "master".
	ConfigDir string
	// Modules is where the Python modules go. Empty means where they are, or else in ConfigDir.
	Modules string
	// Socket is the daemon's, and User the name or number of the user that serves it.
	Socket, User string
	// Renders says that the daemon has pillar_roots.
	Renders bool
	// Unasked says that the daemon is down, so User and Renders stay as the config has them.
	Unasked bool
	// MasterUser is the daemon's master_user.
	MasterUser string
	// TakeOver leaves the pillar tree to the daemon. A master that was taken over stays so.
	TakeOver bool
}

// A wish is one setting that a connected master has.
type wish struct {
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

// Connect plans what makes the master use pillard. For a master that is
// connected and up to date, the plan has no changes.
func Connect(o Options) (*Plan, error) {
	var err error
	if o.ConfigDir, err = Locate(o.ConfigDir); err != nil {
		return nil, err
	}
	now, err := Read(o.ConfigDir)
	if err != nil {
		return nil, err
	}
	o.Modules = cmp.Or(o.Modules, now.Text("pillard.modules", filepath.Join(o.ConfigDir, "pillard_modules")))
	if o.Unasked {
		o.User, o.Renders = now.Text("pillard.user", ""), now.Text("pillard.renders", "") != ""
	}
	o.TakeOver = o.TakeOver || now.TakenOver()
	o.Renders = o.Renders || o.TakeOver
	for _, path := range []*string{&o.Modules, &o.Socket} {
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	// Starting from the master's own files means that a second run picks up their changes.
	own, err := withoutOurs(o.ConfigDir).config(o.ConfigDir)
	if err != nil {
		return nil, err
	}
	if s, merges := own.includes.merged[rootsKey]; merges && o.TakeOver {
		return nil, fmt.Errorf("no later file can override the pillar_roots in %s, a file of include: move them to %s", s.file, filepath.Join(o.ConfigDir, "master"))
	}
	wishes, err := own.wishes(o)
	if err != nil {
		return nil, err
	}
	files, err := own.arrange(o.ConfigDir, wishes)
	if err != nil {
		return nil, err
	}

	plan := &Plan{Modules: o.Modules, Warnings: own.warnings(o)}
	// The modules come first, so that no config ever names one that is missing.
	if err := plan.addModules(); err != nil {
		return nil, err
	}
	// Copied ext_pillar settings may hold passwords, so they stay as private as they were.
	like := cmp.Or(own.File("ext_pillar"), filepath.Join(o.ConfigDir, "master"))
	return plan, plan.addConfig(files, like)
}

func (c *Config) wishes(o Options) ([]wish, error) {
	scalar := func(key string, v any) wish { return wish{key: key, value: node(v)} }
	wishes := []wish{
		scalar("pillard.socket", o.Socket),
		scalar("pillard.modules", o.Modules),
		scalar("pillar_cache", false),
	}
	wishes = append(wishes, switchWishes(o)...)
	if o.User != "" {
		wishes = append(wishes, wish{key: "pillard.user", value: &yaml.Node{Kind: yaml.ScalarNode, Value: o.User}})
	}
	for _, wrap := range []struct{ key, keptAs, fallback string }{
		{"cache", "pillard.cache", "localfs"},
		{"pillar.cache_driver", "pillard.pillar_cache_driver", ""},
		{"master_job_cache", "pillard.job_cache", "local_cache"},
	} {
		wrapped := c.Text(wrap.key, wrap.fallback)
		if wrapped == module {
			wrapped = c.Text(wrap.keptAs, wrap.fallback)
		}
		if wrapped != "" {
			wishes = append(wishes, scalar(wrap.key, module), scalar(wrap.keptAs, wrapped))
		}
	}

	// Salt renders SLS files before other external pillars, which read and override them, unless
	// ext_pillar_first is set. Stored values alone go on top of everything.
	var extFirst bool
	if err := c.Decode("ext_pillar_first", &extFirst); err != nil {
		return nil, err
	}
	shim := wish{key: "ext_pillar", entry: node(map[string]any{module: map[string]any{}}), place: last}
	if o.Renders && !extFirst {
		shim.place = first
	}
	lists := []wish{{key: "module_dirs", entry: node(o.Modules)}, shim}
	// Salt takes a map of engines as well as a list, and can't merge one with the other.
	if own := c.settings["engines"].node; own != nil && own.Kind == yaml.MappingNode {
		wishes = append(wishes, wish{key: "engines", value: merge(own, shim.entry)})
	} else {
		lists = append(lists, wish{key: "engines", entry: shim.entry})
	}
	for _, w := range lists {
		items, err := c.list(w.key)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(items, w.is) {
			continue
		}
		w.value = w.among(items)
		wishes = append(wishes, w)
	}
	return wishes, nil
}

// is says whether an item of the master's own list is already pillard's entry.
func (w wish) is(item *yaml.Node) bool {
	return equal(item, w.entry) || item.Kind == yaml.MappingNode && indexOf(item, module) >= 0
}

func (w wish) among(items []*yaml.Node) *yaml.Node {
	at := len(items)
	if w.place == first {
		at = 0
	}
	return &yaml.Node{Kind: yaml.SequenceNode, Content: slices.Insert(slices.Clone(items), at, w.entry)}
}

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

func (c *Config) warnings(o Options) []string {
	var warnings []string
	if !HasConfig(o.ConfigDir) {
		warnings = append(warnings, o.ConfigDir+" has neither master nor master.d; if the master's config is elsewhere, name its folder with --salt-config")
	}
	name := c.Text("user", "root")
	if account, err := user.Lookup(name); err == nil && !slices.Contains([]string{"0", o.User, o.MasterUser}, account.Uid) && name != o.MasterUser {
		warnings = append(warnings, fmt.Sprintf("the master runs as %s, so pillard's config needs: master_user: %[1]s", name))
	}
	for _, key := range []string{"ext_job_cache", "event_return"} {
		if s, ok := c.settings[key]; ok && (c.Text(key, module) != module || len(s.node.Content) > 0) {
			warnings = append(warnings, fmt.Sprintf("%s in %s stores job results that pillard does not mask", key, s.file))
		}
	}
	return warnings
}

func (p *Plan) addModules() error {
	return fs.WalkDir(python.Modules, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		code, err := python.Modules.ReadFile(name)
		if err != nil {
			return err
		}
		return p.add(Change{Path: filepath.Join(p.Modules, name), New: code, Module: true})
	})
}

func node(v any) *yaml.Node {
	var n yaml.Node
	if err := n.Encode(v); err != nil {
		panic(err) // only strings, booleans and maps of them come here
	}
	return &n
}
