package etcdstore

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sort"
	"strconv"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// ErrRetry says that nothing was done, and that a retry from the newest head may succeed.
var ErrRetry = errors.New("other masters kept changing the store")

// ErrAlarm is in the error of Fetch while another daemon calls RaiseAlarm.
var ErrAlarm = errors.New("etcd lacks writes that another master has seen")

// page is the number of keys in one reply.
const page = 512

// Fetch returns what has changed since base, or nil if nothing has. etcd's
// leader confirms that during the call. A base that is not from Advance gets every row.
// It sends no transaction, since an etcd that is full may refuse even one that only reads.
func (c *Client) Fetch(ctx context.Context, base *Head, findKey KeyFinder) (*Delta, error) {
	reply, err := c.get(ctx, c.timeout, c.prefix+headKey, clientv3.WithPrefix())
	switch {
	case err != nil:
		return nil, err
	case len(reply.Kvs) == 0 || string(reply.Kvs[0].Key) != c.prefix+headKey:
		return nil, errs.Errorf(errs.Unavailable, "etcd has no store under %s: it was wiped, or the config names another etcd or prefix", c.prefix).
			WithTerminalHint("to fill it, stop the pillard that has the newest replica and run: pillard etcd push; or restore a backup")
	case len(reply.Kvs) == 1 && base.sealed != nil && bytes.Equal(reply.Kvs[0].Value, base.sealed):
		return nil, nil
	}
	head, keys, err := c.openHead(reply.Kvs[0].Value, findKey)
	switch {
	case err != nil:
		return nil, err
	case !head.Includes(base):
		return nil, &rollbackError{head, errs.Errorf(errs.Unavailable,
			"etcd lacks writes that this master has seen, as after a restore from a snapshot: it is at %s, and the replica at %s", head, base).
			WithCommand("stop this pillard; then keep its replica with: pillard etcd push, or give that up with", "pillard etcd pull")}
	case len(reply.Kvs) > 1:
		return nil, alarmError(keys, reply.Kvs[1].Value)
	}
	var d *Delta
	if base.sealed != nil {
		d, err = c.between(ctx, base, head, keys, reply.Header.Revision)
	}
	// A base that is older than the oldest of droppedKeys gives a wrong sum too.
	if base.sealed == nil || errors.Is(err, errSum) {
		d, err = c.between(ctx, &Head{}, head, keys, reply.Header.Revision)
	}
	switch {
	case errors.Is(err, errSum):
		return nil, c.damaged(err.Error())
	case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, rpctypes.ErrFutureRev):
		return nil, ErrRetry
	}
	return d, err
}

var errSum = errors.New("some of its keys were changed, added or deleted")

// between reads the change from one head, which may be the zero head, to the head at a revision.
func (c *Client) between(ctx context.Context, from, to *Head, keys *envelope.Keyring, revision int64) (*Delta, error) {
	reply, err := c.get(ctx, c.longTimeout, c.key(droppedKeys, from.Seq+1), clientv3.WithRange(c.key(droppedKeys, math.MaxUint64)), clientv3.WithRev(revision))
	if err != nil {
		return nil, err
	}
	var dropped, unswept []span
	for _, kv := range reply.Kvs {
		spans := decodeSpans(kv.Value)
		if dropped = append(dropped, spans...); string(kv.Key) == c.key(droppedKeys, to.Seq) {
			unswept = spans
		}
	}
	d := &Delta{Head: to, Rows: map[string][]byte{}, Whole: from.sealed == nil}
	if err := c.dropInto(d, from, dropped); err != nil {
		return nil, err
	}
	if err := c.readInto(ctx, d, keys, from.Next, revision, unswept); err != nil {
		return nil, err
	}
	sum := from.Sum
	sum.toggle(d.dropped...)
	if sum.toggle(d.added...); sum != to.Sum {
		return nil, errSum
	}
	return d, nil
}

// dropInto adds to d the packs of from that are in the dropped spans.
func (c *Client) dropInto(d *Delta, from *Head, dropped []span) error {
	if d.Whole {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.head != from {
		return ErrRetry
	}
	// A later span may reach across an earlier one.
	seen := map[*pack]bool{}
	for _, s := range dropped {
		c.packs.Ascend(s.From, func(number uint64, p *pack) bool {
			if number < s.To && !seen[p] {
				seen[p], d.dropped = true, append(d.dropped, p)
				for _, key := range p.keys {
					d.Rows[key] = nil
				}
			}
			return number < s.To
		})
	}
	return nil
}

// readInto adds to d the packs of one revision, from a number on.
func (c *Client) readInto(ctx context.Context, d *Delta, keys *envelope.Keyring, next uint64, revision int64, skip []span) error {
	var (
		sealed []byte
		parts  uint64
	)
	for more := true; more && next < d.Head.Next; {
		reply, err := c.get(ctx, c.longTimeout, c.key(packKeys, next),
			clientv3.WithRange(c.key(packKeys, d.Head.Next)), clientv3.WithLimit(page), clientv3.WithRev(revision))
		if err != nil {
			return err
		}
		more = reply.More
		for _, kv := range reply.Kvs {
			number, err := strconv.ParseUint(string(kv.Key[len(c.prefix+packKeys):]), 16, 64)
			if err != nil || number < next || len(kv.Value) == 0 {
				return errSum
			}
			next = number + 1
			if i := sort.Search(len(skip), func(i int) bool { return skip[i].To > number }); i < len(skip) && skip[i].From <= number {
				continue
			}
			if sealed, parts = append(sealed, kv.Value[1:]...), parts+1; kv.Value[0] == morePart {
				continue
			}
			if !d.addPack(keys, span{next - parts, next}, sealed) {
				return errSum
			}
			sealed, parts = sealed[:0], 0
		}
	}
	return nil
}

func (c *Client) value(ctx context.Context, key string) ([]byte, error) {
	reply, err := c.get(ctx, c.timeout, key)
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0].Value, nil
}

// ReadHead returns etcd's head without checking its ancestry, for a Write that replaces everything.
func (c *Client) ReadHead(ctx context.Context, findKey KeyFinder) (*Head, error) {
	sealed, err := c.value(ctx, c.prefix+headKey)
	if err != nil {
		return nil, err
	}
	head, _, err := c.openHead(sealed, findKey)
	return head, err
}

// Handover returns what was written with the rotation that made a key, or nil.
func (c *Client) Handover(ctx context.Context, id envelope.KeyID) (envelope.Handover, error) {
	return c.value(ctx, c.prefix+handoverKeys+id.String())
}
