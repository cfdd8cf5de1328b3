package sls

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A batch is what the compiles of one pass over a fleet share, beyond the cache. Each path is
// looked at once, a file that is the same for all minions is found without a digest, and
// only the grains that the tree has been seen to read are decoded.
type batch struct {
	trees syncMap[batchKey, *batchTree]
}

// Batch returns a compiler for one pass over many minions, which costs much less for each.
// It holds the files that it has read outside the memory limit, so drop it after the pass.
func (c *Compiler) Batch() *Compiler {
	b := c.Aside()
	// What it renders is cached for requests, so its times count as theirs.
	b.batch, b.times = &batch{}, c.times
	return b
}

// A syncMap is a map for concurrent use that is read far more often than written. The zero syncMap is empty.
type syncMap[K comparable, V any] struct {
	mu    sync.RWMutex
	items map[K]V
}

func (s *syncMap[K, V]) get(key K) (V, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	v, ok := s.items[key]
	return v, ok
}

func (s *syncMap[K, V]) put(key K, v V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items == nil {
		s.items = map[K]V{}
	}
	s.items[key] = v
}

type batchKey struct {
	tree            Tree
	generation      uint64
	options         digest
	keys            Keys
	edit            *Edit
	trace, estimate bool
}

// A batchTree is for the requests that differ only in their minion and its grains.
type batchTree struct {
	files    *files
	names    syncMap[[2]string, foundSLS]
	constant syncMap[job, constantRendering]
	grains   atomic.Pointer[grainSet]
}

type foundSLS struct {
	file *file
	init bool
	err  error
}

type constantRendering struct {
	*rendering
	piece *piece
}

// A grainSet names some grains, or all. It never changes.
type grainSet struct {
	names map[string]bool
	all   bool
}

// errMoreGrains starts a compile over, because it read a grain that was not decoded.
// What it has cached is still right, since that is filed under the grains as it saw them.
var errMoreGrains = errors.New("a grain was not decoded")

// openTree sets the files and the grains.
func (c *compile) openTree() (err error) {
	if err := c.openFiles(); err != nil {
		return &fault{cause: err}
	}
	if c.batched != nil && len(c.Grains) > 0 {
		c.decoded = c.batched.grains.Load()
	}
	if c.decoded != nil && !c.decoded.all {
		if c.grains, err = wire.DecodeSome(c.Grains, c.decoded.names, c.config.Limits.Depth); err != nil {
			return fmt.Errorf("the request's grains: %w", err)
		}
		return nil
	}
	c.grains, err = decodeDict("grains", c.Grains, c.config.Limits.Depth)
	return err
}

func (c *compile) openFiles() (err error) {
	inBatch, key := c.batch != nil && c.Salt == nil, batchKey{c.Tree, c.key.generation, c.opts.sum, c.Keys, c.Edit, c.Trace, c.Estimate}
	if inBatch {
		if c.batched, _ = c.batch.trees.get(key); c.batched != nil && !c.batched.files.disturbed() {
			c.files = c.batched.files
			return nil
		}
	}
	if c.files, err = newFiles(c.Compiler, c.Tree, c.key.generation, c.opts); err != nil {
		return err
	}
	if c.files.edit = c.Edit; inBatch {
		c.batched = &batchTree{files: c.files}
		c.batched.grains.Store(&grainSet{names: map[string]bool{"id": true}})
		c.batch.trees.put(key, c.batched)
	}
	return nil
}

// needGrain notes that a grain, or with all set every grain, was read.
func (c *compile) needGrain(key value.Value, all bool) {
	name, isText := key.(string)
	if all = all || !isText; c.decoded == nil || c.decoded.all || !all && c.decoded.names[name] {
		return
	}
	c.lacksGrain = true
	for {
		old := c.batched.grains.Load()
		more := &grainSet{maps.Clone(old.names), old.all || all}
		if more.names[name] = true; c.batched.grains.CompareAndSwap(old, more) {
			return
		}
	}
}

// watchGrains returns grains for a matcher, and a function that notes what it read of them.
func (c *compile) watchGrains(grains *value.Dict) (*value.Dict, func()) {
	if c.decoded == nil || c.decoded.all {
		return grains, func() {}
	}
	view := value.NewView(grains)
	return view.Dict(), func() {
		keys, all := view.Used()
		for _, key := range append(keys, "id") {
			c.needGrain(key, all)
		}
	}
}

func (c *compile) findSLS(env, name string) (*file, bool, error) {
	if c.batched == nil {
		return c.files.findSLS(env, name)
	}
	found, ok := c.batched.names.get([2]string{env, name})
	if !ok {
		found.file, found.init, found.err = c.files.findSLS(env, name)
		c.batched.names.put([2]string{env, name}, found)
	}
	return found.file, found.init, found.err
}

// withoutSalt returns the rendering of a job as far as Go gets alone.
func (c *compile) withoutSalt(j job) (*rendering, *piece, error) {
	if c.batched == nil {
		return c.shared(j, c.visible, c.budget, c.startWorkers)
	}
	if known, ok := c.batched.constant.get(j); ok {
		return known.rendering, known.piece, nil
	}
	// The other processors have minions of their own.
	r, p, err := c.shared(j, c.visible, c.budget, func() {})
	if err != nil {
		return nil, nil, err
	}
	for _, in := range r.reads {
		if in.source == fromGrains || in.source == fromModuleGrains {
			c.needGrain(in.key, in.whole)
		}
	}
	if j.defaults == nil && !slices.ContainsFunc(r.reads, read.ofMinion) {
		c.batched.constant.put(j, constantRendering{r, p})
	}
	return r, p, nil
}
