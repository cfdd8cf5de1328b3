// Package gittest makes git repositories for tests.
package gittest

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Files maps paths to contents. A content of Link(target) makes a symbolic link, and Gone removes the path.
type Files = map[string]string

// Gone stands for a file that a commit removes.
const Gone = "\x00gone"

const linkMark = "\x00link"

// Link stands for a symbolic link.
func Link(target string) string { return linkMark + target }

// Need skips the test if a program is missing, or in CI fails it.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// A Repo is a repository whose first branch is master.
type Repo struct {
	Dir string

	t        testing.TB
	branches map[string]bool
	commits  int
}

// New returns an empty, bare repository.
func New(t testing.TB) *Repo {
	t.Helper()
	return Init(t, t.TempDir(), "--bare")
}

// Init makes a repository of a directory. options are those of git init.
func Init(t testing.TB, dir string, options ...string) *Repo {
	t.Helper()
	Need(t, "git")
	r := &Repo{Dir: dir, t: t, branches: map[string]bool{}}
	r.Git(append([]string{"init", "--quiet", "--template=", "--initial-branch=master"}, options...)...)
	return r
}

// URL is the repository's file:// address.
func (r *Repo) URL() string { return "file://" + r.Dir }

// Git runs a command in the repository, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.Feed("", args...)
}

// Feed is Git with input.
func (r *Repo) Feed(input string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-C", r.Dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"), strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit changes files on a branch, and returns the commit's ID. A new branch starts empty.
func (r *Repo) Commit(branch string, files Files) string {
	r.t.Helper()
	from := ""
	if r.branches[branch] {
		from = "refs/heads/" + branch + "^0"
	}
	return r.CommitOn(from, branch, files)
}

// CommitOn is Commit with another parent, or none. It moves the branch even if that loses commits.
func (r *Repo) CommitOn(parent, branch string, files Files) string {
	r.t.Helper()
	r.branches[branch] = true
	r.commits++
	return r.Feed(Import(r.commits, parent, branch, files)+fmt.Sprintf("get-mark :%d\n", r.commits), "fast-import", "--quiet", "--force")
}

// Import spells a commit for git fast-import, with n as its mark.
func Import(n int, parent, branch string, files Files) string {
	var s strings.Builder
	fmt.Fprintf(&s, "commit refs/heads/%s\nmark :%d\ncommitter test <test@example.com> %d +0000\ndata 0\n", branch, n, 1_700_000_000+n)
	if parent != "" {
		fmt.Fprintf(&s, "from %s\n", parent)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text, isLink := strings.CutPrefix(files[name], linkMark)
		switch {
		case text == Gone:
			fmt.Fprintf(&s, "D %s\n", name)
		case isLink:
			fmt.Fprintf(&s, "M 120000 inline %s\ndata %d\n%s\n", name, len(text), text)
		default:
			fmt.Fprintf(&s, "M 100644 inline %s\ndata %d\n%s\n", name, len(text), text)
		}
	}
	return s.String() + "\n"
}
