// Package display turns values, differences, times and figures into what the web
// pages show. It makes no call of the API, and never unmasks a secret.
package display

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
)

// TargetKind names a kind of target.
func TargetKind(kind string) string {
	return map[string]string{
		model.KindRoot: "All minions", model.KindSet: "Set", model.KindMinion: "Minion", model.KindTemplate: "Template", model.KindTask: "Task",
	}[kind]
}

// When gives a time's age, with the exact time as its tooltip.
func When(t time.Time) template.HTML {
	t = t.UTC()
	age := humanize.Time(t)
	if time.Since(t).Abs() < time.Minute {
		age = "just now"
	}
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `" title="` + t.Format("2006-01-02 15:04:05 UTC") + `">` + age + `</time>`)
}

// Plural gives a count with its noun.
func Plural(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// Seconds gives a duration in the unit that suits it.
func Seconds(s float64) string {
	switch {
	case s == 0:
		return "–"
	case s >= 1:
		return humanize.FtoaWithDigits(s+0.005, 2) + " s"
	case s >= 0.001:
		return humanize.FtoaWithDigits(s*1e3+0.05, 1) + " ms"
	}
	return fmt.Sprintf("%.0f µs", s*1e6)
}

// firstWords are those that the API's messages begin with. Any other may be a name, whose case must stay.
const firstWords = "a an the there this that it its no some only set project group you your use join did read ask each see give choose " +
	"minion template parameter remove refreshed rotated removed restored created updated attached detached declared gave took ended started fetched"

// Sentence gives one of the API's messages a capital letter and a full stop.
func Sentence(text string) string {
	if first, _, more := strings.Cut(text, " "); more && slices.Contains(strings.Fields(firstWords), first) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, "?") || text == "" {
		return text
	}
	return strings.TrimSuffix(text, ".") + "."
}
