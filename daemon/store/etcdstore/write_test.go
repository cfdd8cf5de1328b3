package etcdstore_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"pillard/daemon/store"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func TestMastersAgreeAfterRandomWrites(t *testing.T) {
	t.Parallel()
	a, random, want := first(t), rand.New(rand.NewPCG(9, 9)), values{}
	masters := []*master{a, a.another().start(), a.another().start()}
	for round := range 80 {
		change := values{}
		for range []int{1, 1, 3, 300}[random.IntN(4)] {
			name := fmt.Sprint("key", random.IntN(600))
			size := []int{0, 0, 100, 5000}[random.IntN(4)]
			if random.IntN(200) == 0 {
				size = 140_000
			}
			if change[name] = nil; random.IntN(4) > 0 {
				change[name] = fmt.Sprint(round, strings.Repeat("x", size))
			}
		}
		m := masters[random.IntN(3)]
		if random.IntN(25) == 0 {
			m.start()
		}
		must(t, m.write(change))
		maps.Copy(want, change)
		maps.DeleteFunc(want, func(_ string, v value.Value) bool { return v == nil })
		masters[random.IntN(2)].has(want)
	}
	for _, m := range append(masters, a.another().start()) {
		if m.has(want); len(m.CheckFile()) > 0 {
			t.Errorf("the file differs from memory: %q", m.CheckFile())
		}
	}
}

func TestEtcdSeesNoNameValueOrKey(t *testing.T) {
	t.Parallel()
	etcd := etcdtest.Start(t)
	a := first(t, etcd.URL)
	b := a.another().start()
	a.set("canary-name", "canary-value")
	b.set("canary-secret", value.Conceal("canary-password"))
	must(t, a.RotateKey(t.Context(), func(*store.Tx, int) {}))
	b.has(values{"canary-name": "canary-value", "canary-secret": value.Conceal("canary-password")})
	hidden := append(rawKeys(t, a), []byte("canary"), []byte(a.config.Socket))
	files := filesUnder(t, etcd.Dir)
	if !bytes.Contains(files, []byte(a.config.Etcd.Prefix+"handover.")) {
		t.Fatal("these are not etcd's files")
	}
	for i, text := range hidden {
		if bytes.Contains(files, text) {
			t.Errorf("etcd's files hold item %d of %d", i, len(hidden))
		}
	}
}

func TestWhatIsReplacedLeavesEtcdAndEveryReplica(t *testing.T) {
	t.Parallel()
	a := first(t)
	b := a.another().start()
	for _, next := range []value.Value{value.Conceal("new"), nil} {
		before := a.keys("pack.")
		must(t, a.write(values{"pw": value.Conceal("old"), "neighbour": 1}))
		b.has(values{"pw": value.Conceal("old"), "neighbour": 1})
		holders := slices.DeleteFunc(a.keys("pack."), func(kv *keyValue) bool {
			return slices.ContainsFunc(before, func(old *keyValue) bool { return bytes.Equal(old.Key, kv.Key) })
		})
		// In bbolt a row's data follows its key, and begins with the wrapped data key.
		_, row, _ := bytes.Cut(b.file(), []byte("\x00pw\x00\x01"))
		a.set("pw", next)
		must(t, b.look())
		if len(holders) == 0 || bytes.Contains(slices.Concat(a.file(), b.file()), row[:60]) {
			t.Errorf("the secret was in %d keys, and a replica may still have it", len(holders))
		}
		for _, kv := range a.keys("") {
			if bytes.Equal(kv.Value, holders[0].Value) {
				t.Errorf("%s still has the old secret", kv.Key)
			}
		}
	}
}

func TestLargeWritesAreWholeToEveryReader(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"default limits": nil, "low limits": {"--max-txn-ops", "16", "--max-request-bytes", "131072"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := first(t, etcdtest.Start(t, flags...).URL)
			b := a.another().start()
			var (
				reader sync.WaitGroup
				done   atomic.Bool
			)
			reader.Go(func() {
				for !done.Load() {
					view, err := b.View(t.Context())
					if err != nil {
						t.Error(err)
						return
					}
					got, marks := contents(view), map[byte]int{}
					for _, v := range got {
						marks[v.(string)[0]]++
					}
					if len(marks) > 1 || len(got)%1501 != 0 {
						t.Errorf("a reader saw part of a write: %v", marks)
					}
					time.Sleep(10 * time.Millisecond)
				}
			})
			var want values
			for _, mark := range []string{"a", "b"} {
				want = many(1500, 1000, mark)
				want["huge"] = mark + strings.Repeat("x", 4<<20)
				must(t, a.write(want))
			}
			done.Store(true)
			reader.Wait()
			a.another().start().has(want)
		})
	}
}

// scattered fills a store with one value in each pack, and returns a change to every other one.
func scattered(m *master) (change, after values) {
	change, after = values{}, many(400, 5000, "a")
	must(m.t, m.write(after))
	for i, name := range slices.Sorted(maps.Keys(after)) {
		if i%2 == 0 {
			change[name] = nil
			delete(after, name)
		}
	}
	return change, after
}

