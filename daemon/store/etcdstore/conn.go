package etcdstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"pillard/daemon/config"
	"pillard/saltbridge/errs"
)

// A conn uses one member until that fails. etcd's own client uses them in rotation,
// so one member that hangs would delay a share of all requests.
type conn struct {
	members []*clientv3.Client
	current atomic.Uint64
	// timeout is for small reads, and longTimeout for writes and large reads.
	timeout, longTimeout time.Duration
}

func newConn(c *config.Etcd) (*conn, error) {
	var secure *tls.Config
	if c.TLS() {
		var err error
		if secure, err = config.ClientTLS(c.CAFile, c.CertFile, c.KeyFile); err != nil {
			return nil, fmt.Errorf("etcd: %w", err)
		}
	}
	all := &conn{timeout: c.Timeout, longTimeout: 3 * c.Timeout}
	for _, endpoint := range c.Endpoints {
		member, err := clientv3.New(clientv3.Config{
			Endpoints: []string{endpoint}, TLS: secure, Logger: zap.NewNop(),
			// This count includes the first try. do retries, with the next member.
			MaxUnaryRetries:   1,
			DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: c.Timeout,
			DialOptions: []grpc.DialOption{
				grpc.WithChainUnaryInterceptor(failFast),
				grpc.WithConnectParams(grpc.ConnectParams{
					Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 400 * time.Millisecond},
					MinConnectTimeout: c.Timeout,
				}),
			},
		})
		if err != nil {
			all.Close()
			return nil, fmt.Errorf("can't use etcd's endpoint %s: %w", endpoint, err)
		}
		all.members = append(all.members, member)
	}
	return all, nil
}

// failFast makes a request fail with the cause if there is no connection. etcd's client would wait for one.
func failFast(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return invoke(ctx, method, req, reply, cc, append(opts[:len(opts):len(opts)], grpc.WaitForReady(false))...)
}

// Close ends the connections.
func (c *conn) Close() {
	for _, member := range c.members {
		_ = member.Close() // It only reports that requests were cancelled.
	}
}

// do sends a request, which must be safe to repeat, until a member answers it or the time is up.
func (c *conn) do(ctx context.Context, within time.Duration, request func(context.Context, *clientv3.Client) error) error {
	deadline, members := time.Now().Add(within), uint64(len(c.members))
	for tries := uint64(1); ; tries++ {
		at := c.current.Load()
		member := c.members[at%members]
		attempt, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), within/3)
		err := request(attempt, member)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !transient(err):
			return &refusalError{err}
		}
		c.current.CompareAndSwap(at, at+1)
		if time.Now().After(deadline) {
			return errs.Errorf(errs.Unavailable, "etcd is out of reach (%s: %s)", member.Endpoints()[0], status.Convert(err).Message()).
				WithHint("check that most of its members are up, and this master's network and certificates")
		}
		if tries%members == 0 {
			time.Sleep(25 * time.Millisecond)
		}
	}
}

// txn is do for one transaction.
func (c *conn) txn(ctx context.Context, within time.Duration, when []clientv3.Cmp, then []clientv3.Op) (reply *clientv3.TxnResponse, err error) {
	err = c.do(ctx, within, func(ctx context.Context, member *clientv3.Client) (err error) {
		reply, err = member.Txn(ctx).If(when...).Then(then...).Commit()
		return err
	})
	return reply, err
}

// get is do for one read.
func (c *conn) get(ctx context.Context, within time.Duration, key string, opts ...clientv3.OpOption) (reply *clientv3.GetResponse, err error) {
	err = c.do(ctx, within, func(ctx context.Context, member *clientv3.Client) (err error) {
		reply, err = member.Get(ctx, key, opts...)
		return err
	})
	return reply, err
}

// transient reports whether a retry, perhaps with another member, may succeed.
func transient(err error) bool {
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	switch code {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unknown, codes.Internal:
		return true
	}
	return errors.Is(err, rpctypes.ErrTooManyRequests)
}

// A refusalError is an error that etcd itself answered with.
type refusalError struct{ cause error }

func (e *refusalError) Error() string { return "etcd refused the request: " + e.cause.Error() }

func (e *refusalError) Unwrap() []error {
	hint := "see etcd's log"
	switch {
	case errors.Is(e.cause, rpctypes.ErrNoSpace):
		hint = "compact and defragment etcd, or raise its --quota-backend-bytes; then run: etcdctl alarm disarm"
	case errors.Is(e.cause, rpctypes.ErrPermissionDenied), errors.Is(e.cause, rpctypes.ErrUserEmpty):
		hint = "the etcd user that cert_file names needs readwrite on the prefix"
	}
	return []error{e.cause, errs.Errorf(errs.Unavailable, "%v", e).WithHint("%s", hint)}
}
