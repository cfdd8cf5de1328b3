// Package pillar works out a minion's pillar from a snapshot of the files, a view of the
// store and a request. Serving, explain, plan and the fleet scan all call Render, so they
// can't disagree. It needs no running daemon, no key and no store file.
package pillar

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/saltbridge/memo"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Renderer caches what it has rendered, under all of its inputs. It is safe for concurrent use.
type Renderer struct {
	compiler *sls.Compiler
	answers  *memo.Cache[Key, *Answer]
	digests  *lru.Cache[Key, model.Digest]
	depth    int
}

// New returns a renderer with empty caches.
func New(limits config.Limits) *Renderer {
	// The rendered files get half of the memory, and the encoded answers the other half.
	half := int(limits.MemoryBytes) / 2
	digests, _ := lru.New[Key, model.Digest](1 << 16) // fails only for a size below one
	return &Renderer{
		compiler: sls.New(sls.Config{Limits: limits.Render(), MemoryBytes: half, FitTree: !limits.MemoryGiven}),
		answers:  memo.New[Key, *Answer](half), digests: digests, depth: limits.Depth,
	}
}

// Aside returns a renderer for files that are only tried out. It shares r's caches, and adds nothing to its RenderTimes.
func (r *Renderer) Aside() *Renderer {
	aside := *r
	aside.compiler = r.compiler.Aside()
	return &aside
}

// RenderTimes lists the files that were rendered, the slowest first.
func (r *Renderer) RenderTimes() []sls.FileTime { return r.compiler.RenderTimes() }

// MemoryBytes estimates the size of the cached files.
func (r *Renderer) MemoryBytes() int { return r.compiler.MemoryBytes() }

// Ping returns once it has passed each lock that a render takes.
func (r *Renderer) Ping(ctx context.Context) {
	_, _ = r.compiler.Compile(ctx, sls.Request{})
	r.answers.Get(Key{})
}

// Render runs the request's steps in a row, each over the pillar so far. files is the zero
// Snapshot if Salt renders the roots itself, and values is nil if nothing is stored.
//
// It returns an error only for a malformed request or a lost connection to Salt. Faults of
// the files and of the values are in the result.
func (r *Renderer) Render(ctx context.Context, files Snapshot, values *resolve.Index, req Request) (Result, error) {
	res := Result{Stack: resolve.NoValues(), unfinished: true, renderer: r, fetch: req.Fetch, withhold: req.Withhold}
	steps, err := req.steps()
	if err != nil {
		return res, err
	}
	if slices.Contains(steps, ops.StepRoots) {
		res.Files.Tree, res.Files.ID = files.Tree, files.ID
	}
	if slices.Contains(steps, ops.StepGit) {
		res.Files.Git = files.Git
	}
	// Without files, the compiler only reads the pillar so far.
	if res.Base, err = r.compile(ctx, res.Files, req); err != nil {
		return res, err
	}
	switch {
	case slices.Contains(steps, ops.StepValues):
		res = res.WithValues(values, req.Scope)
	case slices.Contains(steps, ops.StepReferences):
		res = res.WithValues(values, req.Scope)
		res.Stack = res.Stack.OnlyReferred()
	}
	return res, nil
}

// WithValues returns res with the stored values of a scope on top.
func (res Result) WithValues(values *resolve.Index, scope resolve.Scope) Result {
	if values != nil {
		res.Stack = values.Stack(scope)
	}
	res.Stack, res.unfinished, res.withoutStore = res.Stack.For(res.Base), false, values == nil
	return res
}

// compile renders files over the pillar so far.
func (r *Renderer) compile(ctx context.Context, files Snapshot, req Request) (*sls.Result, error) {
	var git sls.Git
	if files.Git != nil {
		git = files.Git
	}
	base, err := r.compiler.Compile(ctx, sls.Request{
		Minion: req.Minion, Grains: req.Grains, Pillar: req.Pillar, Options: req.Master.Options,
		Tree: files.Tree, Git: git, Salt: req.Salt, Reuse: req.Reuse, Keys: req.Keys, Trace: req.Trace, Edit: req.Edit, Estimate: req.Estimate,
	})
	if err != nil || len(req.Skeleton) == 0 {
		return base, err
	}
	skeleton, err := wire.Decode(req.Skeleton, r.depth)
	if err != nil {
		return nil, err
	}
	whole := *base
	whole.ID, whole.Pillar = 0, resolve.Over(mapSkeleton(skeleton, value.Conceal(nil)), base.Pillar)
	if req.Master.FilesLast && files.Tree != nil {
		whole.NeedsSalt = true
		whole.HandBacks = []sls.HandBack{{Reason: "with ext_pillar_first, the files read values that only Salt has"}}
	}
	return &whole, nil
}

// Batch returns a renderer for one pass over many minions, which costs much less for each.
// It shares r's caches, and adds nothing to its RenderTimes. Drop it after the pass.
func (r *Renderer) Batch() *Renderer {
	batch := *r
	batch.compiler = r.compiler.Batch()
	return &batch
}
