// Package verify compares, for each minion that a master knows, the pillar
// that Salt compiles alone with the one that it compiles through pillard.
//
// It runs Salt and the real shim in a process of their own, against a compiler
// of its own, so it needs no daemon and changes nothing of the master's. A
// report names keys and never holds a value.
package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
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
	// Minions are IDs and globs of IDs. None means every accepted minion.
	Minions []string
	// Env is the pillarenv to ask for, if any.
	Env string
	// Roots chooses the tree, given the master's pillar_roots and whether the
	// master is already connected to pillard.
	Roots func(masters []sls.Env, connected bool) (sls.Tree, error)
	// Progress, if set, is told of each minion in turn.
	Progress func(m Minion, done, total int)
}

// A Report is the outcome for all minions.
type Report struct {
	Minions []Minion `json:"minions"`
	// HandBacks are sorted by the time that they cost.
	HandBacks []HandBack `json:"handed_back"`
	// RequestSpeedUp and CompileSpeedUp are medians over the minions that did not fail.
	RequestSpeedUp float64 `json:"request_speed_up"`
	CompileSpeedUp float64 `json:"compile_speed_up"`
	// UsedKeys says that the keys in the master's gpg_keydir stood in for imported ones.
	UsedKeys bool `json:"used_gpg_keys"`
}

// A Minion is the outcome for one.
type Minion struct {
	ID string `json:"id"`
	// HasGrains is false if the master has none cached, so that only the ID was given.
	HasGrains bool `json:"has_grains"`
	// Fails says that Salt and pillard both give errors.
	Fails       bool         `json:"fails"`
	Differences []Difference `json:"differences"`
	// Varying lists the keys that differ between two runs of Salt alone, too.
	Varying []string `json:"varying"`
	// Problems are pillard's errors in full.
	Problems []string `json:"problems,omitempty"`
	Salt     Seconds  `json:"salt"`
	Pillard  Seconds  `json:"pillard"`
}

// A Difference is a key, as in pillar.get, and how it differs.
type Difference struct {
	Key string `json:"key"`
	How string `json:"how"`
}

// Seconds are the two parts of a request.
type Seconds struct {
	SetUp   float64 `json:"set_up"`
	Compile float64 `json:"compile"`
}

// A HandBack is one reason for which Salt had to work, over all minions.
type HandBack struct {
	File    string  `json:"file"`
	Line    int     `json:"line"`
	Reason  string  `json:"reason"`
	Minions int     `json:"minions"`
	Seconds float64 `json:"seconds"`
}

// Place is the file, with the line if one is known.
func (h HandBack) Place() string {
	if h.Line == 0 {
		return h.File
	}
	return fmt.Sprintf("%s:%d", h.File, h.Line)
}

// Differing counts the minions whose pillar would change.
func (r *Report) Differing() (n int) {
	for _, m := range r.Minions {
		if len(m.Differences) > 0 {
			n++
		}
	}
	return n
}

// Compared reports whether any minion's pillar was free of errors, and so could be compared.
func (r *Report) Compared() bool {
	return slices.ContainsFunc(r.Minions, func(m Minion) bool { return !m.Fails })
}

const memoryBytes = 256 << 20

// ErrNoMinions says that there was nothing to compare.
var ErrNoMinions = errors.New("the master has accepted no minion that matches")

// Run compares the minions one by one. Whatever the files and the master's other
// ext_pillars run is run two or three times for each.
func Run(ctx context.Context, o Options) (*Report, error) {
	config, err := master.Locate(o.ConfigDir)
	if err != nil {
		return nil, err
	}
	if !master.HasConfig(config) {
		return nil, errs.Errorf(errs.Invalid, "%s has no master's config", config).WithHint("name its folder with --salt-config")
	}
	interpreter, err := master.FindPython(o.Python)
	if err != nil {
		return nil, err
	}
	r := &run{Options: o, compiler: sls.New(sls.Config{MemoryBytes: memoryBytes}), last: map[string]*sls.Result{}}
	r.report.HandBacks = []HandBack{}
	standIn, err := NewStandIn(ctx, r)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, interpreter, "-B", "-c", launcher, config, standIn.Dir)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = standIn.Dir, &stderr
	err = cmd.Run()
	closed := standIn.Close()
	switch {
	case r.refusal != nil:
		return nil, r.refusal
	case err != nil:
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("running Salt with %s: %w: %s", interpreter, err, lines[len(lines)-1])
	case len(r.report.Minions) == 0:
		return nil, ErrNoMinions
	}
	r.summarise()
	return &r.report, closed
}

