//go:build linux

package watch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"pillard/daemon/watch"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

const filesPerCommit = 40

// cloned returns a checkout whose branches a and b differ in every file, and a function that compiles its pillar.
func cloned(t *testing.T) (r *gittest.Repo, dir string, compile func() *sls.Result) {
	r, dir = gittest.New(t), t.TempDir()
	for _, branch := range []string{"a", "b"} {
		files := gittest.Files{"pillar/top.sls": "base: {'*': ['f*']}"}
		for i := range filesPerCommit {
			files[fmt.Sprintf("pillar/f%d.sls", i)] = fmt.Sprintf("k%d: %s", i, branch)
		}
		r.Commit(branch, files)
	}
	r.Git("clone", "--quiet", "--branch", "a", r.Dir, dir)
	tree := watch.New([]sls.Env{{Name: "base", Paths: []string{dir + "/pillar"}}}, t.TempDir())
	t.Cleanup(tree.Close)
	compiler := sls.New(sls.Config{MemoryBytes: 16 << 20})
	return r, dir, func() *sls.Result {
		tree.Sync()
		result, err := compiler.Compile(t.Context(), sls.Request{Minion: "m", Tree: tree.Rooted()})
		if err != nil {
			t.Error(err)
			return &sls.Result{}
		}
		return result
	}
}

func TestARequestDuringACheckoutGetsOneCommit(t *testing.T) {
	r, dir, compile := cloned(t)
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	var compiles atomic.Int64
	readers.Go(func() {
		for ; !done.Load(); compiles.Add(1) {
			result, seen := compile(), map[value.Value]int{}
			for _, v := range result.Pillar.All() {
				seen[v]++
			}
			if seen["a"] != filesPerCommit && seen["b"] != filesPerCommit && !t.Failed() {
				t.Errorf("a request got %v, with the errors %v", seen, result.Errors)
			}
		}
	})
	for i := 0; i < 20 || compiles.Load() < 100; i++ {
		r.Git("-C", dir, "checkout", "--quiet", []string{"b", "a"}[i%2])
	}
}

func TestALockThatIsLeftBehindStopsNoRequest(t *testing.T) {
	t.Parallel()
	_, dir, compile := cloned(t)
	if err := os.WriteFile(filepath.Join(dir, ".git/index.lock"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if result := compile(); result.Pillar.Len() != filesPerCommit {
		t.Errorf("%d keys, and the errors %v", result.Pillar.Len(), result.Errors)
	}
}
