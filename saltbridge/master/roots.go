package master

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"pillard/saltbridge/sls"
)

const (
	rootsKey = "pillar_roots"
	modeKey  = "pillard.renders"
	gitKey   = "pillard.git"
)

// A Mode says which pillar_roots pillard renders for a master. It is the value of pillard.renders.
type Mode string

const (
	// StoreOnly leaves the master's roots to Salt.
	StoreOnly Mode = ""
	// MastersRoots is the mode after a take-over. Salt renders any that the daemon's config lacks.
	MastersRoots Mode = "master"
	// DaemonsRoots is for roots that only the daemon's config has. Without them, requests fail.
	DaemonsRoots Mode = "true"
)

// Mode says which roots pillard renders.
func (c *Config) Mode() Mode {
	switch {
	case c.Text(modeKey, "") == string(MastersRoots):
		return MastersRoots
	case c.IsOn(modeKey):
		return DaemonsRoots
	}
	return StoreOnly
}

// RendersGit reports whether pillard renders the master's git external pillars.
func (c *Config) RendersGit() bool { return c.IsOn(gitKey) }

// HasGitPillar reports whether ext_pillar has a git entry.
func (c *Config) HasGitPillar() bool {
	pillars, _ := c.list("ext_pillar")
	return slices.ContainsFunc(pillars, func(item *yaml.Node) bool {
		var entry map[string]yaml.Node
		_ = item.Decode(&entry) // Salt reports an entry that is no map.
		_, found := entry["git"]
		return found
	})
}

// IsOn reports whether a setting is true.
func (c *Config) IsOn(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(c.Text(key, "")))
}

func (c *Config) nextMode(o Options) Mode {
	switch {
	case o.TakeOver || c.Mode() == MastersRoots || c.hidesRoots():
		return MastersRoots
	case o.Renders:
		return DaemonsRoots
	}
	return StoreOnly
}

// hidesRoots reports whether pillard's file overrides the master's own pillar_roots, as an earlier release's take-over did.
func (c *Config) hidesRoots() bool {
	return c.Mode() == DaemonsRoots && strings.HasSuffix(c.File(rootsKey), "pillard.conf")
}

// RenderedBySalt returns the changes to c that have Salt render all the files. Stored values stay in their place.
func (c *Config) RenderedBySalt() []Setting {
	pillars, _ := c.list("ext_pillar")
	roots := node(map[string]string{module: "roots"})
	pillars = slices.DeleteFunc(slices.Clone(pillars), func(item *yaml.Node) bool { return equal(item, roots) })
	// As a plain external pillar, pillard leaves the master's own roots to Salt.
	changes := []Setting{{gitKey, nil}, {"pillard.fast", false}, {"ext_pillar", listOf(pillars...)}}
	if c.Mode() != StoreOnly {
		changes = append(changes, Setting{modeKey, MastersRoots})
	}
	return changes
}

// Roots returns pillar_roots as they are written, globs included.
func (c *Config) Roots() []sls.Env {
	roots := c.settings[rootsKey].node
	if roots == nil || roots.Kind != yaml.MappingNode {
		return []sls.Env{{Name: "base", Paths: []string{"/srv/pillar", "/srv/spm/pillar"}}}
	}
	var envs []sls.Env
	for pair := range slices.Chunk(roots.Content, 2) {
		env := sls.Env{Name: pair[0].Value}
		for _, path := range pair[1].Content {
			env.Paths = append(env.Paths, path.Value)
		}
		envs = append(envs, env)
	}
	return envs
}

// hasGlob reports whether Salt expands a path of pillar_roots.
func hasGlob(path string) bool { return strings.ContainsAny(path, "*?[") }

// RootsSetting returns pillar_roots as both Salt and the daemon read them.
func RootsSetting(envs []sls.Env) Setting {
	roots := &yaml.Node{Kind: yaml.MappingNode}
	for _, env := range envs {
		roots.Content = append(roots.Content, node(env.Name), node(append([]string{}, env.Paths...)))
	}
	return Setting{rootsKey, roots}
}

// restoreRoots makes the roots that the daemon serves the master's own, if they are not. It
// edits the last of files to set them, and returns the files that it edited.
func (p *Plan) restoreRoots(dir string, files overlay, served []sls.Env) (edited []string, err error) {
	own, err := files.config(dir)
	if err != nil || len(served) == 0 || own.hasRoots(served) {
		return nil, err
	}
	path := cmp.Or(own.File(rootsKey), filepath.Join(dir, "master"))
	if err := files.set(path, rootsKey, node(RootsSetting(served).Value)); err != nil {
		return nil, err
	}
	if own, err = files.config(dir); err != nil {
		return nil, err
	} else if !own.hasRoots(served) {
		return nil, fmt.Errorf("several of the master's files set pillar_roots, and not to what pillard serves: keep only those in %s", path)
	}
	p.Warnings = append(p.Warnings, "the master's own pillar_roots are not the ones that pillard serves, so "+path+" gets those")
	return []string{path}, nil
}

// hasRoots reports whether the master's own roots stand for those that the daemon serves.
func (c *Config) hasRoots(served []sls.Env) bool {
	own := c.Roots()
	return len(own) == len(served) && !slices.ContainsFunc(served, func(env sls.Env) bool {
		i := slices.IndexFunc(own, func(other sls.Env) bool { return other.Name == env.Name })
		return i < 0 || !expandsTo(own[i].Paths, env.Paths)
	})
}

// expandsTo reports whether paths are the patterns, in order, with globs kept or expanded. A glob
// may match more by now. Directories that don't exist make no difference.
func expandsTo(patterns, paths []string) bool {
	paths = slices.DeleteFunc(slices.Clone(paths), isAbsent)
	for _, pattern := range slices.DeleteFunc(slices.Clone(patterns), isAbsent) {
		pattern = filepath.Clean(pattern)
		matches := append(overlay(nil).glob(pattern), pattern)
		left := len(paths)
		for len(paths) > 0 && slices.Contains(matches, filepath.Clean(paths[0])) {
			paths = paths[1:]
		}
		if len(paths) == left && !hasGlob(pattern) {
			return false
		}
	}
	return len(paths) == 0
}

func isAbsent(path string) bool {
	_, err := os.Stat(path)
	return os.IsNotExist(err) && !hasGlob(path) && !strings.Contains(path, sls.DynamicEnv)
}
