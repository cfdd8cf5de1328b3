package livetest

import (
	"fmt"
	"path/filepath"
	"testing"
)

// SimulatedMinion returns the config with which a script can open Salt's channel to a started
// master, under any ID. Its key pair is made, and it has signed in once.
func (m *Master) SimulatedMinion(t testing.TB) string {
	t.Helper()
	root := m.MinionRoot("simulated")
	config := filepath.Join(root, "minion")
	writeConfig(t, config, m.common, Options{
		"id": "simulated", "root_dir": root, "master": "127.0.0.1", "master_ip": "127.0.0.1",
		"master_uri":           fmt.Sprint("tcp://127.0.0.1:", m.common["ret_port"]),
		"acceptance_wait_time": 1, "auth_tries": 60, "auth_timeout": 60,
	})
	var signedIn bool
	m.ask(t, &signedIn, "sign_in", config)
	return config
}

// Refresh is Compile for a minion that will keep its pillar. It returns the pillar, or the text
// that the master sends or logs in its place.
func (m *Master) Refresh(t testing.TB, id string, options Options) (answer any) {
	t.Helper()
	m.ask(t, &answer, "refresh", id, options)
	return answer
}
