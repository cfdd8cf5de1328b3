package bench

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/wire"
)

// With this variable the test binary is the echo, which must be a process of its own as the daemon is.
const echoSocket = "PILLARD_BENCH_ECHO"

func TestMain(m *testing.M) {
	if path := os.Getenv(echoSocket); path != "" {
		panic(echo(path))
	}
	os.Exit(m.Run())
}

// echo answers each frame of one client with the frame that it read from standard input.
func echo(path string) error {
	reply, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	c, err := l.Accept()
	for conn := wire.NewConn(c, 1<<30, 0); err == nil; {
		if _, _, err = conn.ReceiveRequest(); err == nil {
			err = conn.Send(wire.KindOK, wire.Raw(reply))
		}
	}
	return err
}

func dial(b testing.TB, socket string) *wire.Client {
	c, err := wire.Dial(socket)
	must(b, err)
	b.Cleanup(func() { _ = c.Close() })
	return c
}

// packed returns a request as the shim would send it for a minion.
func (r request) packed(b testing.TB, minion string) ops.PillarRequest {
	grains := map[string]any{}
	maps.Copy(grains, r.Grains)
	grains["id"] = minion
	data, err := wire.Marshal(grains)
	must(b, err)
	return ops.PillarRequest{Minion: minion, Grains: data}
}

// An answer is kept as it came, so that the client's own decoding is not what is measured.
type answer struct{ data []byte }

func (a *answer) fetch(c *wire.Client, req ops.PillarRequest) error {
	return c.Call(string(ops.Pillar), req, (*wire.Raw)(&a.data))
}

func (a *answer) failed() bool { return !bytes.Contains(a.data, []byte("\xa6errors\x90")) }

// mustFetch asks for a minion's pillar, which must have no errors.
func (r request) mustFetch(b testing.TB, c *wire.Client, minion string) answer {
	var got answer
	if must(b, got.fetch(c, r.packed(b, minion))); got.failed() {
		b.Fatalf("got %.2000q", got.data)
	}
	return got
}

// BenchmarkSocket compares a warm request with an echo of the same bytes.
func BenchmarkSocket(b *testing.B) {
	r := typical(b).requests[0]
	req, daemon := r.packed(b, "web1"), dial(b, livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots}).Socket)
	got := r.mustFetch(b, daemon, "web1")
	path := filepath.Join(b.TempDir(), "echo")
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env, cmd.Stdin = append(os.Environ(), echoSocket+"="+path), bytes.NewReader(slices.Clone(got.data))
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	livetest.WaitFor(b, "the echo", func() bool { _, err := os.Stat(path); return err == nil })
	clients := []*wire.Client{dial(b, path), daemon}
	var took [2][]float64
	for b.Loop() {
		// In runs, since a process that has just answered wakes faster.
		for i, c := range clients {
			for range 100 {
				start := time.Now()
				must(b, got.fetch(c, req))
				took[i] = append(took[i], time.Since(start).Seconds()*1e6)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(got.data)), "bytes")
	b.ReportMetric(median(took[0]), "echo-µs")
	b.ReportMetric(median(took[1]), "pillard-µs")
	b.ReportMetric(median(took[1])/median(took[0]), "x-echo")
}

// megabytes reads one figure of a daemon's memory, such as VmRSS.
func megabytes(b testing.TB, d *livetest.Daemon, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.PID()))
	must(b, err)
	kB, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
	must(b, err)
	return float64(kB) * 1024 / 1e6
}

// BenchmarkMemory has many distinct minions ask once, on the trees in $TREES or on a generated one.
func BenchmarkMemory(b *testing.B) {
	trees := named(b)
	if len(trees) == 0 {
		trees = []tree{typical(b)}
	}
	for _, t := range trees {
		for _, minions := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d minions", t.name, minions), func(b *testing.B) {
				d := livetest.StartDaemon(b, livetest.Options{"pillar_roots": t.requests[0].roots})
				c, start := dial(b, d.Socket), time.Now()
				for i := range minions {
					r := t.requests[i%len(t.requests)]
					r.mustFetch(b, c, fmt.Sprint(r.Minion, "-", i))
				}
				b.ReportMetric(time.Since(start).Seconds()*1e9/float64(minions), "ns/op")
				d.Ctl(b, "status")
				b.ReportMetric(megabytes(b, d, "VmHWM"), "peak-MB")
			})
		}
	}
}

// BenchmarkSoak keeps 64 connections asking, each without a pause, while a file
// is edited and a value is written ten times a second. It runs for -benchtime.
func BenchmarkSoak(b *testing.B) {
	const connections, minions = 64, 1000
	r := typical(b).requests[0]
	dir := r.roots["base"][0]
	d := livetest.StartDaemon(b, livetest.Options{"pillar_roots": r.roots})
	writer := dial(b, d.Socket)
	var round atomic.Int64
	change := func() {
		mark := fmt.Sprintf("%09d", round.Load()+1)
		livetest.Write(b, dir, map[string]string{"draft": "edited: edit-" + mark})
		must(b, os.Rename(filepath.Join(dir, "draft"), filepath.Join(dir, "apps", "app19.sls")))
		at := ops.Address{Name: "written", Place: ops.Place{Target: model.Root()}}
		_, err := ops.Set.Call(writer, ops.SetRequest{RecordRequest: ops.RecordRequest{Address: at}, Text: ops.Input("write-" + mark)})
		must(b, err)
		round.Add(1)
	}
	change()
	var (
		workers sync.WaitGroup
		stop    atomic.Bool
		took    [connections][]float64
		reqs    [minions]ops.PillarRequest
	)
	for i := range reqs {
		reqs[i] = r.packed(b, fmt.Sprint("web", i))
	}
	for w := range connections {
		c := dial(b, d.Socket)
		workers.Go(func() {
			for i := w; !stop.Load(); i += connections {
				var got answer
				least, start := fmt.Sprintf("%09d", round.Load()), time.Now()
				err := got.fetch(c, reqs[i%minions])
				took[w] = append(took[w], time.Since(start).Seconds()*1e3)
				if err != nil || got.failed() || got.mark("edit-") < least || got.mark("write-") < least {
					b.Errorf("after round %s: error %v, edit %q, write %q", least, err, got.mark("edit-"), got.mark("write-"))
					return
				}
			}
		})
	}
	var memory []float64
	for b.Loop() {
		time.Sleep(100 * time.Millisecond)
		change()
		memory = append(memory, megabytes(b, d, "VmRSS"))
	}
	stop.Store(true)
	workers.Wait()
	all, quarter := slices.Concat(took[:]...), max(len(memory)/4, 1)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(all))/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(median(all), "median-ms")
	b.ReportMetric(quantile(all, 0.99), "p99-ms")
	b.ReportMetric(median(memory[min(quarter, len(memory)-1):][:quarter]), "second-quarter-MB")
	b.ReportMetric(median(memory[len(memory)-quarter:]), "last-quarter-MB")
}

// mark returns the round that follows a prefix in the answer.
func (a *answer) mark(prefix string) string {
	_, rest, _ := bytes.Cut(a.data, []byte(prefix))
	return string(rest[:min(len(rest), 9)])
}
