package sls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/value"
)

// handBacks is the state of one compile's exchange with the shim. The shim's half
// is answers.py.
type handBacks struct {
	// renders and nodes count the files that were begun.
	renders, nodes int
	// sentGrains is the templates' grains as Salt last got them.
	sentGrains *value.Dict
	// has says which of the functions and modules that were asked about Salt has.
	has map[string]bool
	// askedSalt is set by the first ask.
	askedSalt bool
}

// errHandBackAll unwinds a compile that Salt must do.
var errHandBackAll = errors.New("Salt renders the whole tree")

// askError is the failure of an ask.
type askError struct{ error }

func (l askError) Unwrap() error { return l.error }

type reply struct {
	value value.Value
	// retry asks for a larger piece of work: "file" or "all".
	retry string
	// secrets are the leaves that came from decrypted text, and tainted says that any may have.
	secrets  []value.Value
	tainted  bool
	problems []*value.Dict
	// references are all that Salt has made for this compile.
	references []*crossref.Ref
}

// note lists a hand-back, or adds to the time of the same one.
func (c *compile) note(h HandBack) {
	all := &c.result.HandBacks
	if i := slices.IndexFunc(*all, func(old HandBack) bool { return old.File == h.File && old.Reason == h.Reason }); i >= 0 {
		old := &(*all)[i]
		old.Took, old.Function, old.Reused = old.Took+h.Took, cmp.Or(old.Function, h.Function), old.Reused && h.Reused
		return
	}
	// Asking for a module is part of calling its function.
	module, _, _ := strings.Cut(h.Reason, ".")
	if last := len(*all) - 1; last >= 0 && (*all)[last].File == h.File && (*all)[last].Reason == module+": "+errMustAsk.Error() {
		h.Took += (*all)[last].Took
		*all = (*all)[:last]
	}
	*all = append(*all, h)
	c.result.NeedsSalt = c.Salt == nil
}

// handBackTree leaves the whole tree to Salt. Without Salt it returns nil, and the
// caller goes on as best it can.
func (c *compile) handBackTree(file string, line int, reason string) error {
	h := HandBack{File: file, Line: line, Reason: reason}
	if c.note(h); c.Salt == nil {
		c.unknownTree(h)
		return nil
	}
	return errHandBackAll
}

func (c *compile) ask(op string, args *value.Dict, why HandBack) (reply, error) {
	roots := &value.Dict{}
	for _, env := range c.Tree.Envs() {
		paths := value.NewList()
		for _, path := range env.Paths {
			paths.Items = append(paths.Items, path)
		}
		roots.Set(env.Name, paths)
	}
	args.Set("roots", roots)
	if op != "all" {
		args.Set("resolved", c.files.resolved())
		args.Set("past_top", c.pastTop)
		if grains := c.visible.grains; grains != c.grains && grains != c.sentGrains {
			args.Set("grains", grains)
		}
	}
	if len(c.References)+len(c.references) > 0 {
		args.Set("placeholders", true)
	}
	c.askedSalt = true
	start := time.Now()
	answer, reused, err := c.askOrReuse(op, args)
	why.Took, why.Reused = time.Since(start), reused
	if grains, sent := field(args, "grains").(*value.Dict); sent && !reused {
		c.sentGrains = grains
	}
	c.note(why)
	d, ok := answer.(*value.Dict)
	if err == nil && !ok {
		err = errors.New("its answer is not a map")
	}
	if err != nil {
		return reply{}, askError{fmt.Errorf("handing work back to Salt: %w", err)}
	}
	r := reply{value: field(d, "value"), secrets: items(field(d, "secrets")), tainted: value.Truth(field(d, "tainted"))}
	if r.references, err = crossref.Decode(field(d, "references")); err != nil {
		return reply{}, askError{err}
	}
	c.references = append(c.references, r.references...)
	r.retry, _ = field(d, "retry").(string)
	reshape(r.value, field(d, "shape"))
	for _, problem := range items(field(d, "problems")) {
		if problem, ok := problem.(*value.Dict); ok {
			r.problems = append(r.problems, problem)
		}
	}
	c.result.Private = c.result.Private || op == "call" || op == "file" || op == "all"
	return r, nil
}

// passOnGrains shows later ext_pillars what templates did to the grains, as Salt does from 3008.
func (c *compile) passOnGrains() (err error) {
	if c.opts.pillarData && c.opts.after > 0 && c.visible.grains != c.grains && c.Salt != nil {
		_, err = c.ask("grains", &value.Dict{}, HandBack{Reason: "a template changes the grains that a later ext_pillar sees"})
	}
	return err
}

