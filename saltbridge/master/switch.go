package master

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pillard/saltbridge/sls"
)

const rootsKey = "pillar_roots"

// TakenOver says that pillard's file hides the master's own pillar_roots.
func (c *Config) TakenOver() bool {
	return c.Text("pillard.renders", "") != "" && strings.HasSuffix(c.File(rootsKey), "pillard.conf")
}

// switchWishes leave the master's own pillar_roots where they are, and override them, so that
// the way back is to remove pillard's file.
func switchWishes(o Options) (wishes []wish) {
	if o.Renders {
		wishes = append(wishes, wish{key: "pillard.renders", value: node(true)})
	}
	if o.TakeOver {
		wishes = append(wishes, wish{key: rootsKey, value: rootsNode([]sls.Env{{Name: "base"}})})
	}
	return wishes
}

func rootsNode(envs []sls.Env) *yaml.Node {
	roots := &yaml.Node{Kind: yaml.MappingNode}
	for _, env := range envs {
		roots.Content = append(roots.Content, node(env.Name), node(append([]string{}, env.Paths...)))
	}
	return roots
}

// A Setting is a top-level key of a YAML file. Its value is anything that YAML can encode, or nil to remove the key.
type Setting struct {
	Key   string
	Value any
}

// RootsSetting returns pillar_roots as both Salt and the daemon read them.
func RootsSetting(envs []sls.Env) Setting { return Setting{rootsKey, rootsNode(envs)} }

// EditFile plans to change settings in a YAML file. The rest of the file stays as it is written.
func EditFile(path string, settings ...Setting) (*Plan, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		var value *yaml.Node
		if s.Value != nil {
			value = node(s.Value)
		}
		if text, err = withSetting(path, text, s.Key, value); err != nil {
			return nil, err
		}
	}
	plan := &Plan{}
	return plan, plan.add(Change{Path: path, New: text, like: path})
}

// Disconnect plans what gives the master its own config back. If pillard renders the tree,
// served are its roots: the master gets those, should its own say otherwise.
// The modules stay, since a running master needs them until it is restarted.
func Disconnect(dir string, served []sls.Env) (*Plan, error) {
	dir, err := Locate(dir)
	if err != nil {
		return nil, err
	}
	now, err := Read(dir)
	if err != nil {
		return nil, err
	}
	files := withoutOurs(dir)
	if err := now.withoutInclude(dir, files); err != nil {
		return nil, err
	}
	own, err := files.config(dir)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Modules: now.Text("pillard.modules", "")}
	if plan.Modules == "" {
		return plan, own.warnOfOwnMentions(plan)
	}
	// The master gets its tree back before pillard goes, so that it is never without one.
	order := []string{filepath.Join(dir, confFile)}
	if now.Text("pillard.renders", "") != "" && len(served) > 0 && !own.hasRoots(served) {
		path, err := own.giveRoots(dir, files, served)
		if err != nil {
			return nil, err
		}
		order = slices.Insert(order, 0, path)
		plan.Warnings = append(plan.Warnings, "the master's own pillar_roots are not the ones that pillard serves, so "+path+" gets those")
	}
	for _, path := range append(order, slices.Sorted(maps.Keys(files))...) {
		if text, left := files[path]; left {
			if err := plan.add(Change{Path: path, New: text, like: path}); err != nil {
				return nil, err
			}
		}
		delete(files, path)
	}
	return plan, own.warnOfOwnMentions(plan)
}

// giveRoots writes roots into the file of the master's own that has the last word on them.
func (c *Config) giveRoots(dir string, files overlay, roots []sls.Env) (path string, err error) {
	path = cmp.Or(c.File(rootsKey), filepath.Join(dir, "master"))
	text, edited := files[path]
	if !edited {
		if text, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	if files[path], err = withSetting(path, text, rootsKey, rootsNode(roots)); err != nil {
		return "", err
	}
	after, err := files.config(dir)
	if err == nil && !after.hasRoots(roots) {
		err = fmt.Errorf("several of the master's files set pillar_roots, and not to what pillard serves: keep only those in %s", path)
	}
	return path, err
}

// hasRoots says whether Salt would render these roots, going by the folders that exist.
func (c *Config) hasRoots(envs []sls.Env) bool {
	own := map[string][]string{"base": {"/srv/pillar", "/srv/spm/pillar"}}
	if c.File(rootsKey) != "" {
		if own = nil; c.Decode(rootsKey, &own) != nil {
			return false
		}
	}
	existing := func(patterns []string) (paths []string) {
		for _, pattern := range patterns {
			paths = append(paths, overlay(nil).glob(filepath.Clean(strings.ReplaceAll(pattern, sls.DynamicEnv, "*")))...)
		}
		return paths
	}
	return len(own) == len(envs) && !slices.ContainsFunc(envs, func(env sls.Env) bool {
		paths, ok := own[env.Name]
		return !ok || !slices.Equal(existing(paths), existing(env.Paths))
	})
}

// withoutInclude takes back what includedLast did to the main file.
func (c *Config) withoutInclude(dir string, files overlay) error {
	patterns := c.main.patterns("include")
	if !slices.Contains(patterns, confFile) {
		return nil
	}
	path := filepath.Join(dir, "master")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var rest *yaml.Node
	if patterns = slices.DeleteFunc(patterns, func(p string) bool { return p == confFile }); len(patterns) > 0 {
		rest = node(patterns)
	}
	text, err = withSetting(path, text, "include", rest)
	files[path] = append([]byte{}, text...)
	return err
}

func (c *Config) warnOfOwnMentions(plan *Plan) error {
	pillars, err := c.list("ext_pillar")
	keys := slices.DeleteFunc([]string{"cache", "master_job_cache"}, func(key string) bool { return c.Text(key, "") != module })
	if slices.ContainsFunc(pillars, wish{}.is) {
		keys = append(keys, "ext_pillar")
	}
	for _, key := range keys {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s in %s names pillard, and was not written by setup: take it out yourself", key, c.File(key)))
	}
	return err
}
