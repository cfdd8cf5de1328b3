package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const text = "# pillard\nsocket: run/s\n\npillar_roots:\n  prod: [/srv/p, p]\n  base:\n    - /srv/b\nlimits:\n  value_bytes: 8 MiB\n  render_time: 1m\nlog_level: Warning\n"
	want := Default()
	want.Socket, want.LogLevel = "/etc/x/run/s", 4
	want.PillarRoots = Roots{{Name: "prod", Paths: []string{"/srv/p", "/etc/x/p"}}, {Name: "base", Paths: []string{"/srv/b"}}}
	want.Limits.ValueBytes, want.Limits.RenderTime = 8<<20, time.Minute
	for _, variant := range []string{text, strings.ReplaceAll(text, "\n", "\r\n"), "\ufeff" + text, "---\n" + text + "---\n", strings.TrimSpace(text)} {
		if got, err := parse([]byte(variant), "/etc/x"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", variant, got, err)
		}
	}
	for _, empty := range []string{"", "# nothing\n", "---\n", "limits:\n  #depth: 3\npillar_roots:\netcd:\nweb:\nsources:\n", "admin_group: null\nsocket: ~"} {
		if got, err := parse([]byte(empty), "/"); err != nil || !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q gave %+v, %v", empty, got, err)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"sokcet: /s":                           `line 1: unknown key "sokcet"; did you mean socket?`,
		"socket: /s\nkey_file:\n":              "line 2: key_file has no value",
		"recovery_key: # age1":                 "line 1: recovery_key has no value",
		"refresh:\n  values:\n  batch: 5":      "line 2: refresh.values has no value",
		"sources:\n  corp:\n    ttl:":          "line 3: sources.corp.ttl has no value",
		"limits: {value_bytes: }":              "limits.value_bytes has no value",
		"socket: /s\n# caf\xe9":                "line 2: the text is not UTF-8",
		"limits:\n\tdepth: 3":                  "indented with tabs",
		"socket:\u00a0/s\nstate_dir: /d":       "no-break space",
		"limits: 5":                            "line 1: limits must be lines of key: value",
		"socket=/s":                            "the config must be lines of key: value",
		"tasks: {keep: 7d}":                    "tasks.keep must be a time with its unit",
		"etcd: {endpoints: 'http://a:1'}":      "etcd.endpoints must be a list",
		"web: {link_port: 70000}":              "web.link_port must be a port",
		"limits:\n  Depth: 3":                  `line 2: unknown key "Depth"`,
		"log_level: trace":                     "line 1: log_level is debug,",
		"limits: {depth: 0}":                   "above zero",
		"limits: {value_bytes: big}":           "not a size",
		"pillar_roots: [/srv/pillar]":          "base: [/srv/pillar]",
		"pillar_roots: {base: /srv/pillar}":    "base: [/srv/pillar]",
		"key_file: /var/lib/pillard/keys/kek":  "inside state_dir",
		"state_dir: ''":                        "state_dir is empty",
		"socket: /a\n---\nsocket: /b":          "more than one",
		"socket: /a\nsocket: /b":               "already defined",
		"socket: /" + strings.Repeat("s", 107): "Linux allows",
	} {
		if _, err := parse([]byte(text), "/"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", text, err, want)
		}
	}
}

func TestAMemoryLimitIsABoundOnlyIfItIsSet(t *testing.T) {
	for text, want := range map[string]bool{"": false, "limits: {depth: 9}": false, "limits: {memory_bytes: 96 MiB}": true} {
		if c, err := parse([]byte(text), "/etc"); err != nil || c.Limits.MemoryGiven != want {
			t.Errorf("%q: want %v, got the error %v", text, want, err)
		}
	}
}