func (c *compile) handBackMatch(env string, t *topTarget, why error) (bool, error) {
	h := HandBack{Reason: "a target of the matcher " + t.matcher + ": " + why.Error()}
	if len(t.names) > 0 {
		h.File, h.Line = t.names[0].file, t.names[0].line
	}
	if c.Salt == nil {
		c.note(h)
		c.unknownTarget(env, t, h)
		return false, nil
	}
	if c.visible.grains != c.grains {
		return false, c.handBackTree(h.File, h.Line, h.Reason)
	}
	r, err := c.ask("match", value.DictOf("render", c.renders, "env", env, "target", t.expr, "matcher", t.matcher), h)
	if err == nil && r.retry != "" {
		err = errHandBackAll
	}
	return r.value == true, err
}

// handBackFile returns the piece that Salt renders, or nil if Salt fails too.
func (c *compile) handBackFile(j job, why *stop) (*piece, error) {
	h := HandBack{File: why.file, Line: why.line, Reason: why.reason, Suspect: why.mistake || why.parsing}
	if c.Salt == nil {
		c.note(h)
		return c.unknownFile(j, h), nil
	}
	if c.unsure.Len() > 0 {
		return nil, c.handBackTree(h.File, h.Line, h.Reason)
	}
	defaults := value.MapLeaves(j.defaults.Clone(), value.Revealed)
	defer c.timed(j.file.path, time.Now(), true)
	r, err := c.ask("file", value.DictOf(
		"render", c.renders, "path", j.file.saltPath(), "env", j.env, "sls", j.sls, "value", defaults, "shape", shapeOf(defaults),
		"tainted", measure(j.defaults, true).secret, "aggregates", c.opts.merger.Strategy == value.Aggregate), h)
	if err != nil {
		return nil, err
	}
	if r.retry != "" {
		return nil, c.handBackTree(j.file.path, 0, "the file changes what later files see, or how they merge")
	}
	answer, _ := r.value.(*value.Dict)
	if message, failed := field(answer, "error").(string); failed {
		if j.sls == "" {
			message = "Rendering Primary Top file failed, render error:\n" + message
		}
		c.report(message, c.problem(r.problems, why))
		return nil, nil
	}
	data, isDict := answer.Get("data")
	if !isDict {
		data = field(answer, "other")
	}
	p := newPiece(concealEqual(data, r.secrets), true)
	p.private = true
	return p, nil
}

// problem prefers Salt's cause. Go's stands in where that may quote a secret,
// and Go's line where Salt has none.
func (c *compile) problem(reported []*value.Dict, why *stop) Problem {
	var p Problem
	withheld := true
	if len(reported) > 0 {
		d := reported[0]
		p.File, _ = field(d, "file").(string)
		p.Line, _ = field(d, "line").(int)
		p.Cause, _ = field(d, "cause").(string)
		withheld = value.Truth(field(d, "withheld"))
	}
	if why == nil {
		return p
	}
	// Salt counts a YAML error's line in Jinja's output, and does not say if a line is an import's.
	if why.line > 0 && (p.Line == 0 || p.Line == why.line || why.parsing) {
		p.File, p.Line = why.file, why.line
	}
	if withheld && p.Line == why.line {
		p.Cause = why.reason + "; Salt: " + p.Cause
	}
	return p
}

func (c *compile) handBackAll() (*Result, error) {
	c.result.Errors, c.result.Problems, c.result.Matches = nil, nil, nil
	r, err := c.ask("all", &value.Dict{}, HandBack{Reason: errHandBackAll.Error()})
	if err != nil {
		return nil, err
	}
	answer, _ := concealEqual(r.value, r.secrets).(*value.Dict)
	original, _ := r.value.(*value.Dict)
	c.result.Errors, _ = texts(field(original, "errors"))
	for i := range r.problems {
		c.result.Problems = append(c.result.Problems, c.problem(r.problems[i:], nil))
	}
	if len(c.result.Problems) == 0 {
		for _, message := range c.result.Errors {
			c.result.Problems = append(c.result.Problems, Problem{Cause: message})
		}
	}
	data, _ := field(answer, "data").(*value.Dict)
	under, _ := field(answer, "under").(*value.Dict)
	m := c.newMerge()
	if data = data.Clone(); measure(data, true).aliased {
		data = m.adopt(data)
	}
	if c.opts.first && under != nil {
		// It holds the pillar so far, with what templates did to that.
		c.soFar, under = under, nil
	}
	if err := m.complete(data, under); err != nil {
		return c.failed(err)
	}
	if c.Trace {
		c.result.Sources = []Source{{Data: data, Private: true}}
	}
	result := c.withReferences(c.result)
	return &result, nil
}
