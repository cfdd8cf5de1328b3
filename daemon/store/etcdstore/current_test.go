//go:build long

package etcdstore_test

import (
	"testing"
	"time"

	"pillard/daemon/store/etcdtest"
)

func TestAuthenticationOnACurrentEtcd(t *testing.T) {
	t.Parallel()
	reader := testAuthentication(t, etcdtest.StartCurrent(t))
	reader.compacting(time.Hour).start().warns("only to the root role")
}
