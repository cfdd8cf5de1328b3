package changes

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A tree is a pillar's keys, with a digest in place of each value. Equal parts of
// different pillars are shared, so a fleet's trees cost little more than what differs.
type tree struct {
	digest digest
	// branches is sorted by key. It is empty for all but a dict that has keys.
	branches []branch
}

type digest [16]byte

type branch struct {
	key string
	*tree
}

// A forest makes trees, and finds the parts that they share.
type forest struct {
	known *lru.Cache[digest, *tree]
	// made holds the trees of dicts and lists by address, since minions' pillars share many of those.
	// It keeps them in memory, so it is cleared after each piece of work.
	made map[value.Value]*tree
}

func newForest() forest {
	known, _ := lru.New[digest, *tree](1 << 16) // fails only for a size below one
	return forest{known, map[value.Value]*tree{}}
}

// treeOf ignores the order of keys. A secret counts as one value, since its keys are secret too.
func (f forest) treeOf(v value.Value) *tree {
	switch v := v.(type) {
	case string:
		// No msgpack value begins with this byte.
		return &tree{digest: digestOf(append([]byte{0xc1}, v...))}
	case *value.Dict, *value.List:
		if f.made[v] == nil {
			f.made[v] = f.build(v)
		}
		return f.made[v]
	}
	return f.build(v)
}

func (f forest) build(v value.Value) *tree {
	d, _ := v.(*value.Dict)
	if d.Len() == 0 {
		packed, _, _ := wire.Revealed(v) // It has been encoded once, to be sent.
		return &tree{digest: digestOf(packed)}
	}
	t := &tree{branches: make([]branch, 0, d.Len())}
	for key, item := range d.All() {
		t.branches = append(t.branches, branch{resolve.KeyText(key), f.treeOf(item)})
	}
	slices.SortStableFunc(t.branches, func(a, b branch) int { return strings.Compare(a.key, b.key) })
	text := make([]byte, 0, 32*d.Len())
	for _, b := range t.branches {
		text = append(append(binary.AppendUvarint(text, uint64(len(b.key))), b.key...), b.digest[:]...)
	}
	t.digest = digestOf(text)
	if known, ok := f.known.Get(t.digest); ok {
		return known
	}
	f.known.Add(t.digest, t)
	return t
}

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

// diff visits each key that differs between two trees, either of which may be nil for a missing key.
// It goes down to the new values, so that each key has one source.
func diff(path []string, was, now *tree, visit func(path []string, how string)) {
	var old, next []branch
	if was != nil {
		old = was.branches
	}
	if now != nil {
		next = now.branches
	}
	switch {
	case was != nil && now != nil && was.digest == now.digest:
		return
	case len(path) == 0 || len(next) > 0:
	case now == nil:
		visit(path, model.KeyRemoved)
		return
	case was == nil:
		visit(path, model.KeyAdded)
		return
	default:
		visit(path, model.KeyChanged)
		return
	}
	for len(old)+len(next) > 0 {
		var a, b branch
		if len(next) == 0 || len(old) > 0 && old[0].key <= next[0].key {
			a, old = old[0], old[1:]
		}
		if len(next) > 0 && (a.tree == nil || a.key == next[0].key) {
			b, next = next[0], next[1:]
		}
		diff(append(slices.Clip(path), cmp.Or(a.key, b.key)), a.tree, b.tree, visit)
	}
}
