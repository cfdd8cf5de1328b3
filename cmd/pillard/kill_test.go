package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

var kills = flag.Int("kills", 25, "how often TestKills kills the daemon")

// A counter is a value that one client raises as fast as it can.
type counter struct {
	name  string
	write func(c *wire.Client, n int) error
	// acked is the last number whose write returned.
	acked int
}

func counters() []*counter {
	minion := model.OnMinion("m")
	return []*counter{
		{name: "plain", write: func(c *wire.Client, n int) error {
			_, err := ops.Set.Call(c, apitest.Plain(minion, "plain", strconv.Itoa(n)))
			return err
		}},
		// Replacing a secret also erases pages of the file.
		{name: "secret", write: func(c *wire.Client, n int) error {
			op := ops.Rotate
			if n == 1 {
				op = ops.Set
			}
			_, err := op.Call(c, apitest.Secret(minion, "secret", strconv.Itoa(n)))
			return err
		}},
		{name: "left", write: func(c *wire.Client, n int) error {
			text := fmt.Appendf(nil, "{left: %d, padding: x%09000d, right: %[1]d}", n, n)
			_, err := ops.Import.Call(c, ops.ImportRequest{Place: ops.Place{Target: minion}, Format: "yaml", Text: text})
			return err
		}},
	}
}

// TestKills sends SIGKILL during first starts, writes and key rotations. After each, the daemon
// must start, have every write that it acknowledged, and be open to the recovery key.
func TestKills(t *testing.T) {
	r := newRig(t, "")
	r.addRecoveryKey()
	dice := rand.New(rand.NewPCG(1, uint64(*kills)))
	tally := map[string]int{}
	var all []*counter
	for kill := range *kills {
		if kill%5 == 0 {
			all = counters()
			tally[r.killFirstStart(dice)]++
		} else {
			rotating := kill%5 > 2
			writes, rotations := r.killAtWork(all, rotating, time.Duration(dice.Int64N(int64(80*time.Millisecond))))
			tally[map[bool]string{false: "kills during writes", true: "kills during writes and key rotations"}[rotating]]++
			tally["acknowledged writes"] += writes
			tally["acknowledged key rotations"] += rotations
		}
		r.start()
		r.checkSurvivors(all, tally)
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%s: %d", what, tally[what])
	}
}

// killFirstStart says how far the daemon had got.
func (r *rig) killFirstStart(dice *rand.Rand) string {
	r.end(syscall.SIGKILL)
	for _, name := range []string{"s", "state", "keys"} {
		r.must(os.RemoveAll(r.path(name)))
	}
	exists := func(name string) bool {
		_, err := os.Stat(r.path(name))
		return err == nil
	}
	r.spawn(r.command("pillard"))
	// Waiting for one of the files aims the kill at the few milliseconds that matter.
	cue := []string{"state", "keys", "keys/kek", "state/pillard.db"}[dice.IntN(4)]
	for deadline := time.Now().Add(time.Minute); !exists(cue); {
		if time.Now().After(deadline) {
			r.must(fmt.Errorf("the first start made no %s", cue))
		}
	}
	time.Sleep(time.Duration(dice.Int64N(int64(300 * time.Microsecond))))
	r.end(syscall.SIGKILL)
	switch {
	case exists("state/pillard.db"):
		return "first starts killed with key and store"
	case exists("keys/kek"):
		return "first starts killed with only the key"
	}
	return "first starts killed before the key"
}

// killAtWork kills the daemon a while after it has acknowledged a first write.
func (r *rig) killAtWork(all []*counter, rotating bool, after time.Duration) (writes, rotations int) {
	var clients sync.WaitGroup
	busy := make(chan struct{})
	begun := sync.OnceFunc(func() { close(busy) })
	repeat := func(step func(*wire.Client) error) {
		c, err := wire.Dial(r.path("s"))
		r.must(err)
		clients.Go(func() {
			defer c.Close()
			for err == nil {
				err = step(c)
				begun()
			}
			if errs.From(err).Code != errs.Unavailable {
				r.Errorf("a write failed: %v", err)
			}
		})
	}
	for _, counter := range all {
		writes -= counter.acked
		repeat(func(c *wire.Client) error {
			err := counter.write(c, counter.acked+1)
			if err == nil {
				counter.acked++
			}
			return err
		})
	}
	if rotating {
		repeat(func(c *wire.Client) error {
			_, err := ops.KeyRotate.Call(c, ops.None{})
			if err == nil {
				rotations++
			}
			return err
		})
	}
	<-busy
	time.Sleep(after)
	r.end(syscall.SIGKILL)
	clients.Wait()
	for _, counter := range all {
		writes += counter.acked
	}
	r.checkEscrow()
	return writes, rotations
}

// checkEscrow needs the daemon down, since a start writes the recovery copy anew.
func (r *rig) checkEscrow() {
	keys, err := envelope.Recover([]byte(r.read("state/recovery.age")), r.path("recovery.txt"))
	r.must(err)
	r.must(keys.Save(r.path("recovered")))
	r.must(os.RemoveAll(r.path("copy")))
	r.write("copy/pillard.db", r.read("state/pillard.db"))
	copied, err := store.Open(r.path("copy"), r.path("recovered"))
	r.must(err)
	r.must(copied.Close())
}

func (r *rig) checkSurvivors(all []*counter, tally map[string]int) {
	pillar := r.pillar("m")
	if pillar["_errors"] != "" || pillar["left"] != pillar["right"] {
		r.Fatalf("the pillar is broken, or has half of an import: %.100v", pillar)
	}
	for _, counter := range all {
		got, _ := strconv.Atoi(pillar[counter.name])
		if got != counter.acked && got != counter.acked+1 {
			r.Fatalf("%s is %d, but %d was acknowledged", counter.name, got, counter.acked)
		}
		tally["writes that were made, but not acknowledged"] += got - counter.acked
		counter.acked = got
	}
	if report := do(r, ops.Check, ops.None{}); len(report.Damaged)+len(report.File) > 0 {
		r.Fatalf("check found %+v", report)
	}
}
