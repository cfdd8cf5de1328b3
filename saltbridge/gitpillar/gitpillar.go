// Package gitpillar chooses the commits and roots that Salt's git_pillar would compile for a
// request. It never fetches: a Snapshot has every commit that it can choose.
package gitpillar

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/memo"
	"pillard/saltbridge/sls"
)

// An Entry is one "git" item of a master's ext_pillar, as Salt has parsed it.
type Entry struct {
	// ID is a digest of the item and of the git_pillar_* options. Requests name the entry by it.
	ID      string   `json:"id"`
	Remotes []Remote `json:"remotes"`
	// Includes and Base are git_pillar_includes and git_pillar_base.
	Includes bool   `json:"includes"`
	Base     string `json:"base"`
	// CacheDir is where Salt keeps its own checkouts. Templates see paths below it, as they do in Salt.
	CacheDir string `json:"cache_dir"`
}

// A Remote has Salt's per-remote settings, with the global ones filled in.
type Remote struct {
	// URL holds no password.
	URL         string   `json:"url"`
	Refspecs    []string `json:"refspecs"`
	Branch      string   `json:"branch"`
	Name        string   `json:"name,omitempty"`
	Base        string   `json:"base"`
	Env         string   `json:"env,omitempty"`
	Root        string   `json:"root,omitempty"`
	Mountpoint  string   `json:"mountpoint,omitempty"`
	Fallback    string   `json:"fallback,omitempty"`
	AllSaltenvs string   `json:"all_saltenvs,omitempty"`
	// CacheName is the remote's directory below the entry's CacheDir.
	CacheName string `json:"cache_name"`
}

// Repository is equal for remotes that can share one copy of a repository.
func (r Remote) Repository() string { return r.URL + "\n" + strings.Join(r.Refspecs, "\n") }

// A Fetched is a repository as one fetch left it.
type Fetched struct {
	Repo *gitfs.Repo
	// Commits maps the full name of each ref to a commit's ID.
	Commits map[string]string
}

// Find returns the commit of a branch or else a tag, or "".
func (f Fetched) Find(name string) string {
	return cmp.Or(f.Commits["refs/remotes/origin/"+name], f.Commits["refs/tags/"+name])
}

// A Snapshot is an sls.Git. It never changes, so a request sees one commit of each branch.
type Snapshot struct {
	entries []Entry
	fetched map[string]Fetched
	// tried has, for some environments, directories that take the place of their remotes' roots.
	tried map[string][]string
	// selected is bounded, since minions choose their environments.
	selected *memo.Cache[sls.Asked, [][]sls.GitTree]
}

const selectedBytes = 4 << 20

// NewSnapshot takes the repositories under the names that Remote.Repository gives.
func NewSnapshot(entries []Entry, fetched map[string]Fetched) *Snapshot {
	return &Snapshot{entries: entries, fetched: fetched, selected: memo.New[sls.Asked, [][]sls.GitTree](selectedBytes)}
}

// Select follows git_pillar's ext_pillar.
func (s *Snapshot) Select(asked sls.Asked) ([][]sls.GitTree, error) {
	if known, ok := s.selected.Get(asked); ok {
		return known, nil
	}
	all, size := make([][]sls.GitTree, len(s.entries)), len(asked.Pillarenv)+len(asked.Saltenv)
	tried := maps.Clone(s.tried)
	for i, entry := range s.entries {
		var checkouts []*checkout
		for _, remote := range entry.Remotes {
			c, err := s.checkout(entry, remote, asked)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", remote.Branch, remote.URL, err)
			}
			if c == nil {
				continue
			}
			if dirs := tried[c.env]; len(dirs) > 0 {
				c.onDisk, tried[c.env] = dirs[0], dirs[1:]
			}
			checkouts = append(checkouts, c)
		}
		all[i] = entry.trees(checkouts, asked)
		size += len(checkouts) * (1024 + 256*len(all[i]))
	}
	s.selected.Put(asked, all, size)
	return all, nil
}

func (e Entry) trees(checkouts []*checkout, asked sls.Asked) (trees []sls.GitTree) {
	pillarenv := asked.Pillarenv
	for _, c := range checkouts {
		env := c.env
		if env == sls.DynamicEnv {
			env = cmp.Or(pillarenv, asked.Saltenv, e.Base)
		}
		if pillarenv != "" && env != pillarenv || c.mountpoint != "" {
			continue
		}
		if asked.FromSaltenv {
			// Salt's compile writes this into the options that the later remotes are held against.
			pillarenv = env
		}
		roots := []*checkout{c}
		for _, other := range checkouts {
			if e.Includes && other.env == env && other != c {
				roots = append(roots, other)
			}
		}
		trees = append(trees, newTree(env, pillarenv, roots))
	}
	return trees
}

// A checkout is what Salt would check out of one remote.
type checkout struct {
	// label names the remote to people.
	label, env string
	// dir is the remote's root, which appears at mountpoint below path.
	dir              gitfs.Dir
	mountpoint, path string
	// onDisk, if set, is a directory that is tried out in place of dir.
	onDisk string
}

// Target is the branch or tag that a request asks of the remote, before any fallback.
func (r Remote) Target(asked sls.Asked) string {
	switch env := cmp.Or(asked.Pillarenv, asked.Saltenv, "base"); {
	case r.Branch != sls.DynamicEnv:
		return r.Branch
	case r.AllSaltenvs != "":
		return r.AllSaltenvs
	case env == "base":
		return r.Base
	default:
		return env
	}
}

// EnvFor is the environment that the remote has in a request.
func (r Remote) EnvFor(asked sls.Asked) string {
	switch target := r.Target(asked); {
	case r.Branch == sls.DynamicEnv && r.AllSaltenvs != "":
		return cmp.Or(asked.Pillarenv, asked.Saltenv, "base")
	case r.Env != "":
		return r.Env
	case r.Branch == r.Base, target == r.Base:
		return "base"
	default:
		return target
	}
}

// checkout returns nil if the remote lacks the branch or the root, since Salt then skips it.
func (s *Snapshot) checkout(entry Entry, r Remote, asked sls.Asked) (*checkout, error) {
	fetched, ref := s.fetched[r.Repository()], r.Target(asked)
	if fetched.Find(ref) == "" {
		ref = r.Fallback
	}
	commit := fetched.Find(ref)
	if commit == "" {
		return nil, nil
	}
	c := &checkout{label: cmp.Or(r.Name, r.URL), env: r.EnvFor(asked), dir: fetched.Repo.Commit(commit).Join(r.Root)}
	root, err := c.dir.Stat(".")
	if gitfs.IsAbsent(err) || err == nil && !root.IsDir() {
		return nil, nil
	}
	if r.Branch != sls.DynamicEnv {
		ref = "_"
	}
	c.path = path.Join(entry.CacheDir, r.CacheName, ref, r.Root)
	if r.Mountpoint != "" {
		c.mountpoint, c.path = path.Clean(r.Mountpoint), path.Join(entry.CacheDir, "links", r.CacheName, ref)
	}
	return c, err
}

// Refs lists, in order, the branches and tags that some request can get from the remote.
func (r Remote) Refs(f Fetched) (names []string) {
	if r.Branch != sls.DynamicEnv || r.AllSaltenvs != "" {
		for _, name := range []string{r.Target(sls.Asked{}), r.Fallback} {
			if f.Find(name) != "" {
				return []string{name}
			}
		}
		return nil
	}
	for full := range f.Commits {
		for _, prefix := range []string{"refs/remotes/origin/", "refs/tags/"} {
			if name, ok := strings.CutPrefix(full, prefix); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
