package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// keptWrites is how far a reader may fall behind before it must read everything again.
const keptWrites = 4096

// A Write is a change to the rows as they were at Base.
type Write struct {
	Base *Head
	// Names lists the rows that change or, with Whole, all rows.
	Names []string
	Whole bool
	// Row returns any row's data as of after the write, or nil.
	Row func(name string) []byte

	// KEK may differ from Base's only with Whole.
	Keys     *envelope.Keyring
	KEK      envelope.KeyID
	Handover envelope.Handover
	// KeyFinder is needed to read a head that another daemon writes meanwhile.
	KeyFinder KeyFinder
	Erase     bool
	// Overrides is set when an admin replaces the whole store. Replicas at that head
	// or an earlier one accept the result, though it does not descend from theirs.
	Overrides *Head
}

// Commit writes all of w, or returns an error and writes none of it. Only the code
// errs.Uncertain leaves that open. Once the last request is sent, ctx can't cancel it.
func (l *Lock) Commit(ctx context.Context, w *Write) (*Delta, error) {
	d, err := l.commit(ctx, w)
	if refusal, ok := errors.AsType[*refusalError](err); ok {
		// This etcd's limits are lower than the defaults.
		switch {
		case errors.Is(refusal, rpctypes.ErrTooManyOps) && l.maxOps > 8:
			l.maxOps, err = l.maxOps/2, ErrRetry
		case (errors.Is(refusal, rpctypes.ErrRequestTooLarge) || strings.Contains(refusal.Error(), "larger than max")) && l.maxBytes > partBytes:
			l.maxBytes, err = l.maxBytes/2, ErrRetry
		}
	}
	return d, err
}

func (l *Lock) commit(ctx context.Context, w *Write) (*Delta, error) {
	head := w.Base.successor(cmp.Or(w.Overrides, w.Base), l.writer)
	d := &Delta{Head: head, Whole: w.Whole}
	names, dropped := w.Names, []span{{0, head.Next}}
	var err error
	if w.Whole {
		head.Sum = tag{}
	} else if d.dropped, dropped, err = l.packsOf(w.Base, w.Names); err != nil {
		return nil, err
	} else if err := l.sweep(ctx, w.Base); err != nil {
		return nil, err
	}
	for _, p := range d.dropped {
		names = append(names, p.keys...)
	}
	var parts [][]byte
	if d.added, parts, err = w.makePacks(names, head.Next); err != nil {
		return nil, err
	}
	var puts []clientv3.Op
	for _, part := range parts {
		puts, head.Next = append(puts, clientv3.OpPut(l.key(packKeys, head.Next), string(part))), head.Next+1
	}
	head.Sum.toggle(d.dropped...)
	head.Sum.toggle(d.added...)
	// One span always fits, so a Whole write leaves nothing to sweep.
	head.Unswept = len(dropped) > max(1, l.maxOps/2-maxFinalOps)
	last, err := l.finalOps(w, head, dropped)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(puts, last)
	staged := l.batchSize(all) < len(all)
	if !staged {
		last = all
	} else if err := l.stage(ctx, w.Base, puts); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := l.swap(ctx, w, head, last, staged); err != nil {
		return nil, err
	}
	_ = l.sweep(ctx, head) // The write stands, and the next one sweeps first.
	return d, nil
}

// packsOf returns the packs that hold the named rows, and the fewest spans that cover only those.
func (c *Client) packsOf(base *Head, names []string) (packs []*pack, spans []span, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.head != base {
		return nil, nil, ErrRetry
	}
	for _, name := range names {
		if p := c.packOf[name]; p != nil {
			packs = append(packs, p)
		}
	}
	slices.SortFunc(packs, func(a, b *pack) int { return cmp.Compare(a.From, b.From) })
	packs = slices.Compact(packs)
	var following *pack
	for _, p := range packs {
		if p == following {
			spans[len(spans)-1].To = p.To
		} else {
			spans = append(spans, p.span)
		}
		c.packs.Ascend(p.To, func(_ uint64, next *pack) bool {
			following = next
			return false
		})
	}
	return packs, spans, nil
}

// maxFinalOps is the most that finalOps returns, besides the deletions of dropped packs.
const maxFinalOps = 6