func TestAWriterThatDiesBeforeItsSweepLeavesAWholeStore(t *testing.T) {
	t.Parallel()
	a := first(t)
	b := a.another().start()
	change, want := scattered(a)
	before := a.keys("pack.")
	must(t, a.write(change))
	swept := len(a.keys("pack."))
	if swept > len(before)-len(change)+2 {
		t.Fatalf("%d of %d packs are left", swept, len(before))
	}
	client := a.client()
	for _, kv := range before {
		_, err := client.Put(t.Context(), string(kv.Key), string(kv.Value))
		must(t, err)
	}
	b.has(want)
	a.another().start().has(want)
	if left := len(a.keys("pack.")); left > swept+2 {
		t.Errorf("the next write left %d packs, and not %d", left, swept)
	}
}

func TestALargeWriteThatIsCutShortLeavesNothing(t *testing.T) {
	t.Parallel()
	a := first(t)
	b, client := a.another().start(), a.client()
	ctx, cancel := context.WithCancel(t.Context())
	packs := client.Watch(t.Context(), a.config.Etcd.Prefix+"pack.", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-packs
	go func() { <-packs; cancel() }()
	err := a.Update(ctx, func(tx *store.Tx) error { put(tx, many(30, 1<<20, "a")); return nil })
	if err == nil || !strings.Contains(err.Error(), "nothing was changed") || len(a.keys("pack.")) < 10 {
		t.Fatalf("got %v, with %d packs", err, len(a.keys("pack.")))
	}
	b.has(values{})
	b.set("a", 1)
	if a.start().has(values{"a": 1}); len(a.keys("pack.")) > 5 {
		t.Errorf("%d packs are left", len(a.keys("pack.")))
	}
}

func TestAWriteWithoutAnAnswerIsMadeOnce(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"request", "reply"} {
		t.Run(lost, func(t *testing.T) {
			t.Parallel()
			a := first(t)
			direct := a.config.Etcd.Endpoints[0]
			link := etcdtest.NewLink(t, direct)
			b := a.another(link.URL, direct).hasty().start()
			runs := 0
			must(t, b.count(func() {
				runs++
				link.Cut(lost == "request", true)
			}))
			must(t, a.count(func() {}))
			link.Cut(false, false)
			time.Sleep(200 * time.Millisecond) // for the request that was held back
			if b.has(values{"n": 2}); runs != 1 {
				t.Errorf("the write was run %d times", runs)
			}
		})
	}
}

func TestAWriteWhoseOutcomeCannotBeLearnedSaysSo(t *testing.T) {
	t.Parallel()
	a := first(t)
	link := etcdtest.NewLink(t, a.config.Etcd.Endpoints[0])
	b := a.another(link.URL).hasty().start()
	fails(t, b.count(func() { link.Cut(false, true) }), errs.Uncertain, "it is not known whether")
	fails(t, b.count(func() {}), errs.Unavailable, "nothing was changed", "out of reach")
	a.has(values{"n": 1})
	link.Cut(false, false)
	must(t, b.recovers().count(func() {}))
	a.has(values{"n": 2})
}

func TestASlowWriteIsNotStarved(t *testing.T) {
	t.Parallel()
	a := first(t)
	var (
		busy   sync.WaitGroup
		done   atomic.Bool
		writes atomic.Int64
	)
	for _, m := range []*master{a.another().start(), a.another().start()} {
		busy.Go(func() {
			for !done.Load() {
				if err := m.count(func() {}); err != nil {
					t.Error(err)
				}
				writes.Add(1)
			}
		})
	}
	for range 5 {
		runs := 0
		must(t, a.count(func() { runs++; time.Sleep(100 * time.Millisecond) }))
		if runs > 2 {
			t.Errorf("a write was run %d times", runs)
		}
	}
	done.Store(true)
	busy.Wait()
	a.has(values{"n": int(writes.Load()) + 5})
}

func TestAMasterThatIsCutOffWithTheLockLosesIt(t *testing.T) {
	t.Parallel()
	a := first(t)
	link := etcdtest.NewLink(t, a.config.Etcd.Endpoints[0])
	b, runs := a.another(link.URL).start(), 0
	must(t, b.count(func() {
		switch runs++; runs {
		case 1:
			must(t, a.count(func() {}))
		case 2:
			link.Cut(true, true)
			must(t, a.count(func() {}))
			link.Cut(false, false)
		}
	}))
	a.has(values{"n": 3})
}

func TestAFullEtcdRefusesWritesTruthfully(t *testing.T) {
	t.Parallel()
	a := first(t, etcdtest.Start(t, "--quota-backend-bytes", "2000000").URL)
	want := values{}
	for i := 0; ; i++ {
		change := values{fmt.Sprint("key", i): strings.Repeat("x", 300_000)}
		if err := a.write(change); err != nil {
			fails(t, err, errs.Unavailable, "nothing was changed", "alarm disarm")
			break
		}
		maps.Copy(want, change)
		time.Sleep(30 * time.Millisecond) // etcd counts what it has flushed
	}
	// Its file may be past the quota, where it refuses even a transaction that only reads.
	a.has(want)
	a.start().has(want)
}
