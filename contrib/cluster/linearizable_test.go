package cluster

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/wire"
)

// A step reads a minion's one value or, if it has a mark, writes it. With ifVersion that is a compare-and-swap.
type step struct {
	minion, mark string
	ifVersion    *int
}

// A register is the value's state. Its version counts the writes, so one that is made twice shows.
type register struct {
	mark    string
	version int
}

// An outcome has the register for a read, whose version is -1 if it came in a pillar.
type outcome struct {
	register
	conflict, unknown bool
}

func registers() porcupine.Model {
	return porcupine.Model{
		Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
			byMinion := map[string][]porcupine.Operation{}
			for _, op := range history {
				byMinion[op.Input.(step).minion] = append(byMinion[op.Input.(step).minion], op)
			}
			for _, part := range byMinion {
				parts = append(parts, part)
			}
			return parts
		},
		Init: func() any { return register{} },
		Step: func(state, input, output any) (bool, any) {
			r, in, out := state.(register), input.(step), output.(outcome)
			switch {
			case in.mark == "":
				return out.mark == r.mark && (out.version == r.version || out.version < 0), r
			case in.ifVersion != nil && *in.ifVersion != r.version:
				return out.conflict || out.unknown, r
			}
			return !out.conflict, register{in.mark, r.version + 1}
		},
	}
}

// A client keeps making random steps through one daemon after another.
type client struct {
	sockets []string
	conns   [3]*wire.Client
	history []porcupine.Operation
	// failed counts the steps that certainly did nothing. They are left out, so a mark of theirs that is read fails the check.
	failed int
}

func (c *client) do(daemon int, in step, asPillar bool, epoch time.Time) (out outcome, err error) {
	if c.conns[daemon] == nil {
		if c.conns[daemon], err = wire.Dial(c.sockets[daemon]); err != nil {
			return out, err
		}
	}
	op := porcupine.Operation{Input: in, Call: int64(time.Since(epoch))}
	out, err = send(c.conns[daemon], in, asPillar)
	if op.Return = int64(time.Since(epoch)); err != nil {
		hungUp := strings.Contains(err.Error(), "hung up")
		if hungUp {
			_ = c.conns[daemon].Close()
			c.conns[daemon] = nil
		}
		if c.failed++; in.mark == "" || !hungUp && errs.From(err).Code != errs.Uncertain {
			return out, err
		}
		out.unknown, op.Return = true, math.MaxInt64
	}
	op.Output = out
	c.history = append(c.history, op)
	return out, err
}

// A large value takes several requests to etcd.
const padding = 1200 << 10

func send(conn *wire.Client, in step, asPillar bool) (out outcome, err error) {
	at := ops.Address{Name: "v", Place: ops.Place{Target: model.OnMinion(in.minion)}}
	switch {
	case in.mark != "":
		text := in.mark
		if strings.HasSuffix(text, "!") {
			text += strings.Repeat(" ", padding)
		}
		_, err = ops.Set.Call(conn, ops.SetRequest{RecordRequest: ops.RecordRequest{Address: at, IfVersion: in.ifVersion}, Text: ops.Input(text)})
		if err != nil && errs.From(err).Code == errs.Conflict {
			return outcome{conflict: true}, nil
		}
	case asPillar:
		var answer struct {
			Pillar  map[string]string `json:"pillar"`
			Secrets []any             `json:"secrets"`
			Errors  []string          `json:"errors"`
		}
		err = conn.Call(string(ops.Pillar), ops.PillarRequest{Minion: in.minion}, &answer)
		if out.register = (register{answer.Pillar["v"], -1}); len(answer.Errors) > 0 {
			err = fmt.Errorf("the pillar has errors: %q", answer.Errors)
		}
	default:
		var record ops.Record
		if record, err = ops.Get.Call(conn, at); err == nil {
			out.register = register{record.Value.V.(string), record.Version}
		} else if errs.From(err).Code == errs.NotFound {
			err = nil
		}
	}
	out.mark = strings.Clone(strings.TrimSpace(out.mark))
	return out, err
}

func check(history []porcupine.Operation) porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(registers(), history, 5*time.Minute)
}

func TestHistoryIsLinearizableUnderFaults(t *testing.T) {
	s, epoch := newSite(t), time.Now()
	var (
		clients [6]client
		work    sync.WaitGroup
		done    atomic.Bool
	)
	stop := func() {
		done.Store(true)
		work.Wait()
	}
	t.Cleanup(stop)
	for n := range clients {
		c := &clients[n]
		for _, d := range s.daemons {
			c.sockets = append(c.sockets, d.Socket)
		}
		work.Go(func() {
			versions := map[string]int{}
			for i := 0; !done.Load(); i++ {
				// Fresh minions keep the writes of unknown outcome few for each, and the search short.
				in := step{minion: fmt.Sprint("web", int(time.Since(epoch).Seconds())/4+rand.IntN(2))}
				switch dice := rand.IntN(200); {
				case dice == 0:
					in.mark = fmt.Sprint(n, "-", i, "!")
				case dice < 40:
					in.mark = fmt.Sprint(n, "-", i)
				case dice < 70:
					in.mark, in.ifVersion = fmt.Sprint(n, "-", i), new(versions[in.minion])
				}
				// Half of the clients stay with one daemon, so that some go on while the others wait.
				daemon := n
				if n >= len(s.daemons) {
					daemon = rand.IntN(len(s.daemons))
				}
				out, err := c.do(daemon, in, rand.IntN(2) == 0, epoch)
				if err != nil && !slices.Contains([]errs.Code{errs.Unavailable, errs.Uncertain}, errs.From(err).Code) {
					t.Errorf("%+v: %v", in, err)
				}
				versions[in.minion] = max(versions[in.minion], out.version)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	s.torment()
	stop()

	// Every process is killed at once. Then each daemon is asked for every value, which shows any write that was lost.
	for i := range 3 {
		s.daemons[i].Kill()
		s.members[i].Kill()
	}
	etcdtest.RestartAll(t, s.members)
	for _, d := range s.daemons {
		d.Start(t)
	}
	s.settle()
	last, minions := client{sockets: clients[0].sockets}, int(time.Since(epoch).Seconds())/4+2
	for i := range 3 * minions {
		livetest.WaitFor(t, "a last read", func() bool {
			_, err := last.do(i%3, step{minion: fmt.Sprint("web", i/3)}, false, epoch)
			return err == nil
		})
	}

	history, count := last.history, map[string]int{}
	for _, c := range clients {
		history, count["failed"] = append(history, c.history...), count["failed"]+c.failed
	}
	for _, op := range history {
		switch out := op.Output.(outcome); {
		case op.Input.(step).mark == "":
			count["reads"]++
		case out.unknown:
			count["unknown"]++
		case out.conflict:
			count["conflicts"]++
		default:
			count["writes"]++
		}
	}
	t.Log(count)
	if count["writes"] < 20 || count["reads"] < 50 || count["failed"] == 0 {
		t.Error("too little happened to tell")
	}
	if result := check(history); result != porcupine.Ok {
		t.Fatalf("the history is %s", result)
	}
	// The check must be able to fail: one of the last reads gets the version before.
	at := slices.IndexFunc(history, func(op porcupine.Operation) bool { return op.Output.(outcome).version > 0 })
	history[at].Output = outcome{register: register{history[at].Output.(outcome).mark, history[at].Output.(outcome).version - 1}}
	if result := check(history); result != porcupine.Illegal {
		t.Errorf("a forged history is %s", result)
	}
}
