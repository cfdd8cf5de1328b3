//go:build linux

package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pillard/saltbridge/sls"
)

func shell(t testing.TB, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func open(t testing.TB, root, mode string) *Tree {
	private := t.TempDir()
	if mode == "no events" {
		private += "/absent"
	}
	tree := New([]sls.Env{{Name: "base", Paths: []string{root}}}, private)
	t.Cleanup(tree.Close)
	if mode == "network" {
		tree.whyUnwatchable = func(string) string { return "far away" }
	}
	return tree
}

func eachMode(t *testing.T, test func(t *testing.T, mode string)) {
	for _, mode := range []string{"events", "network", "no events"} {
		t.Run(mode, func(t *testing.T) { test(t, mode) })
	}
}

// A reader reads again only when told to, as the compiler does.
type reader struct {
	tree                *Tree
	root, name, text    string
	generation, version uint64
}

func (r *reader) read() string {
	r.tree.Sync()
	generation := r.tree.Generation()
	if generation == r.generation {
		return r.text
	}
	r.generation = generation
	dir := r.tree.Open(r.root).(settled)
	if version := dir.Version(r.name); version != r.version {
		r.version = version
		data, _ := dir.ReadFile(r.name)
		r.text = strings.TrimSpace(string(data))
		entries, _ := dir.ReadDir(r.name)
		for _, entry := range entries {
			r.text += entry.Name()
		}
	}
	return r.text
}

func TestAWriteThroughMmapShowsOnceTheFileIsClosed(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		dir := t.TempDir()
		shell(t, dir, "mkdir r; echo 0 >r/a; ln r/a link")
		r := reader{tree: open(t, dir+"/r", mode), root: dir + "/r", name: "a"}
		for i, name := range []string{"/r/a", "/link"} {
			r.read()
			file, err := os.OpenFile(dir+name, os.O_RDWR, 0)
			if err != nil {
				t.Fatal(err)
			}
			data, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_WRITE, syscall.MAP_SHARED)
			if err := errors.Join(err, file.Close()); err != nil {
				t.Fatal(err)
			}
			want := strconv.Itoa(i + 1)
			copy(data, want)
			if err, got := syscall.Munmap(data), r.read(); err != nil || got != want {
				t.Errorf("through %s: got %q, %v; want %q", name, got, err, want)
			}
		}
	})
}

