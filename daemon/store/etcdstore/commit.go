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
	// Keyer is for a head that another daemon writes meanwhile.
	Keyer Keyer
	Erase bool
	// Settles marks a Whole write as an admin's decision, which replicas at that head or before follow too.
	Settles *Head
}

// Commit makes all of w, or with ErrAgain or any other error none of it. The
// exception is an error with the code errs.Uncertain. Once the last request is sent, ctx no longer counts.
func (t *Turn) Commit(ctx context.Context, w *Write) (*Delta, error) {
	d, err := t.commit(ctx, w)
	if refusal, ok := errors.AsType[*refusalError](err); ok {
		// This etcd's limits are lower than the defaults.
		switch {
		case errors.Is(refusal, rpctypes.ErrTooManyOps) && t.maxOps > 8:
			t.maxOps, err = t.maxOps/2, ErrAgain
		case (errors.Is(refusal, rpctypes.ErrRequestTooLarge) || strings.Contains(refusal.Error(), "larger than max")) && t.maxBytes > partBytes:
			t.maxBytes, err = t.maxBytes/2, ErrAgain
		}
	}
	return d, err
}

func (t *Turn) commit(ctx context.Context, w *Write) (*Delta, error) {
	head := w.Base.successor(cmp.Or(w.Settles, w.Base), t.writer)
	d := &Delta{Head: head, Whole: w.Whole}
	names, gone := w.Names, []span{{0, head.Next}}
	var err error
	if w.Whole {
		head.Sum = tag{}
	} else if d.dropped, gone, err = t.holding(w.Base, w.Names); err != nil {
		return nil, err
	} else if err := t.sweep(ctx, w.Base); err != nil {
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
		puts, head.Next = append(puts, clientv3.OpPut(t.key(packKeys, head.Next), string(part))), head.Next+1
	}
	head.Sum.toggle(d.dropped...)
	head.Sum.toggle(d.added...)
	// One span always fits, so a Whole write leaves nothing to sweep.
	head.Unswept = len(gone) > max(1, t.maxOps/2-closingOps)
	last, err := t.closing(w, head, gone)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(puts, last)
	staged := t.fitting(all) < len(all)
	if !staged {
		last = all
	} else if err := t.stage(ctx, w.Base, puts); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := t.swap(ctx, w, head, last, staged); err != nil {
		return nil, err
	}
	_ = t.sweep(ctx, head) // The write stands, and the next one sweeps first.
	return d, nil
}

