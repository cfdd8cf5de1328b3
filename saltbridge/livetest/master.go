package livetest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"net"
	"os/user"
	"path/filepath"
	"syscall"
	"testing"

	"pillard/saltbridge/salttest"
)

//go:embed master.py
var script string

// A Master is a Salt master's files and, once started, its processes and its minions.
type Master struct {
	// Etc holds its config, and Root all that it writes: caches, keys and logs.
	Etc, Root string
	// States is its file_roots, and Pillars its own pillar_roots. Both start empty.
	States, Pillars string

	owner   testing.TB
	dir     string
	common  Options
	process *process
	client  *salttest.Oracle
}

// NewMaster writes a master's config, with options added, and connects it to d unless that is nil.
func NewMaster(t testing.TB, d *Daemon, options Options) *Master {
	t.Helper()
	salttest.Python(t)
	dir := scratch(t)
	account, err := user.Current()
	check(t, err)
	ports := freePorts(t)
	m := &Master{
		Etc: filepath.Join(dir, "etc"), Root: filepath.Join(dir, "master"),
		States: filepath.Join(dir, "states"), Pillars: filepath.Join(dir, "pillars"),
		owner: t, dir: dir,
		common: Options{
			"user": account.Username, "publish_port": ports[0], "ret_port": ports[1], "master_port": ports[1],
			"enable_fqdns_grains": false, "enable_gpu_grains": false,
		},
	}
	Write(t, dir, map[string]string{"states/.keep": "", "pillars/.keep": "", "master/.keep": ""})
	writeConfig(t, filepath.Join(m.Etc, "master"), m.common, Options{
		"root_dir": m.Root, "interface": "127.0.0.1", "auto_accept": true,
		"worker_threads": 3,
		"file_roots":     Options{"base": []string{m.States}}, "pillar_roots": Options{"base": []string{m.Pillars}},
	}, options)
	t.Cleanup(m.Stop)
	if d != nil {
		m.Connect(t, d)
	}
	return m
}

// Connect runs pillarctl setup, and returns what it printed.
func (m *Master) Connect(t testing.TB, d *Daemon) string {
	t.Helper()
	return d.Ctl(t, "setup", "--salt-config", m.Etc, "--yes")
}

// Start starts the master, or starts it again after Stop.
func (m *Master) Start(t testing.TB) {
	t.Helper()
	m.Launch(t)
	WaitFor(t, "the master to listen", func() bool {
		m.process.mustRun(t)
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", m.common["ret_port"]))
		return err == nil && conn.Close() == nil
	})
}

// Launch is Start without the wait.
func (m *Master) Launch(t testing.TB) {
	t.Helper()
	m.process = spawn(t, filepath.Join(m.Root, "output"), program(t, "salt-master"), "-c", m.Etc)
}

// Stop ends the master as a crash would. Its minions keep running.
func (m *Master) Stop() { m.process.end(syscall.SIGKILL) }

// MinionRoot is the directory for all that a minion writes.
func (m *Master) MinionRoot(id string) string { return filepath.Join(m.dir, "minion-"+id) }

// StartMinions starts minions, each with options added to its config, and waits until all answer.
func (m *Master) StartMinions(t testing.TB, options Options, ids ...string) {
	t.Helper()
	minions := map[string]*process{}
	for _, id := range ids {
		root := m.MinionRoot(id)
		writeConfig(t, filepath.Join(root, "minion"), m.common, Options{
			"id": id, "root_dir": root, "master": "127.0.0.1",
			"acceptance_wait_time": 1, "recon_default": 100, "recon_max": 500,
		}, options)
		minion := spawn(t, filepath.Join(root, "output"), program(t, "salt-minion"), "-c", root)
		t.Cleanup(func() {
			minion.end(syscall.SIGKILL)
			if t.Failed() {
				t.Logf("%s printed:\n%s\nand its master:\n%s", id, minion.output(), m.process.output())
			}
		})
		minions[id] = minion
	}
	for id, minion := range minions {
		WaitFor(t, "an answer from "+id, func() bool {
			m.process.mustRun(t)
			minion.mustRun(t)
			return m.Answers(t, id)
		})
	}
}

// Answers says whether a minion answers a ping within a few seconds.
func (m *Master) Answers(t testing.TB, id string) (answers bool) {
	t.Helper()
	m.ask(t, &answers, "answers", id)
	return answers
}

// Call runs a function on one minion, and returns its result as JSON decodes it.
// Arguments are as on salt's command line, such as "pillar={a: 1}".
func (m *Master) Call(t testing.TB, id, function string, args ...string) any {
	t.Helper()
	result, ok := m.Publish(t, "glob", id, function, args...)[id]
	if !ok {
		t.Fatalf("%s did not answer %s", id, function)
	}
	return result
}

// Reveal is Call for pillar.items and pillar.get, whose values Salt 3008 hides unless told not to.
func (m *Master) Reveal(t testing.TB, id, function string, args ...string) any {
	t.Helper()
	if m.Eval(t, "hasattr(salt.utils, 'secret')") == true {
		args = append(args, "unmask=True")
	}
	return m.Call(t, id, function, args...)
}

// Publish runs a function on a target of some type, such as "pillar", and returns each minion's result.
func (m *Master) Publish(t testing.TB, targetType, target, function string, args ...string) (results map[string]any) {
	t.Helper()
	m.ask(t, &results, "publish", targetType, target, function, args)
	return results
}

// Matches lists the minions that the master's cache says a target matches.
func (m *Master) Matches(t testing.TB, targetType, target string) (ids []string) {
	t.Helper()
	m.ask(t, &ids, "matches", targetType, target)
	return ids
}

// Runner runs a function as salt-run would.
func (m *Master) Runner(t testing.TB, function string, args ...string) (result any) {
	t.Helper()
	m.ask(t, &result, "runner", function, args)
	return result
}

// Compile handles a minion's request for pillar as a worker would, cache included, and needs no
// started master. The load may have "grains", "pillarenv", "pillar_override" and "clean_cache".
// The options are laid over the master's config for this request.
func (m *Master) Compile(t testing.TB, id string, load, options Options) (pillar map[string]any) {
	t.Helper()
	m.ask(t, &pillar, "compile_pillar", id, load, options)
	return pillar
}

// Eval returns the value of a Python expression, in which salt and the master's opts are known.
func (m *Master) Eval(t testing.TB, expression string) (result any) {
	t.Helper()
	m.ask(t, &result, "evaluate", expression)
	return result
}

// ask calls a function of master.py, which reads the master's config once, on the first call.
func (m *Master) ask(t testing.TB, result any, call ...any) {
	t.Helper()
	if m.client == nil {
		m.client = salttest.Start(m.owner, script, m.Etc)
	}
	request, err := json.Marshal(call)
	check(t, err)
	reply, err := m.client.Ask(string(request))
	check(t, err)
	check(t, json.Unmarshal([]byte(reply.(string)), result))
}

func program(t testing.TB, name string) string {
	return filepath.Join(filepath.Dir(salttest.Python(t)), name)
}

// Reread makes Compile and Eval read the master's config again, as a restart would.
func (m *Master) Reread() { m.client = nil }
