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
	// leaseSeconds is how long a daemon that dies with the lock blocks other writers.
	leaseSeconds = 5
	longestWait  = 2 * time.Minute
)

// A Lock is the write lock, for the attempts of one write. The first attempt does not
// acquire it, and succeeds only if no one holds it. A write that has lost a race, or is too
// large for one request, joins the queue for it, so no write can be overtaken for ever.
//
// etcd's concurrency.Mutex does not serve here. It is bound to one clientv3.Client, and so to
// one member (see conn), and waits on a watch there. If that member hangs, the wait can only
// be cancelled, which gives up the place in the queue. Lock polls, through any member.
type Lock struct {
	*Client
	lease clientv3.LeaseID
	// joined is the revision at which this lock joined the queue, or 0.
	joined int64
	stop   func()
}

// NewLock returns a lock that is not yet held. Release it before making another.
func (c *Client) NewLock() *Lock { return &Lock{Client: c} }

func (c *Client) grant(ctx context.Context) (lease clientv3.LeaseID, err error) {
	err = c.do(ctx, c.timeout, func(ctx context.Context, member *clientv3.Client) error {
		reply, err := member.Grant(ctx, leaseSeconds)
		if err == nil {
			lease = reply.ID
		}
		return err
	})
	return lease, err
}

func (l *Lock) queueKey() string { return l.key(lockKeys, uint64(l.lease)) }

// held is a transaction's condition that this write may go ahead. Once it is
// false for a lock in the queue, it stays false.
func (l *Lock) held() clientv3.Cmp {
	if l.joined == 0 {
		return clientv3.Compare(clientv3.CreateRevision(l.prefix+lockKeys), "=", 0).WithPrefix()
	}
	return clientv3.Compare(clientv3.CreateRevision(l.queueKey()), "=", l.joined)
}

// Acquire returns once no other daemon can write.
func (l *Lock) Acquire(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < longestWait; {
		if l.joined == 0 {
			if err := l.queue(ctx); errors.Is(err, rpctypes.ErrLeaseNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		reply, err := l.txn(ctx, l.timeout, []clientv3.Cmp{l.held()}, []clientv3.Op{clientv3.OpGet(l.prefix+lockKeys, clientv3.WithFirstCreate()...)})
		switch {
		case err != nil:
			return err
		case !reply.Succeeded:
			l.Release()
		case reply.Responses[0].GetResponseRange().Kvs[0].CreateRevision == l.joined:
			return nil
		default:
			time.Sleep(min(time.Millisecond+time.Since(began)/8, 100*time.Millisecond))
		}
	}
	return errs.Errorf(errs.Unavailable, "another master has been writing to etcd for %s", longestWait).WithHint("try again when it has finished")
}

func (l *Lock) queue(ctx context.Context) error {
	l.Release()
	lease, err := l.grant(ctx)
	if err != nil {
		return err
	}
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.lease, l.stop = lease, stop
	go l.renew(alive, lease)
	reply, err := l.txn(ctx, l.timeout, nil, []clientv3.Op{clientv3.OpPut(l.queueKey(), "", clientv3.WithLease(lease)), clientv3.OpGet(l.queueKey())})
	if err == nil {
		l.joined = reply.Responses[1].GetResponseRange().Kvs[0].CreateRevision
	}
	return err
}

// renew keeps a lease alive. It ignores failures, since each write checks that the lock is still held.
func (c *Client) renew(ctx context.Context, lease clientv3.LeaseID) {
	repeat.Every(ctx, time.Second, func() {
		_ = c.do(ctx, leaseSeconds*time.Second, func(ctx context.Context, member *clientv3.Client) error {
			_, err := member.KeepAliveOnce(ctx, lease)
			return err
		})
	})
}

// Release leaves the queue. If etcd is unreachable, the lease expires instead.
func (l *Lock) Release() {
	if l.stop == nil {
		return
	}
	l.stop()
	_ = l.do(context.Background(), l.timeout/2, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Revoke(ctx, l.lease)
		return err
	})
	l.stop, l.joined = nil, 0
}
