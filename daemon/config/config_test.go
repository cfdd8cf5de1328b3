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
	if got, err := parse(nil, "/"); err != nil || !reflect.DeepEqual(got, Default()) {
		t.Errorf("an empty file gave %+v, %v", got, err)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"sokcet: /s":                           `line 1: unknown key "sokcet"`,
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
