// Package etcdtest starts real etcd members on loopback, and links to them that a test can cut.
package etcdtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"pillard/daemon/config"
)

// sharedURL is the variable that has the etcd of a package's tests.
const sharedURL = "PILLARD_TEST_ETCD_URL"

// BothModes is a TestMain that runs the tests twice, the second time with etcd.
// PILLARD_TEST_MODE, as single or etcd, picks one. Benchmarks and fuzzing run once, without.
func BothModes(m *testing.M) int {
	flag.Parse()
	mode := os.Getenv("PILLARD_TEST_MODE")
	for _, name := range []string{"test.bench", "test.fuzz", "test.list"} {
		if flag.Lookup(name).Value.String() != "" {
			mode = cmp.Or(mode, "single")
		}
	}
	if mode != "etcd" {
		if code := m.Run(); code != 0 || mode == "single" {
			return code
		}
	}
	if !installed() {
		fmt.Println("etcd is not installed, so the tests ran without it only")
		return 0
	}
	fmt.Println("with etcd:")
	return WithEtcd(m)
}

// installed is true in CI, where a missing etcd must fail.
func installed() bool {
	_, err := exec.LookPath("etcd")
	return err == nil || os.Getenv("CI") != ""
}

// WithEtcd is a TestMain that runs the tests once, with one etcd for Config to name.
func WithEtcd(m *testing.M) int {
	if !installed() {
		fmt.Println("etcd is not installed, so these tests are skipped")
		return 0
	}
	dir, err := os.MkdirTemp("", "etcd")
	defer os.RemoveAll(dir)
	member := newMember(dir, "shared")
	defer member.Kill()
	if err == nil {
		err = member.launch(member.alone()...)
	}
	if err == nil {
		err = member.await()
	}
	if err = cmp.Or(err, os.Setenv(sharedURL, member.URL)); err != nil {
		fmt.Println(err)
		return 1
	}
	return m.Run()
}

// Config returns a new prefix in the package's etcd, or nil if the tests run without.
func Config(t testing.TB) *config.Etcd {
	if os.Getenv(sharedURL) == "" {
		return nil
	}
	return At(t, os.Getenv(sharedURL))
}

// At returns a new prefix in some etcd. It has a long timeout, since tests share
// a small machine, and no compaction, since they share etcd.
func At(t testing.TB, endpoints ...string) *config.Etcd {
	c := &config.Etcd{Endpoints: endpoints, Prefix: "/" + rand.Text(), Timeout: 30 * time.Second, KeepHistory: new(time.Duration(0))}
	must(t, c.Complete("."))
	return c
}

// Client is for looking into etcd, and changing it, behind pillard's back.
func Client(t testing.TB, endpoints ...string) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Member is one etcd process.
type Member struct {
	// URL is for clients. Dir has its data and log.
	URL, Dir string
	// Peers is the link by which the other members of a Cluster reach it.
	Peers *Link

	program, name, peerURL string
	flags                  []string
	cmd                    *exec.Cmd
}

func newMember(dir, name string) *Member {
	return &Member{Dir: dir, program: "etcd", name: name, URL: "http://" + FreeAddress(), peerURL: "http://" + FreeAddress()}
}

// FreeAddress returns a port below those that the kernel hands out, so it stays free while its member is down.
func FreeAddress() string {
	for {
		var pick [2]byte
		_, _ = rand.Read(pick[:])
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 12000+(int(pick[0])<<8|int(pick[1]))%20000)); err == nil {
			defer l.Close()
			return l.Addr().String()
		}
	}
}

func (m *Member) alone() []string {
	return []string{"--initial-advertise-peer-urls", m.peerURL, "--initial-cluster", m.name + "=" + m.peerURL, "--heartbeat-interval", "20", "--election-timeout", "100"}
}

func prepare(t testing.TB, name string) *Member {
	if !installed() {
		t.Skip("etcd is not installed")
	}
	m := newMember(t.TempDir(), name)
	t.Cleanup(m.Kill)
	return m
}

// Start starts an etcd of one member, which ends with the test.
func Start(t testing.TB, flags ...string) *Member {
	t.Helper()
	m := prepare(t, "alone")
	must(t, m.launch(append(m.alone(), flags...)...))
	must(t, m.await())
	return m
}

