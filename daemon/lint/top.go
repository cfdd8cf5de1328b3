package lint

import (
	"regexp"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/literal"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// These rules read the top files.

// A targetUse is what one line of a top file has come to, over all minions.
type targetUse struct {
	sls.Match
	// mayMatch says that some minion matches, or that only Salt can tell.
	mayMatch bool
	names    []string
}

func (l *Linter) addTargets(matches []sls.Match) {
	for _, m := range matches {
		at := place{m.File, m.Line}
		use := l.targets[at]
		if use == nil {
			use = &targetUse{Match: m}
			l.targets[at] = use
		}
		use.mayMatch = use.mayMatch || m.Matched || m.Undecided
		use.Target = min(use.Target, m.Target)
		for _, name := range m.MissingNodegroups {
			use.mayMatch = true
			l.report(ruleNodegroup, at, "the master has no nodegroup %s", name)
		}
		if m.ByGrain && !slices.Equal(use.names, m.SLS) {
			use.names = append(use.names, m.SLS...)
			slices.Sort(use.names)
			use.names = slices.Compact(use.names)
		}
	}
}

// tops returns the top files, with those that they include or import.
func (l *Linter) tops() []sls.TreeFile { return sls.Reach(l.files, []string{l.options.Top}) }

func (l *Linter) firstTop() string {
	if i := slices.IndexFunc(l.files, func(f sls.TreeFile) bool { return f.Name == l.options.Top }); i >= 0 {
		return l.files[i].Path()
	}
	return l.options.Top
}

var missingSpace = regexp.MustCompile(`(?:[-\[,]\s*|SLS ')((?:match|order|ignore_missing):[\w-]+)`)

func (l *Linter) checkTops() {
	for _, f := range l.tops() {
		for i, line := range strings.Split(f.Text(), "\n") {
			line, _, _ = strings.Cut(line, "#")
			if found := missingSpace.FindStringSubmatch(line); found != nil {
				l.report(ruleMissingSpace, place{f.Path(), i + 1}, "%s has no space after its colon, so it is taken for an SLS name", found[1])
			}
		}
		for _, entry := range chosenByGrains(f.Text()) {
			if l.forEveryMinion(place{f.Path(), entry.line}) {
				l.checkSecrets(place{f.Path(), entry.line}, entry.patterns)
			}
		}
	}
	for at, use := range l.targets {
		if l.realFleet && !use.mayMatch && !slices.ContainsFunc(use.SLS, func(name string) bool { return missingSpace.MatchString("- " + name) }) {
			l.report(ruleNoMinion, at, "the target %s matches no minion", use.Target)
		}
		var patterns []string
		for _, name := range use.names {
			patterns = append(patterns, sls.NamePatterns(name)...)
		}
		l.checkSecrets(at, patterns)
	}
}

// forEveryMinion reports whether the target above a line is '*'.
func (l *Linter) forEveryMinion(at place) bool {
	var above *targetUse
	for target, use := range l.targets {
		if target.file == at.file && target.line <= at.line && (above == nil || target.line > above.Line) {
			above = use
		}
	}
	return above != nil && above.Target == "*"
}

// checkSecrets takes the files that a grain gives out. One that every minion gets anyway is no gain.
func (l *Linter) checkSecrets(at place, patterns []string) {
	for _, f := range sls.Reach(l.files, patterns) {
		if holdsSecret(f.Text()) && !l.everyoneGets(f) {
			l.report(ruleSecretByGrain, at, "any minion can claim these grains, and so get the secrets in %s", f.Path())
			return
		}
	}
}

func (l *Linter) everyoneGets(f sls.TreeFile) bool {
	for at, use := range l.targets {
		if use.Target != "*" || len(chosenByGrains(l.text(at.file))) > 0 {
			continue
		}
		for _, name := range use.SLS {
			if slices.Contains(sls.NamePatterns(name), f.Name) {
				return true
			}
		}
	}
	return false
}

var fetchesSecret = regexp.MustCompile(`\b(vault\.read|__vault__|sdb\.get|nacl\.dec|pillard\.ref['"\]]*\([^)]*set=)`)

func holdsSecret(text string) bool {
	return strings.Contains(text, gpg.Begin) || privateKey.MatchString(text) || fetchesSecret.MatchString(text) || len(literal.LikelySecrets(text)) > 0
}

// A grainEntry is a line of a top file that Jinja writes, or not, by a grain other than the ID.
type grainEntry struct {
	line     int
	patterns []string
}

var (
	jinjaCode = regexp.MustCompile(`\{%[-+]?\s*(\w+)(.*?)%\}|\{\{(.*?)\}\}`)
	idGrain   = regexp.MustCompile(`grains(\.get['"\]]*\(|\[|\.)\s*['"]?id\b`)
	word      = regexp.MustCompile(`\w+`)
)

// chosenByGrains follows grains through set, if and for.
func chosenByGrains(text string) (entries []grainEntry) {
	fromGrains := map[string]bool{"grains": true}
	readsGrain := func(code string) bool {
		return slices.ContainsFunc(word.FindAllString(idGrain.ReplaceAllString(code, ""), -1), func(name string) bool { return fromGrains[name] })
	}
	var open []bool
	for i, line := range strings.Split(text, "\n") {
		chosen := slices.Contains(open, true)
		for _, code := range jinjaCode.FindAllStringSubmatch(line, -1) {
			reads := readsGrain(code[2] + code[3])
			switch code[1] {
			case "if", "for":
				open = append(open, reads)
			case "elif":
				if len(open) > 0 {
					open[len(open)-1] = open[len(open)-1] || reads
				}
			case "endif", "endfor":
				open = open[:max(len(open)-1, 0)]
			case "set":
				fromGrains[word.FindString(code[2])] = reads
			}
			chosen = chosen || reads
		}
		if patterns := sls.TopMentions(line); chosen && strings.Contains(line, "- ") && len(patterns) > 0 {
			entries = append(entries, grainEntry{i + 1, patterns})
		}
	}
	return entries
}

var globSet = regexp.MustCompile(`\[(.)[^\]]*\]`)

// MinionFor makes up a minion that is likely to match a target.
func MinionFor(m sls.Match) *model.Minion {
	example := func(glob string) string {
		return strings.NewReplacer("*", "1", "?", "1").Replace(globSet.ReplaceAllString(glob, "$1"))
	}
	words := strings.Fields(m.Target)
	if engine := map[string]string{"grain": "G@", "list": "L@"}[m.Matcher]; engine != "" {
		words = []string{engine + m.Target}
	}
	id, grains := "minion", &value.Dict{}
	for i, word := range words {
		if word == "or" {
			break
		}
		switch engine, rest, hasEngine := strings.Cut(word, "@"); {
		case i > 0 && words[i-1] == "not", slices.Contains([]string{"and", "not", "(", ")"}, word):
		case !hasEngine:
			id = example(word)
		case engine == "L":
			id, _, _ = strings.Cut(rest, ",")
		case engine == "G" && strings.Contains(rest, ":"):
			path := strings.Split(example(rest), ":")
			var v value.Value = path[len(path)-1]
			for _, key := range slices.Backward(path[1 : len(path)-1]) {
				v = value.DictOf(key, v)
			}
			grains.Set(path[0], v)
		}
	}
	grains.Set("id", id)
	packed, _ := wire.Masked(grains) // It holds only text.
	return &model.Minion{ID: id, Grains: packed}
}
