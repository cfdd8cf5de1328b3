package sls

import (
	"errors"
	"slices"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/crossref"
	"pillard/saltbridge/value"
)

// A job is a file to render. A top file has no SLS name.
type job struct {
	env, sls string
	file     *file
	defaults *value.Dict
	// estimate asks to go on with unknown values where Salt would be needed.
	estimate bool
}

// A piece is a rendered file. It is shared between requests.
type piece struct {
	// id is equal for two pieces that Go rendered only if their data is.
	id digest
	// data is nil if the file gave nothing, and lacks the include.
	data     *value.Dict
	include  value.Entry
	includes bool
	// malformed says that the file did not give a dict, which is an error in a top file.
	// notDict says that what it gave is not empty either, which is an error in any file.
	notDict, malformed bool
	size               size
	private            bool
	// unknown lists what an estimate left out of data.
	unknown []Unknown
}

// newPiece takes over v.
func newPiece(v value.Value, aliases bool) *piece {
	d, ok := v.(*value.Dict)
	if !ok {
		return &piece{notDict: value.Truth(v), malformed: true}
	}
	p := &piece{size: measure(d, aliases)}
	if d.Len() > 0 {
		p.data = d
	}
	if i := d.Find("include"); i >= 0 {
		p.include, p.includes = d.Entries()[i], true
		// Salt reports an include that is not a list, and leaves it in the pillar.
		if _, isList := p.include.Value.(*value.List); isList {
			d.Delete("include")
		}
	}
	return p
}

type pieceKey struct {
	id   digest
	keys Keys
}

// A rendering is how far Go got with a job, and what it read on the way.
type rendering struct {
	reads []read
	// writes are its changes to the grains.
	writes []value.Entry
	// references are those that it made.
	references []*crossref.Ref
	// Either it made the piece with this id, or it stopped.
	id      digest
	stopped *stop
	// guessed says that an estimate used a value that only Salt knows.
	guessed bool
	// output is set for a trace.
	output *Output
}

// A stop is why Go left a file, or with all set the whole tree, to Salt.
type stop struct {
	file   string
	line   int
	reason string
	all    bool
	// asks says that Go can go on once it may ask Salt.
	asks bool
	// parsing says that the text could not be read as YAML or JSON.
	parsing bool
	// certain says that the file has an error which Salt would find too.
	certain bool
	// mistake says that Salt would fail too, though with a message of its own.
	mistake bool
}

// A read is one input of a rendering.
type read struct {
	source source
	key    value.Value
	whole  bool
}

// ofMinion reports whether the input can differ between two minions of one master.
func (r read) ofMinion() bool { return r.source <= fromOpts || r.source == fromGrainsChanged }

type source int

const (
	fromGrains source = iota
	fromPillar
	fromModuleGrains
	fromModulePillar
	fromModuleOpts
	fromOpts
	// The key of fromFile is a name, and that of fromExists a tuple of an environment and a name.
	fromFile
	fromExists
	// The key of fromPath is an absolute path, and whole says that the file's text was read.
	fromPath
	// These two have no key. The second is whether an earlier file changed the grains.
	fromRoots
	fromGrainsChanged
)

func (c *compile) dictOf(from source, s variables) *value.Dict {
	return [...]*value.Dict{s.grains, s.pillar, s.moduleGrains, s.modulePillar, c.moduleOpts, c.templateOpts}[from]
}

// A job's renderings are cached in two steps. Under its jobKey are the
// lists of inputs that it has been seen to read. Each list, with what those
// inputs are now, makes a renderingKey.
type (
	jobKey struct {
		sum  digest
		keys Keys
	}
	renderingKey jobKey
)

// The lists kept for one job. Each costs a look-up when a minion is new.
const maxReadLists = 24

func (c *compile) jobKey(j job) jobKey {
	in := make(inputs, 0, 256).sum(c.opts.stable).sum(j.file.sum).text(j.file.saltPath()).text(j.env).text(j.sls)
	return jobKey{in.flag(j.estimate).flag(c.Trace).value(j.defaults).digest(), c.Keys}
}

func (c *compile) renderingKey(key jobKey, env string, reads []read, s variables) renderingKey {
	in := make(inputs, 0, 512).sum(key.sum)
	for _, r := range reads {
		in = in.number(int(r.source)).flag(r.whole).value(r.key)
		switch {
		case r.source == fromFile:
			f, err := c.files.findAnywhere(env, r.key.(string), true)
			if in = in.flag(err != nil).flag(f != nil); f != nil {
				in = in.sum(f.sum)
			}
		case r.source == fromExists:
			where := r.key.(value.Tuple)
			exists, err := c.files.hasFile(where[0].(string), where[1].(string))
			in = in.flag(err != nil).flag(exists)
		case r.source == fromRoots:
			in = in.value(c.files.resolved())
		case r.source == fromPath:
			f := c.files.below(r.key.(string), r.whole)
			if in = in.flag(f != nil); f != nil {
				in = in.flag(f.exists).number(int(f.mode.Type())).sum(f.sum)
			}
		case r.source == fromGrainsChanged:
			in = in.flag(s.grains != c.grains)
		case r.whole:
			in = in.value(c.dictOf(r.source, s))
		default:
			v, found := c.dictOf(r.source, s).Get(r.key)
			in = in.flag(found).value(v)
		}
	}
	return renderingKey{in.digest(), key.keys}
}