// StartCurrent is Start for the release that testdata/etcd names, which it builds.
// The etcd that Debian and conda-forge package is years older, and checks fewer permissions.
func StartCurrent(t testing.TB) *Member {
	t.Helper()
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	must(t, err)
	m := newMember(t.TempDir(), "alone")
	t.Cleanup(m.Kill)
	m.program = filepath.Join(m.Dir, "etcd")
	run(t, "go", "build", "-C", filepath.Join(strings.TrimSpace(string(root)), "testdata/etcd"), "-o", m.program, "go.etcd.io/etcd/server/v3")
	must(t, m.launch(m.alone()...))
	must(t, m.await())
	return m
}

// Cluster starts an etcd of several members, which reach each other through links.
func Cluster(t testing.TB, size int) (members []*Member) {
	t.Helper()
	var all []string
	for i := range size {
		m := prepare(t, fmt.Sprint("member", i))
		m.Peers = NewLink(t, m.peerURL)
		members, all = append(members, m), append(all, m.name+"="+m.Peers.URL)
	}
	for _, m := range members {
		must(t, m.launch("--initial-advertise-peer-urls", m.Peers.URL, "--initial-cluster", strings.Join(all, ","), "--heartbeat-interval", "50", "--election-timeout", "500"))
	}
	for _, m := range members {
		must(t, m.await())
	}
	return members
}

// Isolate cuts a member off from the others, but not from its clients, or joins it up again.
func (m *Member) Isolate(cluster []*Member, cut bool) {
	for _, other := range cluster {
		// A member names itself in the headers of each connection that it makes.
		other.Peers.set(func(s *linkState) {
			if *s = (linkState{requests: cut, replies: cut}); other != m {
				s.only = m.Peers.URL
			}
		})
	}
}

func (m *Member) launch(flags ...string) error {
	m.flags = flags
	log, err := os.OpenFile(filepath.Join(m.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(m.program, slices.Concat([]string{
		"--name", m.name, "--data-dir", m.Data(), "--listen-peer-urls", m.peerURL, "--listen-client-urls", m.URL, "--advertise-client-urls", m.URL,
	}, flags)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = cmd.Start(); err == nil {
		m.cmd = cmd
	}
	return err
}

// Data is the member's data-dir.
func (m *Member) Data() string { return filepath.Join(m.Dir, "data") }

func (m *Member) await() error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{m.URL}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var conn net.Conn
		if conn, err = net.Dial("tcp", strings.TrimPrefix(m.URL, "http://")); err != nil {
			continue
		}
		_ = conn.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		_, err = client.Get(ctx, "ready")
		if cancel(); err == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(m.Dir, "log"))
	return errors.Join(err, fmt.Errorf("etcd did not start:\n%s", log[max(0, len(log)-2000):]))
}

// Kill ends the member as a crash would.
func (m *Member) Kill() {
	if m.cmd != nil {
		_ = m.cmd.Process.Kill()
		_ = m.cmd.Wait()
		m.cmd = nil
	}
}

// Restart starts a member that was killed, with further flags, and waits until it serves.
func (m *Member) Restart(t testing.TB, flags ...string) {
	t.Helper()
	must(t, m.launch(append(m.flags, flags...)...))
	must(t, m.await())
}

// RestartAll starts members that need each other to serve.
func RestartAll(t testing.TB, members []*Member) {
	t.Helper()
	for _, m := range members {
		must(t, m.launch(m.flags...))
	}
	for _, m := range members {
		must(t, m.await())
	}
}

// Snapshot saves etcd's state to a file.
func (m *Member) Snapshot(t testing.TB, file string) {
	t.Helper()
	run(t, "etcdctl", "--endpoints", m.URL, "snapshot", "save", file)
}

// Restore replaces an etcd of one member with a snapshot, as its manual says to.
func (m *Member) Restore(t testing.TB, file string) {
	t.Helper()
	m.Kill()
	must(t, os.RemoveAll(m.Data()))
	// etcd 3.5 moved the command.
	program := "etcdutl"
	if _, err := exec.LookPath(program); err != nil {
		program = "etcdctl"
	}
	run(t, program, "snapshot", "restore", file, "--name", m.name, "--data-dir", m.Data(),
		"--initial-advertise-peer-urls", m.peerURL, "--initial-cluster", m.name+"="+m.peerURL)
	m.Restart(t)
}

func run(t testing.TB, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", command, err, out)
	}
}
