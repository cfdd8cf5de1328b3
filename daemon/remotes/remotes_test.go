package remotes_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pillard/daemon/remotes"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/gitpillar"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pillar returns files that give the keys a, b and c one value, each by another route.
func pillar(v string) gittest.Files {
	return gittest.Files{
		"top.sls": "{{ saltenv }}: {'*': [a, b]}", "a.sls": "a: '" + v + "'", "c.txt": v,
		"b.sls": "{% import_text 'c.txt' as c %}\nb: '" + v + "'\nc: '{{ c }}'",
	}
}

func configOf(url, branch string) remotes.Config {
	remote := gitpillar.Remote{
		URL: url, Branch: branch, Base: "master", CacheName: "r",
		Refspecs: []string{"+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"},
	}
	return remotes.Config{
		Entries: []gitpillar.Entry{{ID: "entry", Remotes: []gitpillar.Remote{remote}, Includes: true, Base: "master", CacheDir: "/cache"}},
		Access:  []remotes.Access{{URL: url, FetchURL: url}}, Interval: 3600,
	}
}

type source struct {
	*remotes.Source
	t        testing.TB
	dir      string
	compiler *sls.Compiler
}

func open(t testing.TB, dir string, c remotes.Config) source {
	t.Helper()
	s := source{remotes.New(dir, slog.New(slog.DiscardHandler)), t, dir, sls.New(sls.Config{MemoryBytes: 64 << 20})}
	t.Cleanup(s.Close)
	check(t, s.Configure(c))
	return s
}

// start returns once the source has tried to fetch.
func start(t testing.TB, dir string, c remotes.Config) source {
	t.Helper()
	s := open(t, dir, c)
	s.fetch()
	return s
}

func (s source) fetch() []remotes.Remote {
	s.t.Helper()
	fetched, err := s.Fetch(s.t.Context(), remotes.Filter{})
	check(s.t, err)
	return fetched
}

func (s source) compile(pillarenv string) *sls.Result {
	options, _ := wire.Masked(value.DictOf("pillarenv", pillarenv))
	result, err := s.compiler.Compile(s.t.Context(), sls.Request{Minion: "m", Options: options, Git: s.Entries([]string{"entry"}, "")})
	if err != nil || len(result.Errors) > 0 {
		s.t.Errorf("compiling: %v %v", err, result)
		return &sls.Result{}
	}
	return result
}

// value returns the one value that a pillar has, or "" for an empty one.
func (s source) value(pillarenv string) string {
	p := s.compile(pillarenv).Pillar
	a, _ := p.Get("a")
	if p.Len() > 0 && !value.Identical(p, value.DictOf("a", a, "b", a, "c", a)) {
		s.t.Errorf("a pillar mixes commits: %v", p.Entries())
	}
	text, _ := a.(string)
	return text
}

func (s source) want(pillarenv, want string) {
	s.t.Helper()
	if got := s.value(pillarenv); got != want {
		s.t.Errorf("the pillarenv %q gives %q, want %q", pillarenv, got, want)
	}
}

func TestPushesForcePushesAndDeletions(t *testing.T) {
	r := gittest.New(t)
	first := r.Commit("master", pillar("1"))
	r.Commit("feature/x", pillar("x"))
	r.Git("tag", "-a", "-m", "a tag", "v1", first)
	r.Git("tag", "-a", "-m", "a tag of a tag", "nested", "v1")
	r.Git("tag", "blob", first+":a.sls")
	s := start(t, t.TempDir(), configOf(r.URL(), "__env__"))
	for env, want := range map[string]string{"": "1", "base": "1", "feature/x": "x", "v1": "1", "nested": "1", "blob": "", "none": "", "../..": ""} {
		s.want(env, want)
	}
	if before := s.All(); s.fetch()[0].Changed || s.All() != before {
		t.Error("a fetch that found nothing replaced the snapshot")
	}
	digest, last := s.Digest(), r.CommitOn(first, "master", pillar("2"))
	r.Git("update-ref", "-d", "refs/heads/feature/x")
	r.Git("update-ref", "refs/heads/feature", first)
	r.Git("tag", "-d", "nested")
	s.want("feature", "") // Asking for a branch fetches nothing.
	if got := s.fetch()[0]; !got.Changed || got.Commit != last || got.Refs != 3 || s.Digest() == digest {
		t.Errorf("after a push: %+v", got)
	}
	for env, want := range map[string]string{"": "2", "feature/x": "", "feature": "1", "nested": ""} {
		s.want(env, want)
	}
	r.CommitOn(first, "master", pillar("rewritten"))
	s.fetch()
	s.want("", "rewritten")
}

