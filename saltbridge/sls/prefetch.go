package sls

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// A prefetcher renders files on other cores before their turn. The workers only fill
// the cache and never ask Salt, so a wrong guess can't change the result.
type prefetcher struct {
	workers sync.WaitGroup
	// next are the top file's names that the walk has yet to reach in nextEnv.
	next []named
	// queuedEnv is the last environment whose names were queued.
	nextEnv, queuedEnv string

	queueMu sync.Mutex
	queue   []guess
	guessed map[[2]string]bool
	running int
	// prefetchBudget is the workers' budget. It is nil until the walk first misses a file.
	prefetchBudget *budget.Budget
}

// A guess is a file that the walk is likely to need.
type guess struct {
	env, sls string
	defaults *value.Dict
	visible  variables
}

func (c *compile) upcoming(env string, names []named) { c.nextEnv, c.next = env, names }

// startWorkers is called when a file is not cached, as others may not be either.
func (c *compile) startWorkers() {
	if !c.pastTop {
		return
	}
	if c.prefetchBudget == nil {
		c.prefetchBudget, c.guessed = budget.New(c.ctx, c.config.Limits), map[[2]string]bool{}
	}
	if c.queuedEnv == c.nextEnv {
		return
	}
	c.queuedEnv = c.nextEnv
	guesses := make([]guess, len(c.next))
	for i, name := range c.next {
		guesses[i] = guess{c.nextEnv, name.sls, nil, c.visible}
	}
	c.enqueue(guesses)
}

func (c *compile) upcomingIncludes(j job, list []value.Value, init bool) {
	if c.prefetchBudget != nil {
		c.enqueue(includeGuesses(j, list, init, c.visible))
	}
}

func includeGuesses(j job, list []value.Value, init bool, s variables) (guesses []guess) {
	in := inclusion{defaults: j.defaults}
	for _, item := range list {
		var ok bool
		if in, ok = readInclusion(item, in.defaults); ok && !strings.ContainsAny(in.sls, wildcards) {
			_, sls := in.patterns(j.sls, init)
			guesses = append(guesses, guess{j.env, sls, in.defaults, s})
		}
	}
	return guesses
}

// enqueue adds to the end of the queue. Helpers take from there too, so that
// they work towards the walk and seldom wait for the same file.
func (c *compile) enqueue(guesses []guess) {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	c.queue = append(c.queue, slices.DeleteFunc(guesses, func(g guess) bool {
		known := c.guessed[[2]string{g.env, g.sls}]
		c.guessed[[2]string{g.env, g.sls}] = true
		return known
	})...)
	for ; c.running < min(len(c.queue), runtime.GOMAXPROCS(0)-1); c.running++ {
		c.workers.Go(c.prefetchFiles)
	}
}

func (c *compile) dequeue() (g guess, ok bool) {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	if len(c.queue) == 0 || c.ctx.Err() != nil {
		c.running--
		return g, false
	}
	g, c.queue = c.queue[len(c.queue)-1], c.queue[:len(c.queue)-1]
	return g, true
}

func (c *compile) prefetchFiles() {
	for g, ok := c.dequeue(); ok; g, ok = c.dequeue() {
		f, init, err := c.files.findSLS(g.env, g.sls)
		if f == nil || err != nil {
			continue
		}
		j := job{env: g.env, sls: g.sls, file: f, defaults: g.defaults}
		if _, p, _ := c.shared(j, g.visible, c.prefetchBudget, func() {}); p != nil && p.includes {
			c.enqueue(includeGuesses(j, items(p.include.Value), init, g.visible))
		}
	}
}
