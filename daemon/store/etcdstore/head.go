package etcdstore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A Head is the state after one write. The zero Head is that of an empty etcd.
type Head struct {
	Format int `json:"format"`
	// Store is a random ID of this store.
	Store uint64 `json:"store"`
	// Seq counts the writes. The last was made By one process, at Time.
	Seq  uint64    `json:"seq"`
	By   uint64    `json:"by"`
	Time time.Time `json:"time"`
	// Writers has the Seq of each recent process's last write. Forgotten is the highest Seq that was dropped from it.
	Writers   map[uint64]uint64 `json:"writers"`
	Forgotten uint64            `json:"forgotten"`
	// Replaced is when an admin last replaced the whole store.
	Replaced time.Time `json:"settled,omitzero"`

	// Next is the first unused pack number. Packs from there on belong to an unfinished write.
	Next uint64 `json:"next"`
	Sum  tag    `json:"sum"`
	// Unswept says that the last write dropped more packs than it could delete in the same step.
	Unswept bool `json:"unswept"`
	// Erased is the last write that asked for replicas' free pages to be zeroed.
	Erased uint64 `json:"erased"`

	// sealed is the head as etcd has it, if this process has seen it there.
	sealed []byte
}

const maxWriters = 32

// KeyID returns the key that encrypts the store.
func (h *Head) KeyID() envelope.KeyID { return envelope.SealedBy(h.sealed) }

// Includes reports whether h descends from earlier. A process never builds on a head
// that lacks its own writes, so comparing that process's last write is enough.
func (h *Head) Includes(earlier *Head) bool {
	if last, known := h.Writers[earlier.By]; known || earlier.Seq == 0 {
		return last >= earlier.Seq
	}
	return h.Store == earlier.Store && h.Forgotten >= earlier.Seq
}

// successor returns the head that follows both h and other, still without its packs.
func (h *Head) successor(other *Head, by uint64) *Head {
	next := &Head{
		Format: Format, Store: cmp.Or(other.Store, h.Store, by), Seq: max(h.Seq, other.Seq) + 1, By: by, Time: time.Now(),
		Writers: map[uint64]uint64{}, Forgotten: max(h.Forgotten, other.Forgotten), Replaced: h.Replaced,
		Next: max(h.Next, other.Next), Sum: h.Sum, Erased: h.Erased,
	}
	for _, writers := range []map[uint64]uint64{h.Writers, other.Writers, {by: next.Seq}} {
		for id, last := range writers {
			next.Writers[id] = max(next.Writers[id], last)
		}
	}
	for len(next.Writers) > maxWriters {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(next.Writers)), func(a, b uint64) int {
			return cmp.Compare(next.Writers[a], next.Writers[b])
		})
		next.Forgotten = max(next.Forgotten, next.Writers[oldest])
		delete(next.Writers, oldest)
	}
	return next
}

// label begins with an empty table name, so it differs from every row's label.
func label(parts ...string) envelope.Label {
	return envelope.NewLabel(append([]string{"", "etcd"}, parts...)...)
}

// isHead is a transaction's condition that h is etcd's head.
func (c *Client) isHead(h *Head) clientv3.Cmp {
	if h.sealed == nil {
		return clientv3.Compare(clientv3.CreateRevision(c.prefix+headKey), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(c.prefix+headKey), "=", string(h.sealed))
}

// openHead takes the value of headKey, which is nil if etcd has none.
func (c *Client) openHead(sealed []byte, findKey KeyFinder) (*Head, *envelope.Keyring, error) {
	head := &Head{sealed: sealed}
	if sealed == nil {
		return head, nil, nil
	}
	keys, err := findKey(head.KeyID())
	if err != nil {
		return nil, nil, err
	}
	plain, err := keys.Open(label(headKey), sealed)
	if err == nil {
		err = wire.Unmarshal(plain, head)
	}
	switch {
	case head.Format > Format:
		return nil, nil, errs.Errorf(errs.Invalid, "the store in etcd has format %d, from a newer pillard; this one reads format %d", head.Format, Format).
			WithHint("upgrade pillard on this master")
	case err != nil:
		return nil, nil, c.damaged("its head does not open").
			WithTerminalHint("delete the keys under %s, and then on a stopped master run: pillard etcd push", c.prefix)
	}
	return head, keys, nil
}

func (c *Client) damaged(cause string) *errs.Error {
	return errs.Errorf(errs.Damaged, "the store in etcd is damaged: %s", cause).
		WithCommand("stop one master's pillard, and put its replica in etcd with", "pillard etcd push --force")
}

func (h *Head) String() string {
	return fmt.Sprintf("write %d of %s", h.Seq, h.Time.UTC().Format(time.RFC3339))
}
