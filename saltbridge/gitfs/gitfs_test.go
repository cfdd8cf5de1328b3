package gitfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(t *testing.T, dir, revision string) Dir {
	t.Helper()
	repo, err := Open(t.Context(), dir)
	check(t, err)
	t.Cleanup(repo.Close)
	d, err := repo.At(t.Context(), revision)
	check(t, err)
	return d
}

func clone(t *testing.T, r *gittest.Repo) string {
	dir := t.TempDir()
	r.Git("clone", "--quiet", r.Dir, dir)
	return dir
}

func TestADirectoryBelowTheTopOfACheckout(t *testing.T) {
	r := gittest.New(t)
	r.Commit("master", gittest.Files{"salt/pillar/a.sls": "old", "salt/pillar/a/init.sls": "", "salt/pillar/a-b": "", "other": ""})
	r.Commit("master", gittest.Files{"salt/pillar/a.sls": "new"})
	dir := filepath.Join(clone(t, r), "salt/pillar")
	old, now := at(t, dir, "HEAD~1"), at(t, dir, "master")
	check(t, fstest.TestFS(old, "a.sls", "a/init.sls", "a-b"))
	if text, _ := old.ReadFile("a.sls"); string(text) != "old" {
		t.Errorf("the earlier commit has %q", text)
	}
	if old.ContentVersion("a.sls") == now.ContentVersion("a.sls") || old.ContentVersion("a-b") != now.ContentVersion("a-b") {
		t.Error("versions do not follow contents")
	}
	for _, revision := range []string{"nothing", "--help", "HEAD:other"} {
		if _, err := old.repo.At(t.Context(), revision); err == nil || !strings.Contains(err.Error(), "has no commit") {
			t.Errorf("%s: %v", revision, err)
		}
	}
	if _, err := Open(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "not a git repository") {
		t.Errorf("outside a repository: %v", err)
	}
}

func TestLinksResolveAsInACheckout(t *testing.T) {
	dice, r := salttest.NewDice(), gittest.New(t)
	randomPath := func(words string) string {
		return dice.Word(words) + dice.Join(3, "/"+dice.Word(words), "/"+dice.Word(words))
	}
	files := gittest.Files{"x/x/x/x/f": "1", "x/x/x/x/d/f": "2", "x/x/x/x/d/d/f": "3"}
	for _, dir := range []string{"", "d/", "d/d/"} {
		for _, name := range []string{"k", "l", "m", "n"} {
			files["x/x/x/x/"+dir+name] = gittest.Link(dice.Word("f d .. . k l ../f ../d d/ f/ ../m d/n ../l/.. nothing"))
		}
	}
	r.Commit("master", files)
	dir := filepath.Join(clone(t, r), "x/x/x/x")
	d, found := at(t, dir, "HEAD"), 0
	for range 2000 {
		name := randomPath("f d d k l m n")
		want, wantErr := os.ReadFile(filepath.Join(dir, name))
		got, err := d.ReadFile(name)
		if string(got) != string(want) || (err == nil) != (wantErr == nil) || IsAbsent(err) != IsAbsent(wantErr) {
			t.Fatalf("%s: %q, %v; a checkout has %q, %v", name, got, err, want, wantErr)
		}
		found += len(got)
	}
	if found == 0 {
		t.Error("no path led to a file")
	}
}

func TestNoLinkLeadsOut(t *testing.T) {
	r := gittest.New(t)
	r.Commit("master", gittest.Files{"abs": gittest.Link(r.Dir + "/HEAD"), "d/up": gittest.Link("../.."), "via": gittest.Link("d/up/x"), "in": gittest.Link("d")})
	d := at(t, r.Dir, "master")
	for _, name := range []string{"abs", "d/up", "via", "in/up/x"} {
		if _, err := d.ReadFile(name); !errors.Is(err, ErrOutside) || d.ContentVersion(name) != 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
	items, err := d.Items()
	check(t, err)
	if want := []Item{{Path: "d", Mode: fs.ModeDir | 0o755}, {Path: "in", Mode: fs.ModeSymlink | 0o777, Target: "d"}}; !slices.Equal(items, want) {
		t.Errorf("items: %v", items)
	}
}

func TestAttributesApplyAsInACheckout(t *testing.T) {
	r := gittest.New(t)
	files := gittest.Files{
		".gitattributes": "*.txt text eol=crlf\r\n/sub/id.sls ident\nsecret.sls filter=crypt\n", "sub/.gitattributes": "b.txt eol=lf\n",
		"a.txt": "1\n2\n", "sub/b.txt": "1\n2\n", "sub/id.sls": "$Id$\n", "id.sls": "$Id$\n", "secret.sls": "x",
	}
	r.Commit("master", files)
	dir, d := clone(t, r), at(t, r.Dir, "master")
	for name := range files {
		want, _ := os.ReadFile(filepath.Join(dir, name))
		got, err := d.ReadFile(name)
		if name == "secret.sls" != errors.Is(err, sls.ErrRefused) || name != "secret.sls" && string(got) != string(want) {
			t.Errorf("%s: %q, %v; a checkout has %q", name, got, err, want)
		}
	}
	if d.ContentVersion("a.txt") == d.ContentVersion("sub/b.txt") {
		t.Error("one blob that is checked out in two ways has one version")
	}
}

func FuzzParseTree(f *testing.F) {
	id := strings.Repeat("\x01", 20)
	f.Add([]byte("100644 a\x00" + id + "40000 b\x00" + id))
	f.Add([]byte("120000 a\x00" + id + "40000 a\x00" + id))
	f.Add([]byte("40000 ..\x00" + id))
	f.Fuzz(func(t *testing.T, data []byte) {
		convertingPatterns(string(data))
		l, _ := parseTree(data, 20)
		for _, e := range l {
			if found, _ := l.find(e.name); found != e || !filepath.IsLocal(e.name) || strings.Contains(e.name, "/") {
				t.Errorf("the entry %q is unsafe or not alone", e.name)
			}
		}
	})
}
