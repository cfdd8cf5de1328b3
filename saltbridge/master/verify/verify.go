// Package verify compares, for each minion that a master knows, the whole pillar
// under two configs: one in which Salt renders the files, and one in which
// pillard does.
//
// It runs Salt and the real shim in a process of their own, against a compiler
// of its own, so it changes nothing of the master's and needs a daemon only for
// stored values. A report names keys and never holds a value.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/master"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Options say what to compare.
type Options struct {
	// ConfigDir holds the file "master".
	ConfigDir string
	// Python can import Salt. Empty means the one that runs salt-master.
	Python string
	// Before and After are the two configs, each as one YAML file.
	Before, After []byte
	// Roots returns the tree for pillard to render, given After's pillar_roots as Salt reads them.
	Roots func(masters []sls.Env) sls.Tree
	// Git, if set, returns the git entries with some IDs, or nil to leave them to Salt.
	Git func(ids []string) sls.Git
	// Store is the socket of the daemon that has the stored values, or "" to leave them out.
	Store string
	// Minions are IDs and globs of IDs. None means every accepted minion.
	Minions []string
	// Env is the pillarenv to ask for, if any.
	Env string
	// Progress, if set, is told of each minion in turn.
	Progress func(m Minion, done, total int)
}

const cacheBytes = 256 << 20

// ErrNoMinions says that there was nothing to compare.
var ErrNoMinions = errors.New("the master has accepted no minion that matches")

// Salt's own Python ignores PYTHONPATH and the working directory.
const launcher = `import runpy, sys; sys.path.insert(0, sys.argv[2]); runpy.run_module("pillard_salt.verify", run_name="__main__")`

// Run compares the minions one by one. Whatever the files and the master's other
// external pillars run is run two to four times for each.
func Run(ctx context.Context, o Options) (*Report, error) {
	config, err := master.Locate(o.ConfigDir)
	if err != nil {
		return nil, err
	}
	if !master.HasConfig(config) {
		return nil, errs.Errorf(errs.Invalid, "%s has no master's config", config).WithTerminalHint("name its directory with --salt-config")
	}
	r := &run{Options: o, compiler: sls.New(sls.Config{MemoryBytes: cacheBytes, FitTree: true}), rendered: map[string]*sls.Result{}}
	r.report.HandBacks, r.report.Calls = []HandBack{}, []Call{}
	server, err := NewServer(ctx, r)
	if err != nil {
		return nil, err
	}
	_, err = master.RunPython(ctx, o.Python, launcher, config, server.Dir)
	switch err = errors.Join(err, server.Close()); {
	case err != nil:
		return nil, err
	case len(r.report.Minions) == 0:
		return nil, ErrNoMinions
	}
	r.report.summarise()
	return &r.report, nil
}

// A run answers verify.py.
type run struct {
	Options
	compiler *sls.Compiler

	mu   sync.Mutex
	tree sls.Tree
	keys sls.Keys
	// serving says what the compile under way is to get.
	serving struct {
		Files  bool `json:"files"`
		Values bool `json:"values"`
	}
	// rendered holds each minion's latest compile of the files.
	rendered map[string]*sls.Result
	total    int
	report   Report
}

func (r *run) Tree() sls.Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.serving.Files {
		return nil
	}
	return r.tree
}

func (r *run) GitEntries(ids []string) sls.Git {
	if r.Git == nil {
		return nil
	}
	return r.Git(ids)
}

func (r *run) Store() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.serving.Values {
		return ""
	}
	return r.Options.Store
}

func (r *run) Compile(ctx context.Context, req sls.Request) (*sls.Result, error) {
	r.mu.Lock()
	req.Keys = r.keys
	r.mu.Unlock()
	result, err := r.compiler.Compile(ctx, req)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && (req.Tree != nil || req.Git != nil) {
		// Beside other external pillars, the roots and each git entry have calls of their own.
		before := cmp.Or(r.rendered[req.Minion], &sls.Result{})
		r.rendered[req.Minion] = &sls.Result{HandBacks: slices.Concat(before.HandBacks, result.HandBacks), Problems: slices.Concat(before.Problems, result.Problems)}
	}
	return result, err
}

func (r *run) Call(op string, raw wire.Raw) (any, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	args, err := decodeDict(raw)
	switch op {
	case "plan":
		return map[string]any{"before": r.Before, "after": r.After, "minions": r.Minions, "env": r.Env}, nil
	case "begin":
		r.begin(args)
		return nil, err
	case "serve":
		if err = wire.Unmarshal(raw, &r.serving); r.serving.Files {
			clear(r.rendered)
		}
		return nil, err
	case "handed_back":
		result := r.rendered[get[string](args, "minion")]
		return result == nil || len(result.HandBacks) > 0, err
	case "verified":
		return nil, r.verified(raw)
	}
	return nil, errs.Errorf(errs.Invalid, "verify has no operation %q", op)
}

func (r *run) begin(args *value.Dict) {
	var masters []sls.Env
	for name, paths := range get[*value.Dict](args, "roots").All() {
		env := sls.Env{Name: fmt.Sprint(name)}
		for _, path := range paths.(*value.List).Items {
			env.Paths = append(env.Paths, fmt.Sprint(path))
		}
		masters = append(masters, env)
	}
	r.tree, r.total, r.report.Plain = r.Roots(masters), get[int](args, "count"), get[string](args, "plain")
	// Without usable keys, each encrypted file shows as handed back.
	if keys, err := gpg.NewKeyring([]byte(get[value.Bytes](args, "keys"))); err == nil {
		r.keys, r.report.UsedKeys = keys, true
	}
}

func (r *run) verified(raw wire.Raw) error {
	var m Minion
	if err := wire.Unmarshal(raw, &m); err != nil {
		return err
	}
	result := cmp.Or(r.rendered[m.ID], &sls.Result{})
	clear(r.rendered)
	if len(result.Problems) > 0 {
		m.Problems = nil // These say the same as the minion's errors, with files and lines.
	}
	for _, p := range result.Problems {
		m.Problems = append(m.Problems, p.String())
	}
	r.report.add(m, result.HandBacks)
	if r.Progress != nil {
		r.Progress(m, len(r.report.Minions), r.total)
	}
	return nil
}
