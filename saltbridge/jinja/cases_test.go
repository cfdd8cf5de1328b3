package jinja_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pillard/saltbridge/jinja"
)

var update = flag.Bool("update", false, "rewrite the results in testdata/cases, with Salt's output")

// In a file of cases, blank lines separate them, and a first line of "# ..."
// is a comment. The template is followed by one of:
//
//	=> "output"     what Salt gives
//	!! line: cause  an error, in Salt too
//	?? line: cause  an error here, while Salt gives an output
type example struct{ comment, template, result string }

func readCases(t *testing.T, file string) []example {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	for chunk := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		var e example
		if strings.HasPrefix(chunk, "# ") {
			e.comment, chunk, _ = strings.Cut(chunk, "\n")
			e.comment += "\n"
		}
		e.template = chunk
		if i := strings.LastIndexByte(chunk, '\n'); i >= 0 && slices.Contains([]string{"=> ", "!! ", "?? "}, chunk[i+1:min(i+4, len(chunk))]) {
			e.template, e.result = chunk[:i], chunk[i+1:]
		}
		all = append(all, e)
	}
	return all
}

func eachFile(t *testing.T, run func(t *testing.T, file string)) {
	t.Helper()
	files, err := filepath.Glob("testdata/cases/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { run(t, file) })
	}
}

func (e example) job(t *testing.T) job { return newJob(t, invisible.Replace(e.template)) }

func (e example) run(t *testing.T) (result string, failed bool) {
	j := e.job(t)
	out, err := j.render(t, j.env())
	if placed, ok := errors.AsType[*jinja.Error](err); ok {
		return strings.TrimPrefix(placed.Error(), "app/init.sls:"), true
	}
	return strconv.Quote(out.Text), false
}

func TestCases(t *testing.T) {
	eachFile(t, func(t *testing.T, file string) {
		for _, e := range readCases(t, file) {
			if got, _ := e.run(t); !*update && got != e.result[3:] {
				t.Errorf("%s\n got %s\nwant %s", e.template, got, e.result[3:])
			}
		}
	})
}

// The recorded results are those of the newest Salt, and hold for any unless a comment names one.
func TestCasesAreSalts(t *testing.T) {
	oracle, _ := startSalt(t)
	eachFile(t, func(t *testing.T, file string) {
		var updated []string
		for _, e := range readCases(t, file) {
			answer, raised := oracle.Ask(e.job(t).forSalt())
			want := fmt.Sprintf("=> %q", answer)
			if cause, failed := e.run(t); raised != nil {
				want = "!! " + cause
			} else if failed {
				want = "?? " + cause
			}
			if !*update && want != e.result && (oracle.Version >= 3008 || !strings.Contains(e.comment, "3008")) {
				t.Errorf("%s\nrecorded %s\n    Salt %s (%v)", e.template, e.result, want, raised)
			}
			updated = append(updated, e.comment+e.template+"\n"+want+"\n")
		}
		if *update {
			if err := os.WriteFile(file, []byte(strings.Join(updated, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})
}
