//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// An outcome is what one command gave, without what differs between any two masters.
type outcome struct{ command, result string }

func TestOrdinaryCommandsGiveTheSameAfterSetup(t *testing.T) {
	var results sync.Map
	setups := map[string][]string{"Salt alone": nil, "setup": {"setup"}, "take-over": {"setup", "--take-over"}}
	t.Run("masters", func(t *testing.T) {
		for name, args := range setups {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				results.Store(name, ordinaryCommands(t, args))
			})
		}
	})
	if t.Failed() {
		return
	}
	want, _ := results.Load("Salt alone")
	for name := range setups {
		got, _ := results.Load(name)
		for i, alone := range want.([]outcome) {
			if after := got.([]outcome)[i]; after != alone {
				t.Errorf("%s\nwith Salt alone: %s\nafter %s: %s", alone.command, alone.result, name, after.result)
			}
		}
	}
}

// ordinaryCommands sets up a master with one minion, and does what its admin would.
func ordinaryCommands(t *testing.T, setup []string) (outcomes []outcome) {
	s := newOldMaster(t, options{
		"ext_pillar": []any{options{"file_tree": options{"root_dir": "files"}}}, "runner_returns": true,
	})
	m := s.m
	livetest.Write(t, m.Pillars, files{
		"top.sls":                "base: {'*': [web], 'G@id:m1': [own]}",
		"own.sls":                "role: web\nhas_top: {{ salt['pillar.file_exists']('top.sls', 'base') }}\nmine_functions: {test.ping: []}",
		"files/hosts/m1/welcome": "hello",
	})
	livetest.Write(t, m.States, files{
		"show.sls": "role: {test.succeed_without_changes: [name: 'is {{ pillar.role }}']}",
		"orch.sls": "all: {salt.function: [name: test.echo, tgt: m1, arg: ['{{ pillar.word }}']]}",
	})
	if setup != nil {
		s.must(setup...)
	}
	m.Start(t)
	m.StartMinions(t, nil, "m1")

	varying := regexp.MustCompile(regexp.QuoteMeta(filepath.Dir(m.Etc)) + `|\d{20}(_\d+)?|"(StartTime|start_time|duration|_stamp)":("[^"]*"|[\d.]+)`)
	// Each result must hold a given text, so that no two masters agree by both failing.
	record := func(command, holds string, result any) {
		t.Helper()
		text, _ := json.Marshal(result)
		if !strings.Contains(string(text), holds) {
			t.Errorf("%s gives %s, without %s", command, text, holds)
		}
		outcomes = append(outcomes, outcome{command, varying.ReplaceAllString(string(text), "")})
	}
	runner := func(holds, function string, args ...string) {
		t.Helper()
		record(fmt.Sprint("salt-run ", function, args), holds, m.Runner(t, function, args...))
	}
	wheel := func(holds, function, args string) {
		t.Helper()
		record("the wheel's "+function, holds, m.Eval(t, fmt.Sprintf("salt.loader.wheels(opts)[%q](%s)", function, args)))
	}
	// A program's whole output counts, since a driver that misbehaves shows as a logged traceback.
	// Salt's warnings about objects that it has not closed depend on the garbage collector.
	atExit := regexp.MustCompile(`(?m)^.*unclosed .*\n`)
	program := func(holds, name string, args ...string) {
		t.Helper()
		out, err := exec.Command(filepath.Join(filepath.Dir(salttest.Python(t)), name), append([]string{"-c", m.Etc}, args...)...).CombinedOutput()
		record(fmt.Sprint(name, args), holds, fmt.Sprint(atExit.ReplaceAllString(string(out), ""), err))
	}

	record("pillar.items", `"has_top":true`, m.Reveal(t, "m1", "pillar.items"))
	record("pillar.items with file_tree", "welcome", m.Reveal(t, "m1", "pillar.items", "pillarenv=base"))
	record("pillar.items with an override", `"extra":1`, m.Reveal(t, "m1", "pillar.items", "pillar={extra: 1}"))
	record("saltutil.refresh_pillar", "true", m.Call(t, "m1", "saltutil.refresh_pillar", "wait=True"))
	record("state.apply", `"result":true`, m.Call(t, "m1", "state.apply", "show"))
	record("targeting by pillar", "m1", m.Matches(t, "pillar", "role:web"))
	record("targeting by grains", "m1", m.Matches(t, "compound", "G@id:m1 and I@ports:80"))
	m.Call(t, "m1", "mine.update")
	runner(`"m1":true`, "mine.get", "m1", "test.ping")

	jid := m.Eval(t, `salt.client.LocalClient(mopts=opts).cmd("m1", "test.echo", ["hi"], timeout=90, full_return=True)["m1"]["jid"]`).(string)
	for _, function := range []string{"jobs.lookup_jid", "jobs.list_job", "jobs.print_job", "jobs.exit_success"} {
		record("salt-run "+function, "m1", m.Runner(t, function, jid))
	}
	runner("hi", "jobs.list_jobs", "search_function=test.echo")
	runner(`"own"`, "pillar.show_top", "m1")
	runner("ports", "pillar.show_pillar", "m1")
	runner("true", "salt.cmd", "pillar.file_exists", "web.sls", "base")
	runner("role", "cache.pillar", "m1")
	runner("", "cache.store", "own/bank", "key", "data")
	runner("data", "cache.fetch", "own/bank", "key")
	runner("key", "cache.list", "own/bank")
	runner("true", "cache.flush", "own/bank")
	runner("show.sls", "fileserver.file_list")
	runner(`"m1":"orchestrated"`, "state.orchestrate", "orch", "pillar={word: orchestrated}")
	wheel("own.sls", "pillar_roots.list_roots", "")
	wheel("ports", "pillar_roots.read", "'web.sls'")
	wheel("m1", "key.list_all", "")

	program("True", "salt", "-t90", "-I", "role:web", "test.ping")
	program("ports", "salt-run", "pillar.show_pillar", "m1")
	program("m1", "salt-key", "--list", "accepted")
	runner("true", "cache.clear_pillar", "m1")
	record("targeting by a pillar that was cleared", "[]", m.Matches(t, "pillar", "role:web"))
	return outcomes
}
