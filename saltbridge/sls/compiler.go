package sls

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/memo"
	"pillard/saltbridge/value"
)

// A Compiler is safe for concurrent use.
//
// It caches at three levels. A request that was seen before leads straight
// to its result. Any other has its files looked up, each under the inputs that
// it read. If they come out as for an earlier request, so does the result.
type Compiler struct {
	config Config
	cache  *cache
	lastID *atomic.Uint64
	issuer crossref.Issuer
	// calls lets concurrent requests share a call whose result may be reused.
	calls singleflight.Group
	// batch is nil unless the compiler is for one pass over a fleet.
	batch *batch

	mu sync.Mutex
	// inFlight holds a channel for each file being rendered, closed at the end.
	inFlight map[any]chan struct{}
	times    *fileTimes
}

// A cache has a key type for each kind of item. Items never change.
type cache = memo.Cache[any, any]

func cached[T any](m *cache, key any) (T, bool) {
	found, ok := m.Get(key)
	v, _ := found.(T)
	return v, ok
}

// New returns a compiler that caches nothing yet.
func New(config Config) *Compiler {
	if config.Limits == (budget.Limits{}) {
		config.Limits = budget.Defaults()
	}
	return newCompiler(config, memo.New[any, any](config.MemoryBytes), new(atomic.Uint64), crossref.NewIssuer())
}

func newCompiler(config Config, m *cache, lastID *atomic.Uint64, issuer crossref.Issuer) *Compiler {
	return &Compiler{config: config, cache: m, lastID: lastID, issuer: issuer, inFlight: map[any]chan struct{}{}, times: &fileTimes{byFile: map[string]FileTime{}}}
}

// Aside returns a compiler for another tree, which adds nothing to c's RenderTimes.
// They share one cache, so what the trees have in common is read only once.
func (c *Compiler) Aside() *Compiler { return newCompiler(c.config, c.cache, c.lastID, c.issuer) }

type requestKey struct {
	edit                    *Edit
	minion                  string
	grains, pillar, options digest
	references              digest
	tree                    Tree
	generation              uint64
	keys                    Keys
	estimate                bool
}

type resultKey struct {
	plan digest
	keys Keys
}

// Compile returns an error only for a malformed request or a lost connection.
// Faults of the tree are in the Result.
func (c *Compiler) Compile(ctx context.Context, req Request) (*Result, error) {
	opts, err := c.options(req.Options)
	if err != nil {
		return nil, err
	}
	if req.Git != nil {
		return c.compileWithGit(ctx, req, opts)
	}
	key := requestKey{pillar: sha256.Sum256(req.Pillar), options: opts.sum, tree: req.Tree, keys: req.Keys, edit: req.Edit, estimate: req.Estimate}
	if req.Tree != nil {
		key.minion, key.grains, key.generation = req.Minion, sha256.Sum256(req.Grains), req.Tree.Generation()
	}
	if len(req.References)+len(opts.references) > 0 {
		key.minion, key.grains, key.references = req.Minion, sha256.Sum256(req.Grains), inputs(nil).references(req.References).digest()
		req.References = slices.Concat(req.References, opts.references)
	}
	if known, ok := cached[resultKey](c.cache, key); ok && !req.Trace {
		if result, ok := cached[*Result](c.cache, known); ok {
			return result, nil
		}
	}

	try := func(mayRepeat bool) (*Result, error) {
		ctx, cancel := context.WithCancel(ctx)
		job := &compile{Compiler: c, Request: req, ctx: ctx, key: key, opts: opts, budget: budget.New(ctx, c.config.Limits), mayRepeat: mayRepeat}
		defer job.workers.Wait()
		defer cancel()
		return job.run()
	}
	for began := time.Now(); ; {
		if result, err := try(time.Since(began) < repeatFor); !errors.Is(err, errDisturbed) && !errors.Is(err, errMoreGrains) {
			return result, err
		}
	}
}

// A compile starts over if git changed the roots under it, unless that has gone on for this long.
const repeatFor = 5 * time.Second

var errDisturbed = errors.New("git changed the roots during a compile")

// A compile is the work on one request. Only what its workers use, in prefetch.go,
// is touched by more than one goroutine.
type compile struct {
	*Compiler
	Request
	ctx    context.Context
	key    requestKey
	opts   *options
	budget *budget.Budget
	files  *files
	// mayRepeat allows errDisturbed.
	mayRepeat bool

	// batched is set in a batch. Unless decoded is nil, grains has only those, and lacksGrain says that another was read.
	batched    *batchTree
	decoded    *grainSet
	lacksGrain bool

	grains, soFar *value.Dict
	// The opts of templates and of execution modules, as far as Go knows them.
	templateOpts, moduleOpts *value.Dict
	state
	handBacks
	prefetcher

	// ignorable lists the SLS names that may be missing from each environment.
	ignorable map[string][]string
	// plan encodes everything that the result depends on, and so is its cache key.
	plan   inputs
	result Result
	// references lists those that the files have made so far.
	references []*crossref.Ref
	// fresh is the size of the pieces that were rendered for this compile.
	fresh atomic.Int64
}

// placeholder is what the shim sends for a value that the wire can't carry.
var placeholder = []byte("\x00opaque")

