package leaks

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
)

// Places are where a master keeps its files. The lists hold only what exists.
type Places struct {
	CacheDir string
	// Written holds Salt's caches and logs.
	Written     []string
	PillarRoots []string
}

// PlacesOf reads a master's config, and fills in Salt's defaults.
func PlacesOf(configDir string) (Places, error) {
	c, err := master.Read(configDir)
	if err != nil {
		return Places{}, err
	}
	root := c.Text("root_dir", "/")
	// Salt puts root_dir in front of a path that does not begin with it.
	under := func(path string) string {
		if strings.HasPrefix(path, root) {
			return filepath.Clean(path)
		}
		return filepath.Join(root, path)
	}
	p := Places{CacheDir: under(c.Text("cachedir", "/var/cache/salt/master"))}
	written := []string{under("/var/cache/salt"), under("/var/log/salt"), p.CacheDir}
	for _, key := range []string{"log_file", "api_logfile", "ssh_log_file", "syndic_log_file"} {
		if file := c.Text(key, ""); file != "" && !strings.Contains(file, "://") {
			// The star finds the rotated logs.
			written = append(written, under(file)+"*")
		}
	}
	var roots map[string][]string
	if err := c.Decode("pillar_roots", &roots); err != nil {
		return p, err
	}
	if c.File("pillar_roots") == "" {
		roots = map[string][]string{"base": {"/srv/pillar"}}
	}
	var patterns []string
	for _, paths := range roots {
		patterns = append(patterns, paths...)
	}
	p.Written, p.PillarRoots = Existing(written), Existing(patterns)
	return p, nil
}

// Existing expands patterns with globs or __env__, and leaves out what lies within another result.
func Existing(patterns []string) (paths []string) {
	var all []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(strings.ReplaceAll(pattern, sls.DynamicEnv, "*")) // A malformed one is a plain name.
		if _, err := os.Stat(pattern); err == nil {
			matches = []string{pattern}
		}
		all = append(all, matches...)
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(a+"/", b+"/") })
	for _, path := range all {
		// A search follows a link to a directory only if it is named.
		_, notLink := os.Readlink(path)
		if n := len(paths); n == 0 || path != paths[n-1] && (notLink == nil || !strings.HasPrefix(path, paths[n-1]+"/")) {
			paths = append(paths, path)
		}
	}
	return paths
}
