package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

// DoubtLasts is ample time for the last Doubt to lapse.
const DoubtLasts = 2 * leaseSeconds * time.Second

// A lostError has the head that lacks a replica's writes.
type lostError struct {
	head *Head
	error
}

func (e *lostError) Unwrap() error { return e.error }

// Doubt takes an error of Fetch. If etcd has lost writes that own has, it stops
// the other daemons, which may not have seen them, from answering for a while.
// It leaves alone a store that an admin has put there since.
func (l *Ledger) Doubt(ctx context.Context, failure error, own *Head, keys *envelope.Keyring, name string) error {
	lost, ok := errors.AsType[*lostError](failure)
	if !ok || lost.head.Store != own.Store || lost.head.Settled.After(own.Settled) {
		return nil
	}
	lease, err := l.grant(ctx)
	if err != nil {
		return err
	}
	sealed := keys.Seal(lost.head.KeyID(), label(doubtKey), []byte(name))
	_, err = l.txn(ctx, l.timeout, []clientv3.Cmp{l.holds(lost.head)},
		[]clientv3.Op{clientv3.OpPut(l.prefix+doubtKey, string(sealed), clientv3.WithLease(lease))})
	return err
}

func doubted(keys *envelope.Keyring, sealed []byte) error {
	name, _ := keys.Open(label(doubtKey), sealed) // The message is clear without it.
	return fmt.Errorf("%w, %w", ErrDoubted, errs.Errorf(errs.Unavailable, "as after a restore from a snapshot: that master is %s", name).
		WithHint("stop that master's pillard; there, keep its replica with: pillard etcd push, or give that up with: pillard etcd pull"))
}
