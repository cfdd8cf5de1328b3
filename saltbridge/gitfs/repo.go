// Package gitfs reads the commits of a git repository as file systems that never
// change. It runs the git program, checks nothing out, and follows no symbolic
// link out of the repository.
package gitfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"

	"pillard/saltbridge/memo"
)

// A Repo is safe for concurrent use.
type Repo struct {
	dir string
	env []string
	// prefix is where dir lies below the top of its checkout.
	prefix          string
	sizes, contents batch
	// cache holds parsed trees and small blobs by object ID, so commits share them.
	cache *memo.Cache[string, any]
}

const cacheBytes = 32 << 20

// The seed is random, so that nobody can commit two files with one version.
var seed = sync.OnceValue(maphash.MakeSeed)

// Open returns the repository that dir is in. dir may be below the top of a checkout.
func Open(ctx context.Context, dir string) (*Repo, error) {
	r := New(dir, os.Environ())
	prefix, err := r.Run(ctx, nil, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	r.prefix = path.Clean(strings.TrimSuffix(prefix, "\n"))
	return r, nil
}

// New returns the repository at dir, which need not exist yet. env is git's whole environment.
func New(dir string, env []string) *Repo {
	r := &Repo{dir: dir, env: env, prefix: ".", cache: memo.New[string, any](cacheBytes)}
	r.sizes, r.contents = batch{repo: r, flag: "--batch-check"}, batch{repo: r, flag: "--batch"}
	return r
}

// Close ends the git processes that read objects. A later read starts them again.
func (r *Repo) Close() {
	r.sizes.close()
	r.contents.close()
}

// Command returns a git command for the repository, with env added to its environment.
func (r *Repo) Command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--no-replace-objects", "-C", r.dir}, args...)...)
	cmd.Env = append(append([]string{}, r.env...), env...)
	return cmd
}

// Run returns the output of a git command.
func (r *Repo) Run(ctx context.Context, env []string, args ...string) (string, error) {
	return Output(r.Command(ctx, env, args...))
}

// Output runs cmd. If it fails, the error is what git said.
func Output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(bytes.TrimSpace(exit.Stderr)) > 0 {
		err = errors.New(strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	return string(out), err
}

// At returns the directory that Open was given, as it is in a revision such as main or HEAD~2.
func (r *Repo) At(ctx context.Context, revision string) (Dir, error) {
	id, err := r.Run(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return Dir{}, fmt.Errorf("the repository at %s has no commit %q", r.dir, revision)
	}
	if err != nil {
		return Dir{}, err
	}
	return r.Commit(strings.TrimSpace(id)).Join(r.prefix), nil
}

// Commit returns the top directory of the commit with that full ID. It reads nothing yet.
func (r *Repo) Commit(id string) Dir { return Dir{repo: r, commit: id, path: "."} }