func TestARemoteThatIsAwayStaysInService(t *testing.T) {
	r, dir := gittest.New(t), t.TempDir()
	r.Commit("master", pillar("1"))
	config := configOf(r.URL(), "master")
	s := start(t, dir, config)
	check(t, os.Rename(r.Dir, r.Dir+".away"))
	if got := s.fetch()[0]; got.Fetched.IsZero() || !strings.Contains(got.Trouble(), "does not appear to be a git repository") {
		t.Errorf("while it is away: %+v", got)
	}
	s.want("", "1")
	s.Close()
	mirrors, _ := filepath.Glob(dir + "/*.git")
	write(t, mirrors[0], map[string]string{"refs/remotes/origin/master.lock": ""})

	s = open(t, dir, config)
	s.want("", "1")
	if got := s.fetch()[0]; got.Fetched.IsZero() || got.Error == "" {
		t.Errorf("after a restart: %+v", got)
	}
	if never := start(t, t.TempDir(), config); never.Entries([]string{"entry"}, "") != nil || len(never.Status().Left) != 1 {
		t.Error("a remote that was never fetched is served")
	}
	check(t, os.Rename(r.Dir+".away", r.Dir))
	r.Commit("master", pillar("2"))
	if got := s.fetch()[0]; got.Trouble() != "" {
		t.Errorf("once it is back: %+v", got)
	}
	s.want("", "2")

	check(t, s.Configure(remotes.Config{}))
	if _, err := os.Stat(mirrors[0]); err == nil || s.All() != nil {
		t.Error("a remote that was given back is still there")
	}
}

func TestItFetchesOnTheInterval(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	r.Commit("master", pillar("1"))
	config := configOf(r.URL(), "master")
	config.Interval = 1
	s := start(t, t.TempDir(), config)
	r.Commit("master", pillar("2"))
	for deadline := time.Now().Add(time.Minute); s.value("") != "2"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the push was never fetched")
		}
	}
}

func TestEachRequestSeesOneCommitAndNoOlderThanAFetch(t *testing.T) {
	r := gittest.New(t)
	r.Commit("master", pillar("0"))
	s := start(t, t.TempDir(), configOf(r.URL(), "master"))
	const requests, pushes = 10_000, 40
	var pushed, returned, asked atomic.Int64
	var done atomic.Bool
	var all sync.WaitGroup
	defer all.Wait()
	defer done.Store(true)
	fetch := func() {
		before := pushed.Load()
		if _, err := s.Fetch(t.Context(), remotes.Filter{}); err != nil {
			t.Error(err)
		}
		for old := returned.Load(); old < before && !returned.CompareAndSwap(old, before); {
			old = returned.Load()
		}
	}
	all.Go(func() {
		for !done.Load() {
			fetch()
		}
	})
	for range 3 {
		all.Go(func() {
			for ; !done.Load() && !t.Failed(); time.Sleep(100 * time.Microsecond) {
				oldest := returned.Load()
				if got, _ := strconv.ParseInt(s.value(""), 10, 64); got < oldest {
					t.Errorf("a request got commit %d after a fetch of %d had returned", got, oldest)
				}
				asked.Add(1)
			}
		})
	}
	for n := int64(1); (n <= pushes || asked.Load() < requests) && !t.Failed(); n++ {
		r.Commit("master", pillar(fmt.Sprint(n)))
		pushed.Store(n)
		fetch()
	}
}

func TestANewCommitRendersOnlyWhatChanged(t *testing.T) {
	r := gittest.New(t)
	r.Commit("master", pillar("1"))
	s := start(t, t.TempDir(), configOf(r.URL(), "master"))
	s.want("", "1")
	r.Commit("master", gittest.Files{"a.sls": "a: '1' # a comment"})
	s.fetch()
	s.want("", "1")
	renders := map[string]int{}
	for _, file := range s.compiler.RenderTimes() {
		renders[file.File[strings.LastIndex(file.File, ":")+1:]] = file.Renders
	}
	if fmt.Sprint(renders) != "map[a.sls:2 b.sls:1 top.sls:1]" {
		t.Errorf("renders: %v", renders)
	}
}

func TestTheCallsOfOneCompileGetTheSameCommits(t *testing.T) {
	r, ids := gittest.New(t), []string{"entry"}
	r.Commit("master", pillar("1"))
	s := start(t, t.TempDir(), configOf(r.URL(), "master"))
	first := s.Entries(ids, "a compile")
	r.Commit("master", pillar("2"))
	if s.fetch(); s.Entries(ids, "a compile") != first || s.Entries(ids, "another") == first {
		t.Error("a pin does not hold its commits, or holds another compile's")
	}
}
