package web

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
)

func targetName(kind string) string {
	return map[string]string{
		model.KindRoot: "All minions", model.KindSet: "Set", model.KindMinion: "Minion", model.KindTemplate: "Template", model.KindTask: "Task",
	}[kind]
}

func when(t time.Time) template.HTML {
	t = t.UTC()
	age := humanize.Time(t)
	if time.Since(t).Abs() < time.Minute {
		age = "just now"
	}
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `" title="` + t.Format("2006-01-02 15:04:05 UTC") + `">` + age + `</time>`)
}

func plural(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func seconds(s float64) string {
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

// The API's messages speak to someone at a terminal, and may end in a command.
var command = regexp.MustCompile(`[:;] ([a-z ]*:? )?pillarctl .*$`)

func withoutCommand(text string) string { return command.ReplaceAllString(text, "") }

// opener matches the words that the API's messages begin with. Any other may be a name, whose case must stay.
var opener = regexp.MustCompile(`^(a|an|the|there|this|that|it|its|no|some|only|set|project|group|you|your|use|join|did|read|ask|` +
	`minion|template|parameter|remove|refreshed|each|see|rotated|removed|restored|created|updated|attached|detached|declared|gave|took|ended|started) `)

// sentence fits one of the API's messages to a page.
func sentence(text string) string {
	text = withoutCommand(text)
	if opener.MatchString(text) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, "?") || text == "" {
		return text
	}
	return strings.TrimSuffix(text, ".") + "."
}

// advice returns a hint, unless it is of use only at a terminal.
func advice(hint string) string {
	if strings.Contains(hint, "pillarctl") || strings.Contains(hint, " --") || strings.Contains(hint, "as root") {
		return ""
	}
	return sentence(hint)
}