func (c *compile) run() (*Result, error) {
	var err error
	if c.soFar, err = decodeDict("pillar", c.Pillar, c.config.Limits.Depth); err != nil {
		return nil, err
	}
	reshape(c.soFar, c.opts.get("so_far_shape"))
	if c.Tree == nil {
		concealPaths(c.soFar, c.opts.get("so_far_secrets"))
	}
	c.plan = make(inputs, 0, 1024).sum(c.key.pillar).sum(c.key.options).flag(c.Tree != nil)
	if c.Tree == nil {
		return c.finish(nil)
	}
	if err := c.openTree(); err != nil {
		return c.failed(err)
	}
	tops, err := c.walk()
	if err != nil {
		// What a file read before it was stopped is not known.
		c.needGrain(nil, true)
	}
	if c.lacksGrain {
		return nil, errMoreGrains
	}
	// What Salt has run for a hand-back must not run twice.
	if c.mayRepeat && !c.askedSalt && c.files.disturbed() {
		return nil, errDisturbed
	}
	if err == nil && len(c.result.Errors) == 0 {
		c.files.growCache()
	}
	if err == nil {
		return c.finish(tops)
	}
	if errors.Is(err, errHandBackAll) {
		return c.handBackAll()
	}
	return c.failed(err)
}

// walk renders the files, and returns those that the top file names.
func (c *compile) walk() (tops []*node, err error) {
	c.begin()
	switch {
	case c.opts.unknown != "":
		err = c.handBackTree("", 0, "Go can't follow this value of the option "+c.opts.unknown)
	case bytes.Contains(c.Grains, placeholder), bytes.Contains(c.Options, placeholder), c.opts.first && bytes.Contains(c.Pillar, placeholder):
		err = c.handBackTree("", 0, "a grain, an option or the pillar so far has a type that only Python knows")
	}
	if err != nil {
		return nil, err
	}
	matches, err := c.matches()
	if err != nil {
		return nil, err
	}
	if tops, err = c.renderMatches(matches); err != nil {
		return nil, err
	}
	return tops, c.passOnGrains()
}

// finish merges the rendered files, unless the same files were merged before.
func (c *compile) finish(tops []*node) (*Result, error) {
	shared := len(c.result.HandBacks) == 0 || c.Estimate
	c.listUnknown(tops)
	for _, h := range c.result.HandBacks {
		c.plan = c.plan.text(h.File).number(h.Line).text(h.Reason)
	}
	for _, u := range c.result.Unknown {
		c.plan = c.plan.sum(u.Digest).text(u.File)
	}
	c.plan = c.plan.flag(c.Trace).text(strings.Join(c.result.Order, "\x00"))
	for _, message := range c.result.Errors {
		c.plan = c.plan.text(message)
	}
	for _, problem := range c.result.Problems {
		c.plan = c.plan.text(problem.File).number(problem.Line).text(problem.Cause)
	}
	key := resultKey{c.plan.references(c.allReferences()).digest(), c.Keys}
	if known, ok := cached[*Result](c.cache, key); ok && shared {
		return c.answer(key, known), nil
	}
	m := c.newMerge()
	rendered, err := m.files(tops)
	if err == nil {
		err = m.complete(rendered, c.opts.pillar)
	}
	if err != nil {
		return c.failed(err)
	}
	if c.Trace {
		c.result.Sources = c.sources(tops)
	}
	result := c.withReferences(c.result)
	if shared {
		result.ID = c.lastID.Add(1)
		c.cache.Put(key, &result, m.size()+int(c.fresh.Load()))
		return c.answer(key, &result), nil
	}
	return &result, nil
}

// answer returns a cached result as that of this request.
func (c *compile) answer(key resultKey, shared *Result) *Result {
	if !c.Trace {
		if c.batch == nil {
			c.cache.Put(c.key, key, len(c.Minion))
		}
		return shared
	}
	// These may differ between requests that have the same pillar.
	own := *shared
	own.Matches, own.Outputs = c.result.Matches, c.result.Outputs
	return &own
}

// A fault ends a compile, and is its result's error.
type fault struct {
	file  string
	line  int
	cause error
}

func (f *fault) Error() string { return f.cause.Error() }

func (f *fault) Unwrap() error { return f.cause }

func (c *compile) failed(err error) (*Result, error) {
	f, ok := errors.AsType[*fault](err)
	if !ok {
		if !exceeded(err) {
			return nil, err
		}
		f = &fault{cause: err}
	}
	message := "pillard: " + f.Error()
	if f.file != "" {
		message = fmt.Sprintf("pillard: a pillar file was %v. Run 'pillarctl explain' on the master to see which.", f)
	}
	c.report(message, Problem{f.file, f.line, f.Error()})
	c.result.Pillar = c.soFar
	result := c.withReferences(c.result)
	return &result, nil
}

func exceeded(err error) bool {
	_, ok := errors.AsType[*budget.ExceededError](err)
	return ok
}

func (c *compile) report(message string, problem Problem) {
	c.result.Errors = append(c.result.Errors, message)
	if !slices.Contains(c.result.Problems, problem) {
		c.result.Problems = append(c.result.Problems, problem)
	}
}

// MemoryBytes estimates the size of all that is cached.
func (c *Compiler) MemoryBytes() int { return c.cache.Size() }