// lookUp finds a rendering whose inputs are as they were. If there is none, it
// returns a key that others who need the same rendering are likely to get too.
func (c *compile) lookUp(key jobKey, j job, s variables) (r *rendering, p *piece, likely any) {
	likely = key
	lists, _ := cached[[][]read](c.cache, key)
	for _, reads := range lists {
		exact := c.renderingKey(key, j.env, reads, s)
		likely = exact
		if r, ok := cached[*rendering](c.cache, exact); ok {
			if p, ok := cached[*piece](c.cache, pieceKey{r.id, c.Keys}); ok || r.stopped != nil {
				return r, p, nil
			}
		}
	}
	return nil, nil, likely
}

func (c *compile) store(key jobKey, j job, s variables, r *rendering) {
	same := func(reads []read) bool {
		return slices.EqualFunc(reads, r.reads, func(a, b read) bool {
			return a.source == b.source && a.whole == b.whole && value.Identical(a.key, b.key)
		})
	}
	size := 128 + referencesSize(r.references)
	if r.output != nil {
		size += len(r.output.YAML) + itemBytes*len(r.output.Lines)
	}
	lists, _ := cached[[][]read](c.cache, key)
	if i := slices.IndexFunc(lists, same); i >= 0 {
		r.reads = lists[i]
	} else {
		lists = append([][]read{r.reads}, lists[:min(len(lists), maxReadLists-1)]...)
		total := 0
		for _, reads := range lists {
			total += readsSize(reads)
		}
		c.cache.Put(key, lists, total)
		size += readsSize(r.reads)
	}
	for _, e := range r.writes {
		size += entryBytes + measure(value.Tuple{e.Key, e.Value}, true).bytes
	}
	c.cache.Put(c.renderingKey(key, j.env, r.reads, s), r, size)
}

func readsSize(reads []read) (size int) {
	for _, r := range reads {
		size += itemBytes + measure(r.key, false).bytes
	}
	return size
}

// A runaway file holds up others that need it no longer than this.
const maxWait = 2 * time.Second

// shared returns the rendering of a job without Salt's help: a cached one,
// one that is underway, or else its own. missed is called if none is cached.
func (c *compile) shared(j job, s variables, b *budget.Budget, missed func()) (*rendering, *piece, error) {
	key := c.jobKey(j)
	r, p, likely := c.lookUp(key, j, s)
	if r != nil {
		return r, p, nil
	}
	missed()
	c.mu.Lock()
	done, busy := c.inFlight[likely]
	if !busy {
		done = make(chan struct{})
		c.inFlight[likely] = done
		defer func() {
			c.mu.Lock()
			delete(c.inFlight, likely)
			c.mu.Unlock()
			close(done)
		}()
	}
	c.mu.Unlock()
	if busy {
		select {
		case <-done:
		case <-time.After(min(maxWait, b.Time/4)):
		case <-c.ctx.Done():
			return nil, nil, c.ctx.Err()
		}
	}
	if r, p, _ = c.lookUp(key, j, s); r != nil {
		return r, p, nil
	}
	r, p, err := c.attempt(j, s, b, 0)
	if err == nil {
		c.store(key, j, s, r)
	}
	return r, p, err
}

// render returns a file's piece, from Go or from Salt, or nil if it failed.
func (c *compile) render(j job) (*piece, error) {
	c.renders++
	r, p, err := c.withoutSalt(j)
	if err == nil && r.stopped != nil && c.Estimate {
		r, p, err = c.estimateFile(j, r)
	}
	if err == nil && r.stopped != nil && r.stopped.asks && c.Salt != nil {
		r, p, err = c.attempt(j, c.visible, c.budget, c.renders)
	}
	if err != nil {
		return nil, err
	}
	c.references = append(c.references, r.references...)
	if c.Trace {
		c.result.Outputs = append(c.result.Outputs, r.output)
	}
	switch {
	case r.stopped == nil && c.advance(r):
		c.result.Private = c.result.Private || p.private
		return p, nil
	case r.stopped == nil:
		return p, c.handBackTree(j.file.path, 0, "a function or a matcher reads a grain that a template changed")
	case r.stopped.certain:
		problem := Problem{r.stopped.file, r.stopped.line, r.stopped.reason}
		c.report(problem.String(), problem)
		return nil, nil
	case r.stopped.mistake && c.Estimate && !c.lostTrack:
		c.reportMistake(j, r.stopped)
		return nil, nil
	case r.stopped.all:
		return p, c.handBackTree(r.stopped.file, r.stopped.line, r.stopped.reason)
	}
	return c.handBackFile(j, r.stopped)
}

// final reports whether err ends the compile, where any other is for Salt to judge.
func (c *compile) final(err error) bool {
	_, lost := errors.AsType[askError](err)
	return exceeded(err) || lost || c.ctx.Err() != nil
}

// unreadable deals with the error of finding a file.
func (c *compile) unreadable(f *file, err error) error {
	path := ""
	if f != nil {
		path = f.path
	}
	if exceeded(err) || errors.Is(err, ErrRefused) {
		return &fault{path, 0, err}
	}
	return c.handBackTree(path, 0, err.Error())
}
