package api_test

import (
	"os"
	"testing"

	"pillard/daemon/store/etcdtest"
)

func TestMain(m *testing.M) { os.Exit(etcdtest.BothModes(m)) }
