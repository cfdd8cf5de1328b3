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

// ErrAgain says that nothing was done, and that a try from the newest head may succeed.
var ErrAgain = errors.New("other masters kept changing the store")

// ErrDoubted is in the error of Fetch while another daemon calls Doubt.
var ErrDoubted = errors.New("etcd lacks writes that another master has seen")

// page is the number of parts in one reply.
const page = 512

// Fetch returns what has changed since base, or nil if nothing has. etcd's
// leader confirms that during the call. A base that is not from Advance gets every row.
// It sends no transaction, since an etcd that is full may refuse even one that only reads.
func (l *Ledger) Fetch(ctx context.Context, base *Head, keyer Keyer) (*Delta, error) {
	reply, err := l.get(ctx, l.timeout, l.prefix+headKey, clientv3.WithPrefix())
	switch {
	case err != nil:
		return nil, err
	case len(reply.Kvs) == 0 || string(reply.Kvs[0].Key) != l.prefix+headKey:
		return nil, errs.Errorf(errs.Unavailable, "etcd has no store under %s: it was wiped, or the config names another etcd or prefix", l.prefix).
			WithHint("to fill it, stop the pillard that has the newest replica and run: pillard etcd push; or restore a backup")
	case len(reply.Kvs) == 1 && base.sealed != nil && bytes.Equal(reply.Kvs[0].Value, base.sealed):
		return nil, nil
	}
	head, keys, err := l.openHead(reply.Kvs[0].Value, keyer)
	switch {
	case err != nil:
		return nil, err
	case !head.Includes(base):
		return nil, &lostError{head, errs.Errorf(errs.Unavailable,
			"etcd lacks writes that this master has seen, as after a restore from a snapshot: it is at %s, and the replica at %s", head, base).
			WithHint("stop this pillard; then keep its replica with: pillard etcd push, or give that up with: pillard etcd pull")}
	case len(reply.Kvs) > 1:
		return nil, doubted(keys, reply.Kvs[1].Value)
	}
	var d *Delta
	if base.sealed != nil {
		d, err = l.between(ctx, base, head, keys, reply.Header.Revision)
	}
	// A base that is older than the oldest of goneKeys gives a wrong sum too.
	if base.sealed == nil || errors.Is(err, errSum) {
		d, err = l.between(ctx, &Head{}, head, keys, reply.Header.Revision)
	}
	switch {
	case errors.Is(err, errSum):
		return nil, l.damaged(err.Error())
	case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, rpctypes.ErrFutureRev):
		return nil, ErrAgain
	}
	return d, err
}

var errSum = errors.New("some of its keys were changed, added or deleted")

// between reads the way from one head, which may be the zero head, to that of a revision.
func (l *Ledger) between(ctx context.Context, from, to *Head, keys *envelope.Keyring, revision int64) (*Delta, error) {
	reply, err := l.get(ctx, l.patience, l.key(goneKeys, from.Seq+1), clientv3.WithRange(l.key(goneKeys, math.MaxUint64)), clientv3.WithRev(revision))
	if err != nil {
		return nil, err
	}
	var gone, unswept []span
	for _, kv := range reply.Kvs {
		spans := decodeSpans(kv.Value)
		if gone = append(gone, spans...); string(kv.Key) == l.key(goneKeys, to.Seq) {
			unswept = spans
		}
	}
	d := &Delta{Head: to, Rows: map[string][]byte{}, Whole: from.sealed == nil}
	if err := l.dropInto(d, from, gone); err != nil {
		return nil, err
	}
	if err := l.readInto(ctx, d, keys, from.Next, revision, unswept); err != nil {
		return nil, err
	}
	sum := from.Sum
	sum.toggle(d.dropped...)
	if sum.toggle(d.added...); sum != to.Sum {
		return nil, errSum
	}
	return d, nil
}

// dropInto adds to d the packs of from that lie in gone.
func (l *Ledger) dropInto(d *Delta, from *Head, gone []span) error {
	if d.Whole {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.head != from {
		return ErrAgain
	}
	// A later span may reach across an earlier one.
	seen := map[*pack]bool{}
	for _, s := range gone {
		l.packs.Ascend(s.From, func(number uint64, p *pack) bool {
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
func (l *Ledger) readInto(ctx context.Context, d *Delta, keys *envelope.Keyring, next uint64, revision int64, skip []span) error {
	var (
		sealed []byte
		parts  uint64
	)
	for more := true; more && next < d.Head.Next; {
		reply, err := l.get(ctx, l.patience, l.key(packKeys, next),
			clientv3.WithRange(l.key(packKeys, d.Head.Next)), clientv3.WithLimit(page), clientv3.WithRev(revision))
		if err != nil {
			return err
		}
		more = reply.More
		for _, kv := range reply.Kvs {
			number, err := strconv.ParseUint(string(kv.Key[len(l.prefix+packKeys):]), 16, 64)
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

func (l *Ledger) value(ctx context.Context, key string) ([]byte, error) {
	reply, err := l.get(ctx, l.timeout, key)
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0].Value, nil
}

// Peek returns etcd's head, whatever its past, for a Write that replaces everything.
func (l *Ledger) Peek(ctx context.Context, keyer Keyer) (*Head, error) {
	sealed, err := l.value(ctx, l.prefix+headKey)
	if err != nil {
		return nil, err
	}
	head, _, err := l.openHead(sealed, keyer)
	return head, err
}

// Handover returns what was written with the rotation that made a key, or nil.
func (l *Ledger) Handover(ctx context.Context, id envelope.KeyID) (envelope.Handover, error) {
	return l.value(ctx, l.prefix+handoverKeys+id.String())
}
