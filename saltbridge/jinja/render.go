package jinja

import (
	"runtime"
	"strings"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/py/pyre"
	"pillard/saltbridge/value"
)

// A renderer is one run of a template and of those that it loads. Its methods
// stop by a panic of *Error, which Render turns into its result.
type renderer struct {
	env *Env
	lib *tables

	// out is the output so far. Captured text is cut from its end.
	out   []byte
	marks []mark
	// capturing counts the captures under way.
	capturing int

	template *Template
	line     int

	vars     map[string]value.Value // the host's answers
	loaded   map[string]*source
	paths    *paths
	patterns map[patternKey]*pyre.Regexp
	// folded holds the results of random filters where Jinja calls them only once.
	folded map[*syntax.Filter]value.Value
	// removals counts the deletions from each dict, for loops that run over it.
	removals map[*value.Dict]int

	// room holds the arguments of the calls under way, which take up reserved.
	room     []value.Value
	reserved int
	// growing holds the long texts that were added to last.
	growing [4]*strings.Builder

	steps, bytes   int
	depth, deepest int
}

// Render runs the template. Its error is an *Error.
func (t *Template) Render(env *Env) (out Output, err error) {
	if text, ok := t.Static(); ok && !env.Trace && len(text) <= env.Budget.FileBytes {
		return Output{Text: text}, nil
	}
	r := &renderer{env: env, lib: library(), template: t, line: 1}
	env.Here = func() Position { return r.template.position(r.line) }
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case *Error:
			out, err = Output{}, stop
		case runtime.Error:
			// A fault of ours must cost only a hand-back.
			out, err = Output{}, &Error{r.template.position(r.line), fault{stop}}
		default:
			panic(stop)
		}
	}()
	r.require(t.since)
	r.out = make([]byte, 0, min(t.size, 64<<10)+256)
	r.runTemplate(t, newContext(t, nil, nil))
	r.write(t.newline)
	r.flushCosts()
	if r.deepest > pythonDepth {
		r.refuse("recursion this deep")
	}
	out.Text = string(r.out)
	if env.Trace {
		out.Lines = trace(out.Text, r.marks)
	}
	return out, nil
}

func (r *renderer) write(s string) {
	if size := len(r.out) + len(s); size > cap(r.out) || size > r.env.Budget.FileBytes {
		r.check(r.env.Budget.File(size))
	}
	r.grow(len(s))
	r.out = append(r.out, s...)
}

// capture returns what run writes, in place of writing it.
func (r *renderer) capture(run func()) string {
	start, marks := len(r.out), len(r.marks)
	r.capturing++
	run()
	r.capturing--
	text := string(r.out[start:])
	r.out, r.marks = r.out[:start], r.marks[:marks]
	return text
}

// A place is where to go on after a piece of another template has run.
type place struct {
	template *Template
	line     int
}

func (r *renderer) descend(t *Template) place {
	r.enter()
	caller := place{r.template, r.line}
	r.template = t
	return caller
}

func (r *renderer) ascend(caller place) {
	r.leave()
	r.template, r.line = caller.template, caller.line
}
