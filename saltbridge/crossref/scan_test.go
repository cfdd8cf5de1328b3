package crossref_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/crossref"
)

func TestScan(t *testing.T) {
	text := "a: {{ " + crossref.Call("db:pw", "dbs") + ` }} {{ salt.pillard.ref( "x" ) }}
{# {{ salt['pillard.ref']('gone') }}
#}
{{ salt["pillard.ref"]('y', default=1,
   set="s") }} {{ salt['pillard.ref']('z', default=2) }}
{{ salt['pillard.ref']('u:' ~ name) }} {{ salt['pillard.ref']('v', set=name) }} {% set ref = salt['pillard.ref'] %}`
	var got []string
	for _, r := range crossref.Scan("f", text) {
		got = append(got, fmt.Sprint(r.Line, " ", r))
	}
	if want := []string{"1 db:pw in set dbs", "1 x", "4 y in set s", "5 z", "6 ", "6 ", "6 "}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzScan(f *testing.F) {
	f.Add("{# #}salt['pillard.ref']('a', set='b')")
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range crossref.Scan("f", text) {
			if r.Line > strings.Count(text, "\n")+1 {
				t.Errorf("line %d", r.Line)
			}
		}
	})
}
