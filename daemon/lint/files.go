package lint

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/literal"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// These rules read one file at a time.

func newBudget() *budget.Budget { return budget.New(context.Background(), budget.Defaults()) }

// usedFiles returns the paths that a minion reads, or that one might.
func (l *Linter) usedFiles() map[string]bool {
	used, patterns := map[string]bool{}, []string{l.options.Top}
	for _, f := range l.tops() {
		patterns = append(patterns, sls.TopMentions(f.Text())...)
	}
	for _, text := range l.otherTops {
		patterns = append(patterns, sls.TopMentions(text)...)
	}
	for _, f := range l.files {
		if l.rendered[f.Path()] || l.imported[f.Path()] {
			used[f.Path()], patterns = true, append(patterns, sls.Mentions(f.Text())...)
		}
	}
	for _, f := range sls.Reach(l.files, patterns) {
		used[f.Path()] = true
	}
	return used
}

func (l *Linter) checkFile(f sls.TreeFile, used bool) {
	kind, text := path.Ext(f.Name), f.Text
	isSLS, isData := kind == ".sls", used && slices.Contains([]string{".yaml", ".yml", ".json"}, kind)
	// Other kinds of file may be for an external pillar, or for people.
	if !used && (isSLS || kind == ".jinja" || kind == ".j2") {
		l.report(ruleUnusedFile, place{f.Path(), 1}, "nothing uses this file")
	}
	if isSLS && !l.rendered[f.Path()] {
		if p, failed := l.options.CheckSyntax(text(), f.Name == l.options.Top); failed && used && l.failing[place{f.Path(), p.Line}] == nil {
			l.report(ruleError, place{f.Path(), p.Line}, "%s", p.Cause)
		}
	}
	if (isSLS || isData && kind != ".json") && used {
		// This also sees the branches that no minion takes.
		l.checkScalars(literal.WithoutJinja(text()), func(line int) place { return place{f.Path(), line} })
	}
	if !isSLS && !isData {
		if at := privateKey.FindStringIndex(text()); at != nil {
			l.report(ruleClearSecret, place{f.Path(), lineAt(text(), at[0])}, "the file holds a private key in clear")
		}
		return
	}
	for _, secret := range literal.LikelySecrets(text()) {
		if !secret.Encrypted() {
			l.report(ruleClearSecret, place{f.Path(), secret.Line}, "%s looks like a secret in clear: %s", secret.Key(), secret.LikelySecret())
		}
	}
}

var privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s+\S{20}`)

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// checkOutput reads what Jinja made of a file for some minion.
func (l *Linter) checkOutput(out *sls.Output) {
	l.rendered[out.File] = l.rendered[out.File] || out.YAML != ""
	for _, file := range out.Imports {
		l.imported[file] = true
	}
	l.checkScalars(out.YAML, func(line int) place {
		if line > len(out.Lines) {
			return place{out.File, line}
		}
		return place{out.Lines[line-1].File, out.Lines[line-1].Line}
	})
}

func (l *Linter) checkScalars(text string, source func(line int) place) {
	for _, s := range yaml.Surprises(text, newBudget()) {
		if _, isBool := s.Value.(bool); !isBool || !meantAsBoolean(s) {
			l.report(ruleUnquoted, source(s.Line), "%s is read as %s", s.Text, describe(s.Value))
		}
	}
}

func describe(v value.Value) string {
	if _, isBool := v.(bool); isBool {
		return "the boolean " + pyjson.Line(v)
	}
	return "the number " + pyjson.Line(v)
}

// A key of this kind asks a question.
var switchName = regexp.MustCompile(`(?i)(^|[_.-])(enabled?|disabled?|is|has|use|allow|manage|managed|force|skip|create|generate|install|verify|checks?|debug)([_.-]|$)`)

// meantAsBoolean reports whether yes, no, on or off plainly stands for true or false.
func meantAsBoolean(s yaml.Surprise) bool {
	// Programs such as sshd want the word yes, and have keys in CamelCase.
	plainYes := strings.EqualFold(s.Text, "yes") && s.Key == strings.ToLower(s.Key)
	return !s.IsKey && !s.InList && (plainYes || switchName.MatchString(s.Key))
}
