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

// A client stays with one member until that fails. etcd's own takes them in
// turn, so that one member that hangs would hold up a share of all requests.
type client struct {
	members []*clientv3.Client
	current atomic.Uint64
	// A check has timeout to succeed, and a request that writes or carries much data has patience.
	timeout, patience time.Duration
}

func newClient(c *config.Etcd) (*client, error) {
	var secure *tls.Config
	if c.TLS() {
		var err error
		if secure, err = config.ClientTLS(c.CAFile, c.CertFile, c.KeyFile); err != nil {
			return nil, fmt.Errorf("etcd: %w", err)
		}
	}
	all := &client{timeout: c.Timeout, patience: 3 * c.Timeout}
	for _, endpoint := range c.Endpoints {
		member, err := clientv3.New(clientv3.Config{
			Endpoints: []string{endpoint}, TLS: secure, Logger: zap.NewNop(),
			// It counts the first try. do makes the others, with the next member.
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

// failFast has a request say why there is no connection, where etcd's client would wait for one.
func failFast(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return invoke(ctx, method, req, reply, conn, append(opts[:len(opts):len(opts)], grpc.WaitForReady(false))...)
}

// Close ends the connections.
func (c *client) Close() {
	for _, member := range c.members {
		_ = member.Close() // It only reports that requests were cancelled.
	}
}

// do sends a request, which must be safe to repeat, until a member answers it or the time is up.
func (c *client) do(ctx context.Context, within time.Duration, request func(context.Context, *clientv3.Client) error) error {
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
		case !passing(err):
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
func (c *client) txn(ctx context.Context, within time.Duration, when []clientv3.Cmp, then []clientv3.Op) (reply *clientv3.TxnResponse, err error) {
	err = c.do(ctx, within, func(ctx context.Context, member *clientv3.Client) (err error) {
		reply, err = member.Txn(ctx).If(when...).Then(then...).Commit()
		return err
	})
	return reply, err
}

// get is do for one read.
func (c *client) get(ctx context.Context, within time.Duration, key string, opts ...clientv3.OpOption) (reply *clientv3.GetResponse, err error) {
	err = c.do(ctx, within, func(ctx context.Context, member *clientv3.Client) (err error) {
		reply, err = member.Get(ctx, key, opts...)
		return err
	})
	return reply, err
}

// passing reports whether another member, or a later try, may do better.
func passing(err error) bool {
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

// A refusalError is etcd's own answer.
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