func TestEachKindOfChange(t *testing.T) {
	const git = "git -C p/r -c user.name=test -c user.email=test@example.com "
	// After each step the name reads as the step's number, or as nothing if the step ends in #.
	cases := []struct {
		title, name string
		steps       []string
	}{
		{"edit in place", "a", []string{"mkdir -p p/r; echo 0 >p/r/a", "echo 1 >p/r/a", "echo 2 >p/r/a; touch -d 2001-01-01 p/r/a"}},
		{"rename over", "a", []string{"mkdir -p p/r; echo 0 >p/r/a", "echo 1 >n; mv n p/r/a", "echo 2 >p/r/a", "mv p/r/a n #", "echo 4 >n; mv n p/r/a"}},
		{"folders", "d/e/a", []string{"mkdir -p p/r #", "mkdir -p p/r/d/e; echo 1 >p/r/d/e/a", "rm -r p/r/d #", "mkdir -p p/r/d/e; echo 3 >p/r/d/e/a",
			"mv p/r/d x; mkdir -p p/r/d/e; echo 4 >p/r/d/e/a", "rm -r p/r/d; echo 5 >x/e/a; mv x p/r/d", "echo 6 >p/r/d/e/a", "rm -r p/r/d; touch p/r/d #"}},
		{"listing", "d", []string{"mkdir -p p/r/d/0", "mv p/r/d/0 p/r/d/1", "rmdir p/r/d/1 #", "touch p/r/d/3"}},
		{"late root", "a", []string{"#", "mkdir p #", "mkdir p/r; echo 2 >p/r/a", "rm -r p #", "mkdir -p p/r; echo 4 >p/r/a"}},
		{"root is a link", "a", []string{"mkdir p x y; echo 0 >x/a; echo 1 >y/a; ln -s ../x p/r", "ln -s ../y n; mv -T n p/r", "echo 2 >y/a", "echo 3 >x/a; ln -sfn ../x p/r"}},
		{"ancestor is a link", "a", []string{"mkdir -p x/r y/r; echo 0 >x/r/a; echo 1 >y/r/a; ln -s x p", "ln -s $PWD/y n; mv -T n p", "echo 2 >y/r/a"}},
		{"linked file", "a", []string{"mkdir -p p/r o; ln -s ../../l p/r/a; ln -s o/f l #", "echo 1 >o/f", "echo 2 >n; mv n o/f", "echo 3 >g; ln -sf g l", "ln -sfT p/r/a l #", "rm l; echo 5 >l"}},
		{"linked folder", "d/a", []string{"mkdir -p p/r o; ln -s $PWD/o p/r/d; echo 0 >o/a", "echo 1 >o/a", "mv o x; mkdir o; echo 2 >o/a"}},
		{"hard link", "a", []string{"mkdir -p p/r; echo 0 >p/r/a", "ln p/r/a h; echo 1 >h", "echo 2 >h"}},
		{"git checkout", "d/a", []string{"mkdir -p p/r/d; echo 0 >p/r/d/a; " + git + "init -qb one", "echo 1 >p/r/d/a",
			"echo 3 >p/r/d/a;" + git + "add .;" + git + "commit -qm a;" + git + "switch -qc two;" + git + "rm -qr d;" + git + "commit -qm b #",
			git + "checkout -q one", git + "checkout -q two #"}},
	}
	eachMode(t, func(t *testing.T, mode string) {
		for _, c := range cases {
			t.Run(c.title, func(t *testing.T) {
				dir := t.TempDir()
				r := reader{tree: open(t, dir+"/p/r", mode), root: dir + "/p/r", name: c.name}
				for i, step := range c.steps {
					shell(t, dir, step)
					want := strconv.Itoa(i)
					if strings.HasSuffix(step, "#") {
						want = ""
					}
					if got := r.read(); got != want {
						t.Fatalf("after %q: got %q, want %q", step, got, want)
					}
				}
				if s := r.tree.Status(); (s.Polled > 0) != (mode != "events") || (len(s.Reasons) > 0) != (s.Polled > 0) {
					t.Errorf("status: %+v", s)
				}
			})
		}
	})
}

func TestWriteThenReadIsNeverStale(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		root := t.TempDir()
		tree := open(t, root, mode)
		var group sync.WaitGroup
		for _, name := range []string{"a", "b", "c"} {
			group.Go(func() {
				r := reader{tree: tree, root: root, name: name + "/f"}
				dir := filepath.Join(root, name)
				for i := range 1000 {
					want := fmt.Sprintf("%04d", i)
					var err error
					switch i % 5 {
					case 0:
						err = errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700), os.WriteFile(dir+"/f", []byte(want), 0o600))
					case 2:
						err = errors.Join(os.WriteFile(dir+"/n", []byte(want), 0o600), os.Rename(dir+"/n", dir+"/f"))
					default:
						err = os.WriteFile(dir+"/f", []byte(want), 0o600)
					}
					if got := r.read(); got != want || err != nil {
						t.Errorf("got %q, want %q (%v)", got, want, err)
						return
					}
				}
			})
		}
		group.Wait()
	})
}

func TestANameThatCannotExistIsNotKept(t *testing.T) {
	dir := t.TempDir()
	tree := open(t, dir, "events")
	tree.Open(dir).(settled).Version(strings.Repeat("x", 1<<20) + "/a.sls")
	if root := tree.follow(dir, false); len(root.children) > 0 {
		t.Errorf("the root has %d children", len(root.children))
	}
}

func TestOneEditCostsOneFile(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "mkdir r; touch r/a r/b; ln r/b r/twin")
	tree := open(t, dir+"/r", "events")
	f := tree.Open(dir + "/r").(settled)
	a, b, list, generation := f.Version("a"), f.Version("b"), f.Version("."), tree.Generation()
	shell(t, dir, "echo >beside")
	if tree.Sync(); tree.Generation() != generation {
		t.Error("a file outside the root moved the generation")
	}
	shell(t, dir, "echo >r/a")
	if tree.Sync(); f.Version("a") == a || f.Version("b") != b || f.Version(".") != list {
		t.Error("the edit must change its own version alone")
	}
	twin := f.Version("twin")
	shell(t, dir, "echo >r/b")
	if tree.Sync(); f.Version("twin") == twin {
		t.Error("a file's second name missed the edit")
	}
}

