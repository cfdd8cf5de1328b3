package sls

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// ahead renders files on other cores before their turn. The helpers only fill
// the memory and never ask Salt, so a wrong guess can't change the result.
type ahead struct {
	helpers sync.WaitGroup
	// next are the top file's names that the walk has yet to reach in nextEnv.
	next []named
	// handedOut is the last environment whose names were queued.
	nextEnv, handedOut string

	queueMu sync.Mutex
	queue   []guess
	guessed map[[2]string]bool
	running int
	// spare is the helpers' budget. It is nil until the walk first misses a file.
	spare *budget.Budget
}

// A guess is a file that the walk is likely to need.
type guess struct {
	env, sls string
	defaults *value.Dict
	scene    scene
}

func (c *compile) upcoming(env string, names []named) { c.nextEnv, c.next = env, names }

// startHelpers is called when a file is not remembered, as others may not be either.
func (c *compile) startHelpers() {
	if !c.pastTop {
		return
	}
	if c.spare == nil {
		c.spare, c.guessed = budget.New(c.ctx, c.config.Limits), map[[2]string]bool{}
	}
	if c.handedOut == c.nextEnv {
		return
	}
	c.handedOut = c.nextEnv
	guesses := make([]guess, len(c.next))
	for i, name := range c.next {
		guesses[i] = guess{c.nextEnv, name.sls, nil, c.scene}
	}
	c.enqueue(guesses)
}

func (c *compile) upcomingIncludes(j job, list []value.Value, init bool) {
	if c.spare != nil {
		c.enqueue(includeGuesses(j, list, init, c.scene))
	}
}

func includeGuesses(j job, list []value.Value, init bool, s scene) (guesses []guess) {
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
		c.helpers.Go(c.help)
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

func (c *compile) help() {
	for g, ok := c.dequeue(); ok; g, ok = c.dequeue() {
		f, init, err := c.files.findSLS(g.env, g.sls)
		if f == nil || err != nil {
			continue
		}
		j := job{g.env, g.sls, f, g.defaults}
		if _, p, _ := c.shared(j, g.scene, c.spare, func() {}); p != nil && p.includes {
			c.enqueue(includeGuesses(j, items(p.include.Value), init, g.scene))
		}
	}
}
