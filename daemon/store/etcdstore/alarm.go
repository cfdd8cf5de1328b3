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

// AlarmLasts is more than the time for which one RaiseAlarm has effect.
const AlarmLasts = 2 * leaseSeconds * time.Second

// A rollbackError says that etcd's head lacks writes that the replica has.
type rollbackError struct {
	head *Head
	error
}

func (e *rollbackError) Unwrap() error { return e.error }

// RaiseAlarm takes an error of Fetch. If that says that etcd has lost writes, it sets the
// rollback alarm for a few seconds, which stops daemons that never saw those writes from
// answering. It does nothing if an admin has replaced the store since.
func (c *Client) RaiseAlarm(ctx context.Context, failure error, own *Head, keys *envelope.Keyring, name string) error {
	lost, ok := errors.AsType[*rollbackError](failure)
	if !ok || lost.head.Store != own.Store || lost.head.Replaced.After(own.Replaced) {
		return nil
	}
	lease, err := c.grant(ctx)
	if err != nil {
		return err
	}
	sealed := keys.Seal(lost.head.KeyID(), label(alarmKey), []byte(name))
	_, err = c.txn(ctx, c.timeout, []clientv3.Cmp{c.isHead(lost.head)},
		[]clientv3.Op{clientv3.OpPut(c.prefix+alarmKey, string(sealed), clientv3.WithLease(lease))})
	return err
}

func alarmError(keys *envelope.Keyring, sealed []byte) error {
	name, _ := keys.Open(label(alarmKey), sealed) // The message is clear without it.
	return fmt.Errorf("%w, %w", ErrAlarm, errs.Errorf(errs.Unavailable, "as after a restore from a snapshot: that master is %s", name).
		WithCommand("stop that master's pillard; there, keep its replica with: pillard etcd push, or give that up with", "pillard etcd pull"))
}
