package pillar

import (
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
}

// SnapshotOf returns a tree, which may be nil, as it is now.
func SnapshotOf(tree sls.Tree) Snapshot {
	if tree == nil {
		return Snapshot{}
	}
	return Snapshot{tree, tree.Generation()}
}
