package gitfs

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"pillard/saltbridge/sls"
)

// A checkout differs from the blobs where .gitattributes asks for other line ends,
// another encoding, $Id$ or a filter. This file only finds the files that may be
// affected, and leaves the rules to git.

var converting = regexp.MustCompile(`\s(eol=crlf|ident|working-tree-encoding=\S*|filter=\S*)(\s|$)`)

// convertingPatterns returns patterns that cover the base name of each file that an attributes file converts.
func convertingPatterns(text string) (patterns []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || !converting.MatchString(line) {
			continue
		}
		pattern := strings.Fields(line)[0]
		if strings.ContainsAny(pattern, `["\`) {
			pattern = "*"
		}
		patterns = append(patterns, path.Base(pattern))
	}
	return patterns
}

// attributes returns the IDs of the .gitattributes above a file, or "" if none may convert it.
func (d Dir) attributes(t trail) (string, error) {
	ids, converts := "", false
	for _, dir := range t[:len(t)-1] {
		l, err := d.repo.list(dir)
		if err != nil {
			return "", err
		}
		file, found := l.find(".gitattributes")
		if !found || !file.mode.IsRegular() {
			continue
		}
		patterns, err := cached(d.repo, "attributes ", file.id, func(o object) ([]string, error) { return convertingPatterns(string(o.data)), nil })
		if err != nil {
			return "", err
		}
		for _, pattern := range patterns {
			matched, _ := path.Match(pattern, t.last().name) // Without [ and \ no pattern is malformed.
			converts = converts || matched
		}
		ids += " " + file.id
	}
	if !converts {
		return "", nil
	}
	return ids, nil
}

func (t trail) path() string {
	name := "."
	for _, e := range t[1:] {
		name = path.Join(name, e.name)
	}
	return name
}

// contentID is equal for two files or directories only if a checkout gives them the same mode and content.
func (d Dir) contentID(t trail) (string, error) {
	e := t.last()
	if e.mode.IsDir() {
		return "dir " + e.id, nil
	}
	ids, err := d.attributes(t)
	if ids != "" {
		ids += " " + t.path()
	}
	if e.mode&0o100 != 0 {
		ids += " executable"
	}
	return e.id + ids, err
}

func (d Dir) content(t trail) ([]byte, error) {
	ids, err := d.attributes(t)
	if err != nil {
		return nil, err
	}
	if ids != "" {
		return d.converted(t)
	}
	o, err := d.repo.contents.get(t.last().id)
	return o.data, err
}

// converted has git apply the attributes. With an empty work tree, it takes them from the index.
func (d Dir) converted(t trail) ([]byte, error) {
	ctx, name := context.Background(), t.path()
	gitDir, err := d.repo.Run(ctx, nil, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "pillard-git")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	empty := New(scratch, d.repo.env)
	env := []string{"GIT_DIR=" + strings.TrimSuffix(gitDir, "\n"), "GIT_WORK_TREE=" + scratch, "GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	if _, err := empty.Run(ctx, env, "read-tree", d.commit); err != nil {
		return nil, err
	}
	filter, err := empty.Run(ctx, env, "check-attr", "--cached", "filter", "--", name)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(filter, ": unspecified\n") && !strings.HasSuffix(filter, ": unset\n") {
		return nil, fmt.Errorf("%w: .gitattributes names a filter for it, and pillard runs none", sls.ErrRefused)
	}
	if _, err := empty.Run(ctx, env, "checkout-index", "--prefix=out/", "--", name); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(scratch, "out", name))
}
