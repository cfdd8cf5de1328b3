package lint

import (
	"regexp"
	"slices"
	"strings"

	"pillard/daemon/resolve"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// These rules compare the files that one minion gets.

// A candidate is what one file has at some key.
type candidate struct {
	source *sls.Source
	line   int
	value  value.Value
}

func (o candidate) String() string { return errs.FileAndLine(o.source.File, o.line) }

func (l *Linter) checkOverrides(sources []sls.Source) {
	candidates := make([]candidate, len(sources))
	for i := range sources {
		candidates[i] = candidate{source: &sources[i], value: sources[i].Data}
	}
	l.checkKeys(nil, candidates)
}

// checkKeys takes the dicts that merge at path, and enters only the keys that several of them have.
func (l *Linter) checkKeys(path []string, dicts []candidate) {
	byKey := map[string][]candidate{}
	for _, d := range dicts {
		for _, e := range d.value.(*value.Dict).Entries() {
			name := resolve.KeyText(e.Key)
			byKey[name] = append(byKey[name], candidate{d.source, max(e.Line, d.line), e.Value})
		}
	}
	for name, candidates := range byKey {
		if len(candidates) < 2 {
			continue
		}
		key := append(slices.Clip(path), name)
		var merging []candidate
		for i, o := range candidates {
			_, isDict := o.value.(*value.Dict)
			if i > 0 && (!isDict || len(merging) == 0 || !l.options.MergesDicts) {
				l.checkReplacement(strings.Join(key, ":"), candidates[i-1], o)
				merging = nil
			}
			if isDict {
				merging = append(merging, o)
			}
		}
		if len(merging) > 1 {
			l.checkKeys(key, merging)
		}
	}
}

func (l *Linter) checkReplacement(key string, old, now candidate) {
	if old.source.File == now.source.File || resolve.Same(old.value, now.value) {
		return
	}
	at := place{now.source.File, now.line}
	oldList, wasList := old.value.(*value.List)
	list, isList := now.value.(*value.List)
	switch {
	case wasList && isList && l.options.MergesLists:
	case old.source.Env != now.source.Env:
		l.report(ruleEnvConflict, at, "the environment %s sets %s, and so does %s in %s", now.source.Env, key, old.source.Env, old)
	case wasList && isList && len(list.Items) > 0 && slices.ContainsFunc(oldList.Items, func(item value.Value) bool {
		return !slices.ContainsFunc(list.Items, func(kept value.Value) bool { return resolve.Same(item, kept) })
	}):
		// An empty list can only be meant to replace.
		l.report(ruleListReplaced, at, "the list %s replaces the one in %s", key, old)
	}
}

// This finds pillar.get('a:b'), salt['pillar.get']('a:b'), pillar['a'], pillar.a and 'a' in pillar.
var pillarRead = regexp.MustCompile(`\bpillar(?:\.(?:get|fetch|item|keys)['"\]\s]*\(|\[)\s*['"]([^'"]+)['"]|\bpillar\.(\w+)|['"]([^'"]+)['"]\s+(?:not\s+)?in\s+pillar\b`)

// checkPillarReads looks for the keys that a file sought in the pillar among the other files of the same minion.
func (l *Linter) checkPillarReads(out *sls.Output, base *sls.Result) {
	if l.options.FilesLast {
		// The keys may come from an external pillar too.
		return
	}
	for _, file := range append([]string{out.File}, out.Imports...) {
		for _, read := range l.pillarReads(file) {
			if !slices.Contains(out.PillarKeys, read.path[0]) {
				continue
			}
			for _, source := range base.Sources {
				if _, found := resolve.Lookup(source.Data, read.path); found && source.File != out.File {
					l.report(rulePillarInPillar, place{file, read.line}, "%s is set by %s, but one SLS file can't see another's keys, so it is always missing here",
						strings.Join(read.path, ":"), source.File)
					break
				}
			}
		}
	}
}

type keyRead struct {
	path []string
	line int
}

var jinjaComment = regexp.MustCompile(`(?s)\{#.*?#\}`)

func (l *Linter) pillarReads(file string) []keyRead {
	reads, known := l.reads[file]
	if known {
		return reads
	}
	text := jinjaComment.ReplaceAllStringFunc(l.text(file), func(comment string) string { return strings.Repeat("\n", strings.Count(comment, "\n")) })
	for i, line := range strings.Split(text, "\n") {
		for _, found := range pillarRead.FindAllStringSubmatch(line, -1) {
			if key := strings.Trim(found[1]+found[2]+found[3], ":"); key != "" {
				reads = append(reads, keyRead{strings.Split(key, ":"), i + 1})
			}
		}
	}
	l.reads[file] = reads
	return reads
}
