package etcdstore

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/repeat"
	"pillard/saltbridge/errs"
)

const (
	// leaseSeconds is how long a daemon that has died holds up the others' writes.
	leaseSeconds = 5
	longestWait  = 2 * time.Minute
)

// A Turn is one write's tries. The first needs no place in the queue, and
// succeeds only while that is empty. A write that has lost a race, or is too
// large for one request, queues up, so none can be overtaken for ever.
type Turn struct {
	*Ledger
	lease clientv3.LeaseID
	// place is the revision at which the turn joined the queue, or 0.
	place int64
	stop  func()
}

// Begin returns a turn, which must be ended before the next begins.
func (l *Ledger) Begin() *Turn { return &Turn{Ledger: l} }

func (l *Ledger) grant(ctx context.Context) (lease clientv3.LeaseID, err error) {
	err = l.do(ctx, l.timeout, func(ctx context.Context, member *clientv3.Client) error {
		reply, err := member.Grant(ctx, leaseSeconds)
		if err == nil {
			lease = reply.ID
		}
		return err
	})
	return lease, err
}

func (t *Turn) ticket() string { return t.key(turnKeys, uint64(t.lease)) }

// mine is true in a transaction if the turn may write. Once false for a turn in the queue, it stays so.
func (t *Turn) mine() clientv3.Cmp {
	if t.place == 0 {
		return clientv3.Compare(clientv3.CreateRevision(t.prefix+turnKeys), "=", 0).WithPrefix()
	}
	return clientv3.Compare(clientv3.CreateRevision(t.ticket()), "=", t.place)
}

// Wait returns once no other daemon can write.
func (t *Turn) Wait(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < longestWait; {
		if t.place == 0 {
			if err := t.queue(ctx); errors.Is(err, rpctypes.ErrLeaseNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		reply, err := t.txn(ctx, t.timeout, []clientv3.Cmp{t.mine()}, []clientv3.Op{clientv3.OpGet(t.prefix+turnKeys, clientv3.WithFirstCreate()...)})
		switch {
		case err != nil:
			return err
		case !reply.Succeeded:
			t.End()
		case reply.Responses[0].GetResponseRange().Kvs[0].CreateRevision == t.place:
			return nil
		default:
			time.Sleep(min(time.Millisecond+time.Since(began)/8, 100*time.Millisecond))
		}
	}
	return errs.Errorf(errs.Unavailable, "another master has been writing to etcd for %s", longestWait).WithHint("try again when it has finished")
}

func (t *Turn) queue(ctx context.Context) error {
	t.End()
	lease, err := t.grant(ctx)
	if err != nil {
		return err
	}
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	t.lease, t.stop = lease, stop
	go t.renew(alive, lease)
	reply, err := t.txn(ctx, t.timeout, nil, []clientv3.Op{clientv3.OpPut(t.ticket(), "", clientv3.WithLease(lease)), clientv3.OpGet(t.ticket())})
	if err == nil {
		t.place = reply.Responses[1].GetResponseRange().Kvs[0].CreateRevision
	}
	return err
}

// renew may fail, since each write checks that the turn still has its place.
func (l *Ledger) renew(ctx context.Context, lease clientv3.LeaseID) {
	repeat.Every(ctx, time.Second, func() {
		_ = l.do(ctx, leaseSeconds*time.Second, func(ctx context.Context, member *clientv3.Client) error {
			_, err := member.KeepAliveOnce(ctx, lease)
			return err
		})
	})
}

// End leaves the queue. Should etcd not hear of it, the lease runs out.
func (t *Turn) End() {
	if t.stop == nil {
		return
	}
	t.stop()
	_ = t.do(context.Background(), t.timeout/2, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Revoke(ctx, t.lease)
		return err
	})
	t.stop, t.place = nil, 0
}