// finalOps encrypts head, and returns the operations that commit the write.
func (c *Client) finalOps(w *Write, head *Head, dropped []span) ([]clientv3.Op, error) {
	ops := []clientv3.Op{
		c.deletion(packKeys, span{head.Next, math.MaxUint64}),
		c.deletion(droppedKeys, span{0, max(head.Seq, keptWrites) - keptWrites}),
		clientv3.OpPut(c.key(droppedKeys, head.Seq), string(encodeSpans(dropped))),
	}
	if w.Erase {
		head.Erased = head.Seq
	}
	if w.Handover != nil {
		ops = append(ops, clientv3.OpPut(c.prefix+handoverKeys+w.KEK.String(), string(w.Handover)))
	}
	if w.Overrides != nil {
		head.Replaced, ops = head.Time, append(ops, clientv3.OpDelete(c.prefix+alarmKey))
	}
	for i := 0; i < len(dropped) && !head.Unswept; i++ {
		ops = append(ops, c.deletion(packKeys, dropped[i]))
	}
	plain, err := wire.Marshal(head)
	head.sealed = w.Keys.Seal(w.KEK, label(headKey), plain)
	return append(ops, clientv3.OpPut(c.prefix+headKey, string(head.sealed))), err
}

func (c *Client) deletion(kind string, s span) clientv3.Op {
	return clientv3.OpDelete(c.key(kind, s.From), clientv3.WithRange(c.key(kind, s.To)))
}

// batchSize returns how many of ops go into one request.
func (c *Client) batchSize(ops []clientv3.Op) int {
	size := 0
	for i, op := range ops {
		if size += len(op.KeyBytes()) + len(op.RangeBytes()) + len(op.ValueBytes()); i == c.maxOps || i > 0 && size > c.maxBytes {
			return i
		}
	}
	return len(ops)
}

// send runs ops in as many transactions as they need, each under the conditions when.
func (c *Client) send(ctx context.Context, ops []clientv3.Op, when ...clientv3.Cmp) error {
	for len(ops) > 0 {
		n := c.batchSize(ops)
		if reply, err := c.txn(ctx, c.longTimeout, when, ops[:n]); err != nil {
			return err
		} else if !reply.Succeeded {
			return ErrRetry
		}
		ops = ops[n:]
	}
	return nil
}

// stage writes packs ahead of the commit. Readers ignore them, since they are beyond base.Next.
func (l *Lock) stage(ctx context.Context, base *Head, puts []clientv3.Op) error {
	if err := l.Acquire(ctx); err != nil {
		return err
	}
	return l.send(ctx, puts, l.isHead(base), l.held())
}

// sweep deletes the packs that head's write dropped but could not delete in its own transaction.
func (c *Client) sweep(ctx context.Context, head *Head) error {
	if !head.Unswept {
		return nil
	}
	dropped, err := c.value(ctx, c.key(droppedKeys, head.Seq))
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	for _, s := range decodeSpans(dropped) {
		ops = append(ops, c.deletion(packKeys, s))
	}
	return c.send(ctx, ops, c.isHead(head))
}

// swap sends the request that changes the head, and finds out whether it did.
func (l *Lock) swap(ctx context.Context, w *Write, head *Head, ops []clientv3.Op, staged bool) error {
	var (
		reply *clientv3.TxnResponse
		sent  int
	)
	when := []clientv3.Cmp{l.isHead(w.Base), l.held()}
	err := l.do(ctx, l.longTimeout, func(ctx context.Context, member *clientv3.Client) (err error) {
		// A request that got no answer may still arrive. The retry keeps only the conditions that
		// can't become true again, so once it is answered, the first request can have no effect.
		if sent++; sent > 1 && !staged {
			when = when[:1]
		}
		reply, err = member.Txn(ctx).If(when...).Then(ops...).Else(clientv3.OpGet(l.prefix + headKey)).Commit()
		return err
	})
	var now []byte
	_, refused := errors.AsType[*refusalError](err)
	switch {
	case err == nil && reply.Succeeded:
		return nil
	case err == nil && sent == 1:
		return ErrRetry
	case err == nil:
		if found := reply.Responses[0].GetResponseRange().Kvs; len(found) > 0 {
			now = found[0].Value
		}
	case refused:
		// etcd applies the request that fills its quota, and then reports it as refused.
		now, _ = l.value(ctx, l.prefix+headKey)
		if now == nil && w.Base.sealed == nil && sent == 1 {
			return err
		}
	}
	if now != nil {
		found, _, unread := l.openHead(now, w.KeyFinder)
		switch {
		case unread != nil:
			err = unread
		case found.Writers[head.By] >= head.Seq:
			return nil
		case err == nil:
			return ErrRetry
		case sent == 1:
			return err
		}
	}
	// Head.Includes assumes that a writer knows which of its writes succeeded, so take a new ID.
	l.writer = rand.Uint64()
	return errs.Errorf(errs.Uncertain, "it is not known whether the change was made: %v", cmp.Or(err, errors.New("etcd has no store"))).
		WithTerminalHint("it was made whole or not at all; once etcd is back, see pillarctl audit before you repeat it")
}
