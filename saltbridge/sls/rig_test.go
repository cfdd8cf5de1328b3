package sls_test

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pillard/saltbridge/master/verify"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
	"pillard/saltbridge/yaml"
)

// diskTree is a Tree of directories that don't change.
type diskTree struct{ envs []sls.Env }

func (d *diskTree) Envs() []sls.Env        { return d.envs }
func (d *diskTree) Open(path string) fs.FS { return os.DirFS(path) }
func (d *diskTree) Generation() uint64     { return 0 }

// A request is one minion's, to a master with a tree.
type request struct {
	minion       string
	grains, opts *value.Dict
	// args are those of salt.pillar.get_pillar.
	args *value.Dict
	tree *diskTree
	keys sls.Keys
	// mode is one of ways, "store only", or "last" for a plain shim that is out of place.
	mode string
}

// A rig is real Salt, and the real shim in front of one compiler.
type rig struct {
	t        *testing.T
	oracle   *salttest.Oracle
	compiler *sls.Compiler

	mu      sync.Mutex
	current request
	result  *sls.Result
}

//go:embed testdata/salt.py
var saltScript string

func newRig(t *testing.T) *rig {
	salttest.Python(t)
	r := &rig{t: t, compiler: sls.New(sls.Config{MemoryBytes: 64 << 20})}
	server, err := verify.NewServer(t.Context(), r)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	r.oracle = salttest.Start(t, saltScript, server.Dir, t.TempDir())
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) Call(string, wire.Raw) (any, error) { return nil, errors.ErrUnsupported }

func (r *rig) Store() string { return "" }

func (r *rig) Tree() sls.Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current.mode == "store only" {
		return nil
	}
	return r.current.tree
}

// Compile keeps the result of the call that rendered the tree, if one did.
func (r *rig) Compile(ctx context.Context, req sls.Request) (*sls.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req.Keys = r.current.keys
	result, err := r.compiler.Compile(ctx, req)
	if req.Tree != nil || r.result == nil {
		r.result = result
	}
	return result, err
}

func (r *rig) ask(t *testing.T, q request, mode string) *value.Dict {
	t.Helper()
	roots := &value.Dict{}
	for _, env := range q.tree.envs {
		paths := value.NewList()
		for _, path := range env.Paths {
			paths.Items = append(paths.Items, path)
		}
		roots.Set(env.Name, paths)
	}
	grains := q.grains.Clone()
	grains.Set("id", q.minion)
	pillar, err := r.oracle.Ask(value.DictOf("mode", mode, "roots", roots, "minion", q.minion,
		"grains", grains, "opts", q.opts.Clone(), "request", q.args.Clone()))
	check(t, err)
	return pillar.(*value.Dict)
}

// through returns what the minion gets through pillard, and the compiler's result.
func (r *rig) through(t *testing.T, q request) (*value.Dict, *sls.Result) {
	t.Helper()
	r.mu.Lock()
	r.current, r.result = q, nil
	r.mu.Unlock()
	pillar := r.ask(t, q, q.mode)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result == nil && (q.mode == "store only" || q.mode == "taken over, plain") && fails(pillar) {
		// Salt raised on its own files, before it came to the shim.
		return pillar, &sls.Result{}
	}
	if r.result == nil {
		t.Fatalf("the compiler gave no result: %s", salttest.Show(pillar))
	}
	return pillar, r.result
}

func fails(pillar *value.Dict) bool { return pillar.Find("_errors") >= 0 }

func withoutErrors(pillar *value.Dict) *value.Dict {
	pillar = pillar.Clone()
	pillar.Delete("_errors")
	return pillar
}

// ways are the other ways in which a master can use pillard. A request with no mode
// has the hooks, and a master that was taken over.
var ways = []string{"taken over, plain", "daemon's roots", "daemon's roots, plain"}

// compare fails the test unless the minion gets the same with and without pillard, in each way.
func (r *rig) compare(t *testing.T, q request) (result *sls.Result, failed, same bool) {
	t.Helper()
	want := r.ask(t, q, "alone")
	result, same = r.gives(t, q, want)
	if q.mode == "" {
		for _, q.mode = range ways {
			_, also := r.gives(t, q, want)
			same = same && also
		}
	}
	return result, fails(want), same
}

func (r *rig) gives(t *testing.T, q request, want *value.Dict) (result *sls.Result, same bool) {
	t.Helper()
	got, result := r.through(t, q)
	// For a dict that holds itself, Salt sends text with its address, and pillard an error.
	cyclic := strings.Contains(salttest.Show(want), "<Recursion on")
	same = salttest.Same(want, got) || (fails(want) || cyclic) && fails(got)
	if same && fails(want) && !cyclic && !strings.Contains(salttest.Show(want), "Salt raised") {
		same = salttest.Same(withoutErrors(want), withoutErrors(got))
	}
	if !same {
		t.Errorf("minion %s, grains %s, options %s, request %s, mode %q\n   Salt: %s\npillard: %s\nhanded back: %v", q.minion,
			salttest.Show(q.grains), salttest.Show(q.opts), salttest.Show(q.args), q.mode, salttest.Show(want), salttest.Show(got), result.HandBacks)
	}
	return result, same
}

func dict(t testing.TB, text string) *value.Dict {
	t.Helper()
	v, err := yaml.Load(text, salttest.Budget())
	check(t, err)
	d, _ := v.(*value.Dict)
	return d.Clone()
}

func get[T any](d *value.Dict, name string) T {
	v, _ := d.Get(name)
	typed, _ := v.(T)
	return typed
}

func write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", dir)), 0o600))
	}
}

// treeOf takes pillar_roots, relative to dir, out of a master's options.
func treeOf(dir string, opts *value.Dict) *diskTree {
	roots, ok := opts.Delete("pillar_roots")
	if !ok {
		return &diskTree{[]sls.Env{{Name: "base", Paths: []string{dir + "/pillar"}}}}
	}
	tree := &diskTree{}
	for name, paths := range roots.(*value.Dict).All() {
		env := sls.Env{Name: name.(string)}
		for _, path := range paths.(*value.List).Items {
			env.Paths = append(env.Paths, dir+"/"+path.(string))
		}
		tree.envs = append(tree.envs, env)
	}
	return tree
}
