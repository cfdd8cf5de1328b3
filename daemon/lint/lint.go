// Package lint finds errors and the usual traps in a pillar tree. Some rules read the files'
// text, and the others what each minion gets. A finding should be worth a person's time, so
// a rule that is in doubt says nothing.
package lint

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pillard/daemon/pillar"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
)

// A Finding is one place that breaks a rule.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// A Report is the outcome of a lint.
type Report struct {
	Findings []Finding
	// Unchecked lists what only Salt or the master's options could tell.
	Unchecked []string
}

// A place is a line of a file, by the master's path.
type place struct {
	file string
	line int
}

type findingKey struct {
	place
	rule string
}

// A Linter gathers findings. Add is safe for concurrent use.
type Linter struct {
	files   []sls.TreeFile
	texts   map[string]func() string
	options sls.Settings
	// realFleet is false if the minions are made up, and the master's options are not known.
	realFleet bool
	// otherTops are the texts of top files outside the roots.
	otherTops []string

	mu        sync.Mutex
	messages  map[findingKey]string
	failing   map[place][]string
	targets   map[place]*targetUse
	outputs   map[*sls.Output]bool
	rendered  map[string]bool
	imported  map[string]bool
	results   map[pillar.Key]bool
	unchecked map[string]bool
	reads     map[string][]keyRead
}

// New returns a linter for the files below roots, which are paths that tree can open.
func New(tree sls.Tree, roots []string, options sls.Settings, realFleet bool) *Linter {
	l := &Linter{
		options: options, realFleet: realFleet, texts: map[string]func() string{}, messages: map[findingKey]string{}, failing: map[place][]string{},
		targets: map[place]*targetUse{}, outputs: map[*sls.Output]bool{}, rendered: map[string]bool{}, imported: map[string]bool{},
		results: map[pillar.Key]bool{}, unchecked: map[string]bool{}, reads: map[string][]keyRead{},
	}
	for _, root := range roots {
		l.files = append(l.files, listFiles(root, tree.Open(root))...)
	}
	for _, f := range l.files {
		l.texts[f.Path()] = f.Text
	}
	return l
}

// FindOtherTops looks for top files anywhere in a checkout. One outside the roots is
// likely another master's, so the files that it names are not unused.
func (l *Linter) FindOtherTops(checkout fs.FS) {
	for _, f := range listFiles("", checkout) {
		if path.Base(f.Name) == path.Base(l.options.Top) {
			l.otherTops = append(l.otherTops, f.Text())
		}
	}
}

// No pillar file that a person writes is this large.
const maxFileBytes = 4 << 20

// listFiles passes over hidden files and whatever can't be read, which is an error only if a minion needs it.
func listFiles(root string, files fs.FS) (all []sls.TreeFile) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name != "." && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		all = append(all, sls.TreeFile{Root: root, Name: name, Text: sync.OnceValue(func() string {
			if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
				return ""
			}
			data, _ := fs.ReadFile(files, name)
			return string(data)
		})})
		return nil
	})
	return all
}

func (l *Linter) text(file string) string {
	if text := l.texts[file]; text != nil {
		return text()
	}
	return ""
}

// report keeps one finding for each rule and line. Of several it is the first by its text, whichever minion came first.
func (l *Linter) report(rule string, at place, format string, args ...any) {
	key, message := findingKey{place{at.file, max(at.line, 1)}, rule}, fmt.Sprintf(format, args...)
	if old, ok := l.messages[key]; !ok || message < old {
		l.messages[key] = message
	}
}

// Add checks what one minion gets, which must have been rendered with Trace and Estimate.
func (l *Linter) Add(minion string, result pillar.Result) {
	base := result.Base
	var declarationErrors []string
	if l.realFleet && (result.Stack.Declares() || len(base.References) > 0) {
		declarationErrors = result.Merge().Errors[len(base.Errors):]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addErrors(minion, base, declarationErrors)
	l.addTargets(base.Matches)
	for _, out := range base.Outputs {
		if len(out.PillarKeys) > 0 {
			l.checkPillarReads(out, base)
		}
		if !l.outputs[out] {
			l.outputs[out] = true
			l.checkOutput(out)
		}
	}
	if key, cacheable := result.Key(); !cacheable || !l.results[key] {
		l.results[key] = true
		l.checkOverrides(base.Sources)
	}
	for _, u := range base.Unknown {
		if u.Key == nil && !l.madeUp(base, u.File) {
			l.unchecked[u.String()] = true
		}
	}
}

// madeUp reports whether a file read what only a real minion has, such as its grains, from one that is made up.
func (l *Linter) madeUp(base *sls.Result, file string) bool {
	return !l.realFleet && slices.ContainsFunc(base.Outputs, func(out *sls.Output) bool {
		return out.ReadsMinion && (out.File == file || slices.Contains(out.Imports, file))
	})
}

func (l *Linter) addErrors(minion string, base *sls.Result, others []string) {
	problems := slices.Clone(base.Problems)
	for _, text := range others {
		problems = append(problems, l.placeOfError(text))
	}
	for _, p := range problems {
		if l.madeUp(base, p.File) || missingSpace.MatchString(p.Cause) {
			continue
		}
		at := place{cmp.Or(p.File, l.firstTop()), max(p.Line, 1)}
		l.report(ruleError, at, "%s", p.Cause)
		l.failing[at] = append(l.failing[at], minion)
	}
}

var placedError = regexp.MustCompile(`^(/[^:]+):(\d+): (.*)`)

// placeOfError takes the file and line from the error of a reference. That of a declaration has none.
func (l *Linter) placeOfError(text string) (p sls.Problem) {
	parts := placedError.FindStringSubmatch(text)
	if parts == nil || l.texts[parts[1]] == nil {
		return sls.Problem{Cause: text}
	}
	p.File, p.Cause = parts[1], parts[3]
	_, _ = fmt.Sscan(parts[2], &p.Line) // They are digits.
	return p
}

// Report runs the rules that read the files alone, and returns all findings. paths rewrites the master's paths.
func (l *Linter) Report(paths func(string) string) (r Report) {
	used := l.usedFiles()
	l.checkTops()
	for _, f := range l.files {
		l.checkFile(f, used[f.Path()])
	}
	fixes := map[string]string{}
	for _, rule := range Rules() {
		fixes[rule.Name] = rule.Fix
	}
	r.Findings = []Finding{}
	silencers := map[string]silencer{}
	for key, message := range l.messages {
		if silencers[key.file] == nil {
			silencers[key.file] = readSilencer(l.text(key.file))
		}
		if silencers[key.file].silences(key.rule, key.line) {
			continue
		}
		if minions := l.failing[key.place]; key.rule == ruleError && l.realFleet && len(minions) > 0 {
			slices.Sort(minions)
			message += " (for " + strings.Join(errs.FirstFew(slices.Compact(minions)), ", ") + ")"
		}
		r.Findings = append(r.Findings, Finding{paths(key.file), key.line, key.rule, paths(message), fixes[key.rule]})
	}
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Rule, b.Rule))
	})
	for _, text := range slices.Sorted(maps.Keys(l.unchecked)) {
		r.Unchecked = append(r.Unchecked, paths(text))
	}
	return r
}
