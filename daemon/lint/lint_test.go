package lint_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pillard/daemon/lint"
	"pillard/daemon/offline"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each case is a tree below pillar/, perhaps with a fleet file. A line that must have findings ends in "# want RULE...".
// Each is linted again with the line endings of Windows.
func TestRules(t *testing.T) {
	cases, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	found := map[string]bool{}
	for _, name := range cases {
		archive, err := txtar.ParseFile(name)
		check(t, err)
		for _, ending := range []string{"\n", "\r\n"} {
			dir, want, got := t.TempDir(), []string{}, []string{}
			var fleet *offline.Fleet
			for _, f := range archive.Files {
				if f.Name == "fleet" {
					fleet, err = offline.ReadFleet(f.Data)
					check(t, err)
				}
				for i, line := range strings.Split(string(f.Data), "\n") {
					_, rules, _ := strings.Cut(line, "# want ")
					for rule := range strings.FieldsSeq(rules) {
						want, found[rule] = append(want, fmt.Sprintf("%s:%d %s", f.Name, i+1, rule)), true
					}
				}
				path := filepath.Join(dir, f.Name)
				check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				check(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(f.Data), "\n", ending)), 0o600))
			}
			site, err := offline.Open(fleet, map[string][]string{"": {dir + "/pillar"}})
			check(t, err)
			report, err := site.Lint(t.Context())
			check(t, err)
			for _, f := range report.Findings {
				got = append(got, fmt.Sprintf("%s:%d %s", strings.TrimPrefix(f.File, dir+"/"), f.Line, f.Rule))
				if !slices.Contains(want, got[len(got)-1]) || f.Fix == "" || strings.Contains(f.Message, "hunter2") {
					t.Errorf("%s: unwanted: %+v", name, f)
				}
			}
			for _, missing := range slices.DeleteFunc(want, func(w string) bool { return slices.Contains(got, w) }) {
				t.Errorf("%s, with %q: missing: %s", name, ending, missing)
			}
		}
	}
	for _, rule := range lint.Rules() {
		if !found[rule.Name] {
			t.Errorf("no case has the rule %s", rule.Name)
		}
	}
}

func TestSARIF(t *testing.T) {
	text, err := json.Marshal(lint.SARIF([]lint.Finding{{File: "pillar/a b.sls", Line: 3, Rule: "error", Message: "m", Fix: "f"}}, "v1"))
	check(t, err)
	for _, want := range []string{`"version":"2.1.0"`, `"uri":"pillar/a%20b.sls"`, `"startLine":3`, `"level":"error"`, `"ruleId":"error"`, `"id":"unused-file"`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s", text, want)
		}
	}
}
