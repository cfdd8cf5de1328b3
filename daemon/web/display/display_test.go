package display

import (
	"strings"
	"testing"

	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

func TestBrief(t *testing.T) {
	for _, c := range []struct {
		v    value.Value
		want Preview
	}{
		{"644", Preview{Text: "644"}},
		{"db1.local\n", Preview{Text: "db1.local", Kind: "ends in a line break"}},
		{644, Preview{Text: "644", Kind: "int"}},
		{"", Preview{Text: `""`, Kind: "empty"}},
		{nil, Preview{Text: "null", Kind: "null"}},
		{"a\u202eb\x1b", Preview{Text: `a\u202eb\x1b`}},
		{"1\r\n2\n3\n4", Preview{Text: "1\n2\n3", Cut: true}},
		{"a" + strings.Repeat("é", 100), Preview{Text: "a" + strings.Repeat("é", 59), Cut: true}},
		{value.Bytes("\xff\xfe"), Preview{Text: "2 B, SHA-256 b3d510ef", Kind: "binary"}},
		{value.Conceal("hidden"), Preview{Text: value.Mask, Secret: true}},
		{value.NewList(value.DictOf("a", value.Conceal("hidden"))), Preview{Text: `[{"a": "*******"}]`, Kind: "list"}},
	} {
		if got := Brief(ops.Value{V: c.v}); got != c.want {
			t.Errorf("%v shows as %+v; want %+v", c.v, got, c.want)
		}
	}
}

func TestSentence(t *testing.T) {
	for text, want := range map[string]string{
		"db:host is hidden": "db:host is hidden.",
		"did you mean db?":  "Did you mean db?",
	} {
		if got := Sentence(text); got != want {
			t.Errorf("%q became %q; want %q", text, got, want)
		}
	}
}

func TestPlotsSumEachMinuteAndEndAtTheRight(t *testing.T) {
	s := ops.Statistics{Step: 10, Series: make([]ops.Point, 8)}
	s.Series[1] = ops.Point{Requests: 10, Median: 0.001, P99: 0.002}
	s.Series[2] = ops.Point{Requests: 20, Failed: 4, Median: 0.001, P99: 0.003}
	s.Series[7] = ops.Point{Requests: 12, Median: 0.002, P99: 0.002}
	requests, latency := PlotRequests(ByMinute(s)), PlotLatency(ByMinute(s))
	if want := [2]string{"M580.0 100v-25.0h8.0V100zM590.0 100v-80.0h8.0V100z", "M590.0 100v-10.0h8.0V100z"}; requests.Paths != want || requests.Top != "40" {
		t.Errorf("the requests are drawn as %+v", requests)
	}
	if latency.Top != "4 ms" || latency.Middle != "2 ms" || !strings.Contains(latency.Summary, "at most 3 ms") {
		t.Errorf("the latency is drawn as %+v", latency)
	}
}
