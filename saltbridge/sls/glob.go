package sls

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyre"
)

// A search finds the SLS names that match a pattern. Salt lists every file
// first; this enters only the directories that the pattern's start allows.
type search struct {
	*files
	options *options
	budget  *budget.Budget
	pattern string
	// literal is the pattern up to its first wildcard.
	literal string
	names   []string
}

const wildcards = "*?["

func (f *files) glob(env, pattern string, o *options, b *budget.Budget) ([]string, error) {
	s := search{files: f, options: o, budget: b, pattern: pattern, literal: pattern}
	if i := strings.IndexAny(pattern, wildcards); i >= 0 {
		s.literal = pattern[:i]
	}
	for _, r := range f.roots[env] {
		if err := s.directory(r, ".", ""); err != nil {
			return nil, err
		}
	}
	slices.Sort(s.names)
	return slices.Compact(s.names), nil
}

// directory searches dir, whose SLS names begin with prefix.
func (s *search) directory(r root, dir, prefix string) error {
	directory := s.look(r, dir, true)
	if directory.err != nil {
		return directory.err
	}
	start, _, _ := strings.Cut(s.literal[min(len(prefix), len(s.literal)):], ".")
	from, _ := slices.BinarySearchFunc(directory.entries, start, byName)
	for _, entry := range directory.entries[from:] {
		if !strings.HasPrefix(entry.Name(), start) {
			break
		}
		if err := s.entry(r, dir, prefix, entry); err != nil {
			return err
		}
	}
	// A directory's init.sls has the directory's own name.
	_, init := slices.BinarySearchFunc(directory.entries, "init.sls", byName)
	if init && prefix != "" && !s.look(r, dir+"/init.sls", false).mode.IsDir() {
		return s.offer(strings.TrimSuffix(prefix, "."))
	}
	return nil
}

func (s *search) entry(r root, dir, prefix string, entry fs.DirEntry) error {
	if err := s.budget.Step(1); err != nil {
		return err
	}
	name, isDir := entry.Name(), entry.IsDir()
	if entry.Type()&fs.ModeSymlink != 0 {
		linked := s.look(r, path.Join(dir, name), false)
		if linked.err != nil {
			return linked.err
		}
		isDir = linked.mode.IsDir()
	}
	if !isDir {
		if sls, ok := strings.CutSuffix(name, ".sls"); ok && (sls != "init" || prefix == "") {
			return s.offer(prefix + sls)
		}
		return nil
	}
	inner := prefix + name + "."
	if !strings.HasPrefix(inner, s.literal) && !strings.HasPrefix(s.literal, inner) {
		return nil
	}
	if s.literal == s.pattern && len(inner) > len(s.pattern)+1 {
		return nil
	}
	if skip, err := s.ignores(name); skip || err != nil {
		return err
	}
	return s.directory(r, path.Join(dir, name), inner)
}

func (s *search) offer(sls string) error {
	if s.literal == s.pattern {
		if sls == s.pattern {
			s.names = append(s.names, sls)
		}
		return nil
	}
	matched, err := pyre.Fnmatch(sls, s.pattern)
	if matched {
		s.names = append(s.names, sls)
	}
	return err
}

type regexpKey string

// ignores applies file_ignore_regex and file_ignore_glob, which Salt holds
// against the bare names of a pillar's directories and not against its files.
func (s *search) ignores(name string) (bool, error) {
	for _, pattern := range s.options.names("file_ignore_regex") {
		re, ok := cached[*pyre.Regexp](s.cache, regexpKey(pattern))
		if !ok {
			var err error
			if re, err = pyre.Compile(pattern, 0); err != nil {
				return false, err
			}
			s.cache.Put(regexpKey(pattern), re, 4096)
		}
		if groups, err := re.Search(name, s.budget); groups != nil || err != nil {
			return true, err
		}
	}
	for _, pattern := range s.options.names("file_ignore_glob") {
		if matched, err := pyre.Fnmatch(name, pattern); matched || err != nil {
			return true, err
		}
	}
	return false, nil
}

func byName(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) }