func TestPollingSettles(t *testing.T) {
	root := t.TempDir()
	shell(t, root, "echo 1 >a")
	r := reader{tree: open(t, root, "network"), root: root, name: "a"}
	r.read()
	for n := range r.tree.polled {
		n.stampSeen = n.stampSeen.Add(-2 * timeGrain)
	}
	r.read()
	before := r.version
	if r.read(); r.version != before {
		t.Error("an old file is still read by each request")
	}
	if shell(t, root, "echo 22 >a"); r.read() != "22" {
		t.Error("stale")
	}
}

func TestOverflow(t *testing.T) {
	root := t.TempDir()
	shell(t, root, "echo old >a")
	r := reader{tree: open(t, root, "events"), root: root, name: "a"}
	r.read()
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	x, _ := os.Create(root + "/x")
	y, _ := os.Create(root + "/y")
	feed := r.tree.feed
	r.tree.mu.Lock()
	feed.mu.Lock()
	for range min(queue, maxQueued) {
		_, _ = x.WriteAt([]byte{0}, 0)
		_, _ = y.WriteAt([]byte{0}, 0)
	}
	err := errors.Join(x.Close(), y.Close(), os.WriteFile(root+"/a", []byte("new"), 0o600))
	feed.mu.Unlock()
	r.tree.mu.Unlock()
	if got := r.read(); got != "new" || r.tree.feed == feed || err != nil {
		t.Fatalf("got %q, %+v, %v", got, r.tree.Status(), err)
	}
}

func TestEnvNames(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "mkdir -p e/dev/p e/feature/x/p p; touch e/dev/p/a e/feature/x/p/a p/a")
	pattern := dir + "/e/__env__/p"
	tree := open(t, pattern, "events")
	for name, want := range map[string]error{
		"dev": nil, "feature/x": nil, "other": fs.ErrNotExist, "..": fs.ErrInvalid, "dev/../..": fs.ErrInvalid,
		"": fs.ErrInvalid, ".": fs.ErrInvalid, "/dev": fs.ErrInvalid, strings.Repeat("n", 256): fs.ErrInvalid,
	} {
		for _, view := range []sls.Tree{tree, Plain(tree.Envs())} {
			if _, err := fs.ReadFile(view.Open(strings.ReplaceAll(pattern, sls.DynamicEnv, name)), "a"); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", name, err, want)
			}
		}
	}
	for i := range maxMissing + 1 {
		tree.Open(fmt.Sprintf("%s/e/%d/p", dir, i)).(settled).Version("a")
	}
	if tree.Sync(); tree.missing != 0 {
		t.Errorf("%d absent names are kept", tree.missing)
	}
}

func TestWalkFindsNewRootsAndEntersNoFolderTwice(t *testing.T) {
	dir := t.TempDir()
	tree := open(t, dir+"/__env__", "events")
	for _, step := range [][2]string{
		{"mkdir -p dev/d dev/.git; touch dev/d/a dev/.git/x; ln -s .. dev/d/loop", " /dev/d/a"},
		{"mkdir -p prod/x; touch prod/x/b", " /dev/d/a /prod/x/b"},
	} {
		shell(t, dir, step[0])
		tree.Sync()
		got := ""
		tree.Walk(func(_ fs.FS, _, path string) { got += " " + strings.TrimPrefix(path, dir) })
		if got != step[1] {
			t.Errorf("after %q the walk gave %q", step[0], got)
		}
	}
}

func BenchmarkSync(b *testing.B) {
	root := b.TempDir()
	tree := open(b, root, "events")
	tree.Walk(func(fs.FS, string, string) {})
	for b.Loop() {
		tree.Sync()
	}
}

func TestMountOverARoot(t *testing.T) {
	const inside = "WATCH_TEST_OWN_MOUNTS"
	if os.Getenv(inside) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if os.Geteuid() != 0 {
			cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		}
		out, err := cmd.CombinedOutput()
		if errors.Is(err, fs.ErrPermission) && os.Getenv("CI") == "" {
			t.Skip("this user can't have mounts of its own")
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	root := t.TempDir()
	shell(t, root, "echo under >a")
	r := reader{tree: open(t, root, "events"), root: root, name: "a"}
	r.read()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	shell(t, root, "echo over >a")
	over := r.read()
	if err := syscall.Unmount(root, 0); err != nil || over != "over" || r.read() != "under" {
		t.Errorf("read %q, then %q (%v)", over, r.read(), err)
	}
}
