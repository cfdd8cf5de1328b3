package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/wire"
)

// threeMembers starts an etcd whose clients reach it directly, and returns their URLs.
func threeMembers(b *testing.B) (endpoints []string) {
	for _, member := range etcdtest.Cluster(b, 3) {
		endpoints = append(endpoints, member.URL)
	}
	return endpoints
}

// BenchmarkEtcdRequest times warm requests and writes with a single master, and with etcd, in turns.
func BenchmarkEtcdRequest(b *testing.B) {
	const workers = 16
	r := typical(b).requests[0]
	req := r.packed(b, "web1")
	modes := []struct {
		name                 string
		options              livetest.Options
		conns                []*wire.Client
		alone, crowd, writes []float64
	}{
		{name: "single", options: livetest.Options{"pillar_roots": r.roots}},
		{name: "etcd", options: livetest.Options{"pillar_roots": r.roots, "etcd": livetest.Options{"endpoints": threeMembers(b)}}},
	}
	for i := range modes {
		socket := livetest.StartDaemon(b, modes[i].options).Socket
		for range workers {
			modes[i].conns = append(modes[i].conns, dial(b, socket))
		}
	}
	ask := func(c *wire.Client) (microseconds []float64) {
		for range 50 {
			got, start := answer{}, time.Now()
			if err := got.fetch(c, req); err != nil || got.failed() {
				b.Errorf("got %q, %v", got.data, err)
			}
			microseconds = append(microseconds, time.Since(start).Seconds()*1e6)
		}
		return microseconds
	}
	for b.Loop() {
		for i := range modes {
			m := &modes[i]
			m.alone = append(m.alone, ask(m.conns[0])...)
			var crowd sync.WaitGroup
			start := time.Now()
			for _, c := range m.conns {
				crowd.Go(func() { ask(c) })
			}
			crowd.Wait()
			m.crowd, start = append(m.crowd, 50*workers/time.Since(start).Seconds()), time.Now()
			at := ops.Address{Name: "written", Place: ops.Place{Target: model.OnMinion("web2")}}
			_, err := ops.Set.Call(m.conns[0], ops.SetRequest{RecordRequest: ops.RecordRequest{Address: at}, Text: ops.Input(start.String())})
			must(b, err)
			m.writes = append(m.writes, time.Since(start).Seconds()*1e3)
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, m := range modes {
		b.ReportMetric(median(m.alone), m.name+"-µs")
		b.ReportMetric(median(m.crowd), m.name+"-requests/s")
		b.ReportMetric(median(m.writes), m.name+"-write-ms")
	}
}

// BenchmarkEtcdCatchUp times a new master from its start to its first answer, with 100,000 records in etcd.
func BenchmarkEtcdCatchUp(b *testing.B) {
	const minions, each = 100, 1000
	endpoints := threeMembers(b)
	options := livetest.Options{"etcd": livetest.Options{"endpoints": endpoints}, "key_file": filepath.Join(b.TempDir(), "kek")}
	first := livetest.StartDaemon(b, options)
	c := dial(b, first.Socket)
	var text strings.Builder
	for i := range each {
		fmt.Fprintf(&text, "key%d: value number %[1]d\n", i)
	}
	for m := range minions {
		_, err := ops.Import.Call(c, ops.ImportRequest{Place: ops.Place{Target: model.OnMinion(fmt.Sprint("web", m))}, Format: "yaml", Text: ops.Input(text.String())})
		must(b, err)
	}
	var took, memory []float64
	for b.Loop() {
		start := time.Now()
		d := livetest.StartDaemon(b, options)
		state, err := ops.Status.Call(dial(b, d.Socket), ops.None{})
		if must(b, err); state.Records != minions*each {
			b.Fatalf("the new master has %d records", state.Records)
		}
		took, memory = append(took, time.Since(start).Seconds()), append(memory, megabytes(b, d, "VmHWM"))
		d.Stop()
	}
	start := time.Now()
	first.Ctl(b, "key", "rotate")
	b.ReportMetric(time.Since(start).Seconds(), "rotate-s")
	stored, err := etcdtest.Client(b, endpoints...).Get(b.Context(), "/pillard/", clientv3.WithPrefix())
	must(b, err)
	size := 0
	for _, kv := range stored.Kvs {
		size += len(kv.Key) + len(kv.Value)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(took), "catch-up-s")
	b.ReportMetric(median(memory), "peak-MB")
	b.ReportMetric(float64(size)/minions/each, "etcd-bytes/record")
}
