package jinja

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/pyre"
	"pillard/saltbridge/value"
)

const (
	// Near this depth of calls Python runs out of stack, so Salt must decide.
	pythonDepth = 120
	// Go's own stack is safe up to this depth, whatever the budget allows.
	stackDepth = 5000
	// Steps and bytes reach the shared budget in batches of this size.
	stepBatch, byteBatch = 1 << 10, 1 << 14
	// A step is about as much work as going through this many bytes.
	bytesPerStep = 32
	// slotBytes is the cost of one item of a list.
	slotBytes = 16
)

// A renderer is one run of a template and of those that it loads. Its methods
// stop by a panic of *Error, which Render turns into its result.
type renderer struct {
	env *Env
	lib *tables

	// out is the output so far. Captured text is cut from its end.
	out   []byte
	marks []mark

	template *Template
	line     int

	vars     map[string]value.Value // the host's answers
	loaded   map[string]*source
	paths    *paths
	patterns map[patternKey]*pyre.Regexp
	// folded holds what filters of chance gave where Jinja calls them only once.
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
	r.out = make([]byte, 0, 512)
	r.root(t, newContext(t, nil, nil))
	r.write(t.newline)
	if r.settle(); r.deepest > pythonDepth {
		r.refuse("recursion this deep")
	}
	out.Text = string(r.out)
	if env.Trace {
		out.Lines = trace(out.Text, r.marks)
	}
	return out, nil
}

// A fault is a bug in this package. Its text could quote a number, so it has none.
type fault struct{ cause runtime.Error }

func (fault) Error() string { return "internal error" }

func (f fault) Unwrap() error { return f.cause }

func (r *renderer) check(err error) {
	if err == nil {
		return
	}
	if placed, ok := errors.AsType[*Error](err); ok {
		panic(placed)
	}
	panic(&Error{r.template.position(r.line), err})
}

// fail stops at what is an error in Python too. It is never given a value.
func (r *renderer) fail(format string, args ...any) value.Value {
	r.check(fmt.Errorf(format, args...))
	return nil
}

// refuse stops at what Python might accept.
func (r *renderer) refuse(format string, args ...any) value.Value {
	return r.fail(format+" is left to Salt", args...)
}

// must is check for a call that has a result.
func (r *renderer) must(v value.Value, err error) value.Value {
	r.check(err)
	return v
}

func (r *renderer) mustText(s string, err error) string {
	r.check(err)
	return s
}

func (r *renderer) step(n int) {
	if r.steps += n; r.steps > stepBatch {
		r.settle()
	}
}

// scan pays for going through n bytes.
func (r *renderer) scan(n int) { r.step(1 + n/bytesPerStep) }

// grow pays for n bytes that are about to be built.
func (r *renderer) grow(n int) {
	if r.bytes += n; r.bytes > byteBatch {
		r.settle()
	}
}

func (r *renderer) settle() {
	steps, bytes := r.steps, r.bytes
	r.steps, r.bytes = 0, 0
	r.check(r.env.Budget.Grow(bytes))
	r.check(r.env.Budget.Step(steps + bytes/(8*bytesPerStep)))
}

// product multiplies sizes, and stays far from overflow.
func product(a, b int) int {
	return int(min(float64(max(a, 0))*float64(max(b, 0)), math.MaxInt/4))
}

// enter and leave bracket whatever can recurse.
func (r *renderer) enter() {
	if r.depth++; r.depth > r.deepest {
		r.deepest = r.depth
		if r.check(r.env.Budget.Nest(r.depth)); r.depth > stackDepth {
			r.refuse("recursion this deep")
		}
	}
	r.step(1)
}

func (r *renderer) leave() { r.depth-- }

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
	run()
	text := string(r.out[start:])
	r.out, r.marks = r.out[:start], r.marks[:marks]
	return text
}
