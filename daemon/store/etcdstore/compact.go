package etcdstore

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrMayNotCompact is in the error of Compact when trying again won't help.
var ErrMayNotCompact = errors.New("compaction covers all of etcd")

// Compact drops etcd's history before a revision that an earlier call returned, or nothing
// for 0. It returns the present revision. Compaction can't be limited to a prefix, so
// it is done only if neither call saw a key outside the prefix.
func (c *Client) Compact(ctx context.Context, revision int64) (int64, error) {
	present, err := c.checkAlone(ctx)
	if err != nil {
		return 0, err
	}
	// A revision of -1 counts as compacted already, so that request only tests the permission.
	if revision == 0 || revision > present {
		revision = -1
	}
	err = c.do(ctx, c.longTimeout, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Compact(ctx, revision)
		return err
	})
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return 0, fmt.Errorf("%w, and this etcd allows it only to the root role", ErrMayNotCompact)
	case errors.Is(err, rpctypes.ErrCompacted):
		return present, nil
	}
	return present, err
}

// checkAlone returns etcd's revision if it has no keys outside the prefix.
func (c *Client) checkAlone(ctx context.Context) (revision int64, err error) {
	// As the start of a range this is the lowest key, and as its end it means no limit.
	const open = "\x00"
	for _, outside := range [][2]string{{open, c.prefix}, {clientv3.GetPrefixRangeEnd(c.prefix), open}} {
		reply, err := c.get(ctx, c.longTimeout, outside[0], clientv3.WithRange(outside[1]), clientv3.WithCountOnly())
		switch {
		case errors.Is(err, rpctypes.ErrPermissionDenied):
			return 0, fmt.Errorf("%w, and pillard's etcd user may not see whether there are keys outside %s", ErrMayNotCompact, c.prefix)
		case err != nil:
			return 0, err
		case reply.Count > 0:
			return 0, fmt.Errorf("%w, which has keys outside %s", ErrMayNotCompact, c.prefix)
		}
		revision = reply.Header.Revision
	}
	return revision, nil
}