// Salt's own Python ignores PYTHONPATH and the working folder.
const launcher = `import runpy, sys; sys.path.insert(0, sys.argv[2]); runpy.run_module("pillard_salt.verify", run_name="__main__")`

// A run answers verify.py.
type run struct {
	Options
	compiler *sls.Compiler

	mu      sync.Mutex
	tree    sls.Tree
	keys    sls.Keys
	last    map[string]*sls.Result
	total   int
	report  Report
	refusal error
}

func (r *run) Tree() sls.Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tree
}

func (r *run) Compile(ctx context.Context, req sls.Request) (*sls.Result, error) {
	r.mu.Lock()
	req.Keys = r.keys
	r.mu.Unlock()
	result, err := r.compiler.Compile(ctx, req)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last[req.Minion] = result
	return result, err
}

func (r *run) Call(op string, raw wire.Raw) (any, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if op == "verified" {
		return nil, r.verified(raw)
	}
	args, err := decodeDict(raw)
	switch op {
	case "begin":
		return r.begin(args)
	case "minions":
		r.total = get[int](args, "count")
		return nil, err
	case "handed_back":
		result := r.last[get[string](args, "minion")]
		return result == nil || len(result.HandBacks) > 0, err
	}
	return nil, errs.Errorf(errs.Invalid, "verify has no operation %q", op)
}

func (r *run) begin(args *value.Dict) (wire.Raw, error) {
	var masters []sls.Env
	for name, paths := range get[*value.Dict](args, "roots").All() {
		env := sls.Env{Name: fmt.Sprint(name)}
		for i, list := 0, paths.(*value.List); i < len(list.Items); i++ {
			env.Paths = append(env.Paths, fmt.Sprint(list.Items[i]))
		}
		masters = append(masters, env)
	}
	if r.tree, r.refusal = r.Roots(masters, get[bool](args, "connected")); r.refusal != nil {
		return nil, r.refusal
	}
	// Without usable keys, each encrypted file shows as handed back.
	if keys, err := gpg.NewKeyring([]byte(get[value.Bytes](args, "keys"))); err == nil {
		r.keys, r.report.UsedKeys = keys, true
	}
	text := func(s string) value.Value { return s }
	roots, globs := &value.Dict{}, r.Minions
	for _, env := range r.tree.Envs() {
		roots.Set(env.Name, listOf(env.Paths, text))
	}
	if len(globs) == 0 {
		globs = []string{"*"}
	}
	return wire.Masked(value.DictOf("roots", roots, "minions", listOf(globs, text), "env", r.Env))
}

func (r *run) verified(raw wire.Raw) error {
	var m Minion
	if err := wire.Unmarshal(raw, &m); err != nil {
		return err
	}
	result := cmp.Or(r.last[m.ID], &sls.Result{})
	clear(r.last)
	for _, p := range result.Problems {
		m.Problems = append(m.Problems, p.String())
	}
	for _, h := range result.HandBacks {
		i := slices.IndexFunc(r.report.HandBacks, func(old HandBack) bool { return old.File == h.File && old.Reason == h.Reason })
		if i < 0 {
			i = len(r.report.HandBacks)
			r.report.HandBacks = append(r.report.HandBacks, HandBack{File: h.File, Line: h.Line, Reason: h.Reason})
		}
		r.report.HandBacks[i].Minions++
		r.report.HandBacks[i].Seconds += h.Took.Seconds()
	}
	r.report.Minions = append(r.report.Minions, m)
	if r.Progress != nil {
		r.Progress(m, len(r.report.Minions), r.total)
	}
	return nil
}

func (r *run) summarise() {
	slices.SortStableFunc(r.report.HandBacks, func(a, b HandBack) int { return cmp.Compare(b.Seconds, a.Seconds) })
	var request, compile []float64
	for _, m := range r.report.Minions {
		if !m.Fails && m.Pillard.Compile > 0 {
			request = append(request, (m.Salt.SetUp+m.Salt.Compile)/(m.Pillard.SetUp+m.Pillard.Compile))
			compile = append(compile, m.Salt.Compile/m.Pillard.Compile)
		}
	}
	r.report.RequestSpeedUp, r.report.CompileSpeedUp = median(request), median(compile)
}

func median(all []float64) float64 {
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return (all[(len(all)-1)/2] + all[len(all)/2]) / 2
}
