package display

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pillard/daemon/ops"
	"pillard/saltbridge/value"
)

func compare(before, after value.Value) (c Change, text string) {
	c = Compare(2<<10, ops.Difference{Before: &ops.Value{V: before}, After: &ops.Value{V: after}})
	for _, l := range c.Lines {
		text += fmt.Sprintf("%s %s[%s]%s\n", l.Kind, l.Head, l.Differs, l.Tail)
	}
	return c, text
}

func TestADifferenceShowsWhereverItLies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []string
		for i := range rapid.IntRange(30, 400).Draw(t, "items") {
			items = append(items, fmt.Sprintf("ssh-ed25519 %s%d é", strings.Repeat("A", 40), i%rapid.IntRange(1, 500).Draw(t, "kinds")))
		}
		glue := rapid.SampledFrom([]string{"\n", "\r\n", ", ", "list"}).Draw(t, "glue")
		build := func() value.Value {
			if glue != "list" {
				return strings.Join(items, glue)
			}
			list := value.NewList()
			for _, item := range items {
				list.Items = append(list.Items, item)
			}
			return list
		}
		before := build()
		items[rapid.IntRange(0, len(items)-1).Draw(t, "place")] += " NEW"
		c, text := compare(before, build())
		if !strings.Contains(text, "NEW") && !c.Cut {
			t.Fatalf("the difference is not in\n%s", text)
		}
	})
}

func TestCompare(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for _, c := range []struct {
		before, after value.Value
		want          string
	}{
		{"a\nb\nc", "a\nc", "note from line 1[]\nsame []a\nremoved [b]\nsame []c\n"},
		{"a\nb\n", "a\r\nb\n", "note from line 1[]\nremoved a[]\nadded a[\\r]\nsame []b\n"},
		{"a\nb", "a\nb\n", "note from line 1[]\nsame []a\nremoved [b]\nnote no line break at the end[]\nadded [b]\n"},
		{long + "1" + long, long + "2" + long, fmt.Sprintf("note from line 1[]\nremoved …%s[1]%[1]s…\nadded …%[1]s[2]%[1]s…\n", long[:100])},
		// These stand side by side.
		{"644", 644, ""}, {long, value.Conceal("hidden"), ""}, {"- " + long + "\n", value.NewList(long), ""},
	} {
		if _, got := compare(c.before, c.after); got != c.want {
			t.Errorf("%.20q to %.20q shows as\n%s\nwant\n%s", c.before, c.after, got, c.want)
		}
	}
	if c, _ := compare("a\nb", "a\n"+long); !c.Cut {
		t.Error("a difference that does not fit is not marked")
	}
}
