package pillar

import (
	"pillard/saltbridge/gitpillar"
	"pillard/saltbridge/sls"
)

// A Source gives the pillar files: watched directories, or a commit.
type Source interface {
	// Snapshot returns the files with every change so far.
	Snapshot() Snapshot
}

// A Snapshot is the pillar files at one time. Two that are == hold the same files.
// The zero Snapshot has none.
type Snapshot struct {
	Tree sls.Tree
	// ID tells apart the states of one Tree.
	ID uint64
	// Git is the commits of the master's git_pillar, or nil.
	Git *gitpillar.Snapshot
}

// Empty reports whether Salt renders all the files.
func (s Snapshot) Empty() bool { return s.Tree == nil && s.Git == nil }

// Envs lists the environments that the files name.
func (s Snapshot) Envs() (envs []string) {
	if s.Tree != nil {
		for _, env := range s.Tree.Envs() {
			envs = append(envs, env.Name)
		}
	}
	if s.Git != nil {
		envs = append(envs, s.Git.Envs()...)
	}
	return envs
}

// SnapshotOf returns a tree, which may be nil, as it is now.
func SnapshotOf(tree sls.Tree) Snapshot {
	if tree == nil {
		return Snapshot{}
	}
	return Snapshot{Tree: tree, ID: tree.Generation()}
}
