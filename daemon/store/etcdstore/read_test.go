package etcdstore_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
)

func TestRequestsShareOnlyACheckThatBeginsAfterThem(t *testing.T) {
	t.Parallel()
	a := first(t)
	link := etcdtest.NewLink(t, a.config.Etcd.Endpoints[0])
	b := a.another(link.URL).start()
	before := b.ReplicaStatus().Checks
	var readers sync.WaitGroup
	link.Cut(false, true)
	readers.Go(func() { _ = b.look() })
	// By now etcd has said that nothing is new, and that answer is on its way.
	time.Sleep(300 * time.Millisecond)
	a.set("a", 1)
	for range 100 {
		readers.Go(func() {
			if view, err := b.View(t.Context()); err != nil || contents(view)["a"] != 1 {
				t.Errorf("a request missed a write from before it: %v", err)
			}
		})
	}
	time.Sleep(300 * time.Millisecond)
	link.Cut(false, false)
	readers.Wait()
	if checks := b.ReplicaStatus().Checks - before; checks > 10 {
		t.Errorf("101 requests took %d checks", checks)
	}
}

func TestAReplicaThatIsFarBehindReadsEverythingAgain(t *testing.T) {
	t.Parallel()
	a := first(t)
	link := etcdtest.NewLink(t, a.config.Etcd.Endpoints[0])
	b := a.another(link.URL).start()
	must(t, a.write(values{"gone": 1, "changed": 1}))
	b.has(values{"gone": 1, "changed": 1})
	link.Cut(true, true)
	must(t, a.write(values{"gone": nil, "changed": 2}))
	// Thousands of writes would do the same.
	_, err := a.client().Delete(t.Context(), a.config.Etcd.Prefix+"gone.", clientv3.WithPrefix())
	must(t, err)
	link.Cut(false, false)
	b.has(values{"changed": 2})
}

func TestWithoutEtcdNothingIsServedUnlessTheConfigAllowsIt(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	strict := plan(t, etcdtest.At(t, etcd.URL)).hasty().start()
	lenient, brief := strict.another(), strict.another()
	lenient.config.Etcd.StaleFor, brief.config.Etcd.StaleFor = time.Hour, time.Second
	strict.set("a", 1)
	lenient.start()
	brief.start()
	etcd.Kill()
	fails(t, strict.look(), errs.Unavailable, "etcd is out of reach", "connection refused")
	fails(t, brief.look(), errs.Unavailable, "etcd is out of reach")
	lenient.has(values{"a": 1})
	if s := lenient.ReplicaStatus(); !s.Stale || s.StaleAnswers != 1 || strict.ReplicaStatus().Stale {
		t.Errorf("got %+v", s)
	}
	fails(t, lenient.write(values{"a": 2}), errs.Unavailable, "nothing was changed")
	lenient.start().has(values{"a": 1})
	fails(t, strict.start().look(), errs.Unavailable, "etcd is out of reach")
	fails(t, strict.another().try(), errs.Unavailable, "etcd is out of reach")

	etcd.Restart(t)
	strict.recovers().set("a", 3)
	lenient.recovers().has(values{"a": 3})
}

func TestTLSWithClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := etcdtest.Certificate(t, "server")
	clientCert, clientKey := etcdtest.Certificate(t, "client")
	strayCert, strayKey := etcdtest.Certificate(t, "stray")
	etcd, secure := etcdtest.Start(t), "https://"+etcdtest.FreeAddress()
	etcd.Kill()
	etcd.Restart(t, "--listen-client-urls", etcd.URL+","+secure,
		"--cert-file", serverCert, "--key-file", serverKey, "--client-cert-auth", "--trusted-ca-file", clientCert)
	with := func(ca, cert, key string) *master {
		m := plan(t, etcdtest.At(t, secure))
		m.config.Etcd.CAFile, m.config.Etcd.CertFile, m.config.Etcd.KeyFile = ca, cert, key
		return m
	}
	a := with(serverCert, clientCert, clientKey).start()
	a.set("a", 1)
	a.another().start().has(values{"a": 1})
	var tries sync.WaitGroup
	for want, m := range map[string]*master{
		"unknown authority":   with(strayCert, clientCert, clientKey),
		"out of reach":        with(serverCert, strayCert, strayKey),
		"is out of reach":     with(serverCert, "", ""),
		"can't use cert_file": with(serverCert, clientCert, strayKey),
		"no certificate":      with(serverKey, "", ""),
	} {
		tries.Go(func() {
			if err := m.hasty().try(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		})
	}
	tries.Wait()
}