// holding returns the packs that hold rows, and the fewest spans that cover those and no other.
func (l *Ledger) holding(base *Head, names []string) (packs []*pack, spans []span, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.head != base {
		return nil, nil, ErrAgain
	}
	for _, name := range names {
		if p := l.home[name]; p != nil {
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
		l.packs.Ascend(p.To, func(_ uint64, next *pack) bool {
			following = next
			return false
		})
	}
	return packs, spans, nil
}

// closingOps is the most that closing returns, beside the deletion of dropped packs.
const closingOps = 6

// closing seals head, and returns the operations that make it etcd's.
func (l *Ledger) closing(w *Write, head *Head, gone []span) ([]clientv3.Op, error) {
	ops := []clientv3.Op{
		l.deletion(packKeys, span{head.Next, math.MaxUint64}),
		l.deletion(goneKeys, span{0, max(head.Seq, keptWrites) - keptWrites}),
		clientv3.OpPut(l.key(goneKeys, head.Seq), string(encodeSpans(gone))),
	}
	if w.Erase {
		head.Erased = head.Seq
	}
	if w.Handover != nil {
		ops = append(ops, clientv3.OpPut(l.prefix+handoverKeys+w.KEK.String(), string(w.Handover)))
	}
	if w.Settles != nil {
		head.Settled, ops = head.Time, append(ops, clientv3.OpDelete(l.prefix+doubtKey))
	}
	for i := 0; i < len(gone) && !head.Unswept; i++ {
		ops = append(ops, l.deletion(packKeys, gone[i]))
	}
	plain, err := wire.Marshal(head)
	head.sealed = w.Keys.Seal(w.KEK, label(headKey), plain)
	return append(ops, clientv3.OpPut(l.prefix+headKey, string(head.sealed))), err
}

func (l *Ledger) deletion(kind string, s span) clientv3.Op {
	return clientv3.OpDelete(l.key(kind, s.From), clientv3.WithRange(l.key(kind, s.To)))
}

// fitting returns how many of ops go into one request.
func (l *Ledger) fitting(ops []clientv3.Op) int {
	size := 0
	for i, op := range ops {
		if size += len(op.KeyBytes()) + len(op.RangeBytes()) + len(op.ValueBytes()); i == l.maxOps || i > 0 && size > l.maxBytes {
			return i
		}
	}
	return len(ops)
}

// send runs ops in as many requests as they need, each on a condition.
func (l *Ledger) send(ctx context.Context, ops []clientv3.Op, when ...clientv3.Cmp) error {
	for len(ops) > 0 {
		n := l.fitting(ops)
		if reply, err := l.txn(ctx, l.patience, when, ops[:n]); err != nil {
			return err
		} else if !reply.Succeeded {
			return ErrAgain
		}
		ops = ops[n:]
	}
	return nil
}

// stage puts packs beyond base's Next, where no reader looks.
func (t *Turn) stage(ctx context.Context, base *Head, puts []clientv3.Op) error {
	if err := t.Wait(ctx); err != nil {
		return err
	}
	return t.send(ctx, puts, t.holds(base), t.mine())
}

// sweep deletes the packs that head's write dropped and left.
func (l *Ledger) sweep(ctx context.Context, head *Head) error {
	if !head.Unswept {
		return nil
	}
	gone, err := l.value(ctx, l.key(goneKeys, head.Seq))
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	for _, s := range decodeSpans(gone) {
		ops = append(ops, l.deletion(packKeys, s))
	}
	return l.send(ctx, ops, l.holds(head))
}

// swap sends the request that changes the head, and finds out whether it did.
func (t *Turn) swap(ctx context.Context, w *Write, head *Head, ops []clientv3.Op, staged bool) error {
	var (
		reply *clientv3.TxnResponse
		sent  int
	)
	when := []clientv3.Cmp{t.holds(w.Base), t.mine()}
	err := t.do(ctx, t.patience, func(ctx context.Context, member *clientv3.Client) (err error) {
		// A request that got no answer may yet arrive. Its repeat keeps only the conditions
		// that can't come true again, so after an answer to that, the first can do nothing.
		if sent++; sent > 1 && !staged {
			when = when[:1]
		}
		reply, err = member.Txn(ctx).If(when...).Then(ops...).Else(clientv3.OpGet(t.prefix + headKey)).Commit()
		return err
	})
	var now []byte
	_, refused := errors.AsType[*refusalError](err)
	switch {
	case err == nil && reply.Succeeded:
		return nil
	case err == nil && sent == 1:
		return ErrAgain
	case err == nil:
		if found := reply.Responses[0].GetResponseRange().Kvs; len(found) > 0 {
			now = found[0].Value
		}
	case refused:
		// etcd applies the request that fills its quota, and then reports it as refused.
		now, _ = t.value(ctx, t.prefix+headKey)
		if now == nil && w.Base.sealed == nil && sent == 1 {
			return err
		}
	}
	if now != nil {
		found, _, unread := t.openHead(now, w.Keyer)
		switch {
		case unread != nil:
			err = unread
		case found.Writers[head.By] >= head.Seq:
			return nil
		case err == nil:
			return ErrAgain
		case sent == 1:
			return err
		}
	}
	// Head.Includes relies on a writer's knowing its own writes.
	t.writer = rand.Uint64()
	return errs.Errorf(errs.Uncertain, "it is not known whether the change was made: %v", cmp.Or(err, errors.New("etcd has no store"))).
		WithHint("it was made whole or not at all; once etcd is back, see pillarctl audit before you repeat it")
}
