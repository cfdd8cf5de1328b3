package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/livetest"
)

// A site is three etcd members and three daemons, with a link from each daemon to each member.
type site struct {
	t       *testing.T
	members []*etcdtest.Member
	daemons []*livetest.Daemon
	links   [][]*etcdtest.Link
}

func newSite(t *testing.T) *site {
	livetest.Programs(t)
	s := &site{t: t, members: etcdtest.Cluster(t, 3)}
	var keyFiles []string
	for i := range 3 {
		var (
			links     []*etcdtest.Link
			endpoints []string
		)
		for j := range s.members {
			links = append(links, etcdtest.NewLink(t, s.members[(i+j)%3].URL))
			endpoints = append(endpoints, links[j].URL)
		}
		keyFile := filepath.Join(t.TempDir(), "kek")
		if i > 0 {
			copyFile(t, keyFile, keyFiles[0])
		}
		s.links, keyFiles = append(s.links, links), append(keyFiles, keyFile)
		s.daemons = append(s.daemons, livetest.StartDaemon(t, livetest.Options{
			"key_file": keyFile, "etcd": livetest.Options{"endpoints": endpoints, "timeout": "2s", "keep_history": "2s"},
		}))
	}
	return s
}

func (s *site) leader() *etcdtest.Member {
	var leader *etcdtest.Member
	client := etcdtest.Client(s.t, s.members[0].URL)
	defer client.Close()
	livetest.WaitFor(s.t, "a leader", func() bool {
		at := slices.IndexFunc(s.members, func(m *etcdtest.Member) bool {
			ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
			defer cancel()
			status, err := client.Status(ctx, m.URL)
			return err == nil && status.Leader == status.Header.MemberId
		})
		if at >= 0 {
			leader = s.members[at]
		}
		return at >= 0
	})
	return leader
}

// A fault breaks something around daemon i, calls wait, and repairs it.
type fault struct {
	name string
	run  func(i int, wait func())
}

func (s *site) faults() []fault {
	cut := func(count int, requests bool) func(int, func()) {
		return func(i int, wait func()) {
			for _, link := range s.links[i][:count] {
				link.Cut(requests, true)
				defer link.Cut(false, false)
			}
			wait()
		}
	}
	return []fault{
		{"kill a daemon", func(i int, wait func()) {
			s.daemons[i].Kill()
			wait()
			s.daemons[i].Start(s.t)
		}},
		{"kill the leader", func(_ int, wait func()) {
			leader := s.leader()
			leader.Kill()
			wait()
			leader.Restart(s.t)
		}},
		{"cut the leader off", func(_ int, wait func()) {
			leader := s.leader()
			leader.Isolate(s.members, true)
			wait()
			leader.Isolate(s.members, false)
		}},
		{"cut a daemon off", cut(3, true)},
		{"cut a daemon from two members", cut(2, true)},
		{"hold back a daemon's replies", cut(3, false)},
		{"kill two members", func(i int, wait func()) {
			s.members[i].Kill()
			s.members[(i+1)%3].Kill()
			wait()
			s.members[i].Restart(s.t)
			s.members[(i+1)%3].Restart(s.t)
		}},
		{"rotate the key while a daemon is cut off", func(i int, wait func()) {
			s.settle()
			cut(3, true)(i, func() {
				_, _ = s.daemons[(i+1)%3].Try("", "key", "rotate") // It may fail, as any write may.
				wait()
			})
			s.settle()
		}},
	}
}

// settle waits until each daemon has made a write, and has seen all others'.
func (s *site) settle() {
	for _, args := range [][]string{{"set", "settled", fmt.Sprint(time.Now().UnixNano())}, {"get", "settled"}} {
		for _, d := range s.daemons {
			livetest.WaitFor(s.t, "a daemon to work again", func() bool {
				_, err := d.Try("", append(args, "--minion", filepath.Base(d.Dir))...)
				return err == nil
			})
		}
	}
}

// torment brings on each fault in a random order, as many times as $PILLARD_ROUNDS says.
func (s *site) torment() {
	var rounds, seed uint64
	_, err := fmt.Sscan(cmp.Or(os.Getenv("PILLARD_ROUNDS"), "1")+" "+cmp.Or(os.Getenv("PILLARD_SEED"), "1"), &rounds, &seed)
	must(s.t, err)
	random, faults := rand.New(rand.NewPCG(seed, 0)), s.faults()
	for round := range rounds {
		for _, n := range random.Perm(len(faults)) {
			// From the second round on, some last until writes give up.
			lasts := time.Duration(1200+random.IntN(600+5000*int(min(round, 1)))) * time.Millisecond
			s.t.Logf("%s for %s", faults[n].name, lasts)
			faults[n].run(random.IntN(3), func() { time.Sleep(lasts) })
			time.Sleep(300 * time.Millisecond)
		}
	}
	s.settle()
}

func copyFile(t *testing.T, to, from string) {
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, data, 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
