package sls

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/jinja"
	"pillard/saltbridge/mistake"
	"pillard/saltbridge/modules"
	"pillard/saltbridge/value"
)

// saltObject is the variable salt or, with a module's name, salt.module.
type saltObject struct {
	a      *attempt
	module string
}

var errLoader = errors.New("the template uses salt as more than a table of functions")

func (s saltObject) Attr(name string) (value.Value, bool, error) {
	switch {
	case strings.Contains(name, "."):
		return nil, false, nil
	case strings.HasPrefix(name, "_"), s.module != "" && (name == "mod" || name == "loader"):
		return nil, false, errLoader
	case s.module != "":
		return s.a.function(s.module + "." + name)
	}
	if name != "pillard" && !s.a.estimate && (!nativeModule(name) || !s.a.c.opts.ownsModule(name)) {
		if found, err := s.a.saltHas(name); !found {
			return nil, false, err
		}
	}
	return saltObject{s.a, name}, true, nil
}

// nativeModule lists the modules that every Salt has, and that Go has functions of.
func nativeModule(name string) bool {
	return slices.Contains([]string{"grains", "pillar", "defaults", "slsutil", "network", "file", "log", "match", "hashutil", "test", "cp"}, name)
}

func (s saltObject) Item(key value.Value) (value.Value, bool, error) {
	name, ok := key.(string)
	switch {
	case !ok:
		return nil, false, errLoader
	case s.module != "" || !strings.Contains(name, "."):
		return nil, false, nil
	}
	return s.a.function(name)
}

func (s saltObject) Contains(key value.Value) (bool, error) {
	if name, _ := key.(string); s.module != "" || !strings.Contains(name, ".") {
		return false, errLoader
	}
	f, found, err := s.Item(key)
	if _, unknown := f.(*jinja.Unknown); unknown {
		return false, errMustAsk
	}
	return found, err
}

func (a *attempt) function(name string) (value.Value, bool, error) {
	if name == crossref.Function {
		return jinja.Func(a.reference), true, nil
	}
	f, found, err := a.saltFunction(name)
	if a.estimate && errors.Is(err, errMustAsk) {
		return a.unknownFunction(name), true, nil
	}
	return a.running.Guarded(name, f), found, err
}

func (a *attempt) saltFunction(name string) (jinja.Func, bool, error) {
	module, _, _ := strings.Cut(name, ".")
	if f, ok := modules.Function(name); ok && a.c.opts.ownsModule(module) {
		return a.native(f), true, nil
	}
	if f := a.fileFunction(name); f != nil && a.c.opts.ownsModule(module) {
		return a.orCall(name, f), true, nil
	}
	found, err := a.saltHas(name)
	return jinja.Func(func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		return a.callFunction(name, args, kwargs)
	}), found, err
}

// callFunction has Salt run a function, whose result may be secret.
func (a *attempt) callFunction(name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	v, err := a.call("call", name, args, kwargs)
	a.private = a.private || !a.estimate
	return v, err
}

func (a *attempt) filter(name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	if f, ok := modules.Filter(name); ok {
		return a.native(f)(args, kwargs)
	}
	if name == "strftime" || name == "date_format" {
		if text, ok := modules.Strftime(a.c.opts.dates, args, kwargs); ok {
			return text, nil
		}
	}
	if name == "http_query" {
		// The shim records calls and files but not filters, so only as part of a file is the query sent just once.
		return nil, errors.New("the filter http_query is Salt's")
	}
	return a.call("filter", name, args, kwargs)
}

func (a *attempt) native(f modules.Func) jinja.Func {
	return func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		v, err := f(&modules.Context{
			Budget: a.budget, Salt: a.c.opts.release, FileExists: a.fileExists,
			Grains: a.view(fromModuleGrains), Pillar: a.view(fromModulePillar), Opts: a.view(fromModuleOpts),
		}, args, kwargs)
		if mistake.Is(err) {
			// Salt's function may use another parser, or catch the error.
			err = errors.New(err.Error())
		}
		return v, err
	}
}

func (a *attempt) fileExists(name, env string) (bool, error) {
	if !a.c.opts.ownsModule("file") {
		return false, errors.New("the site has its own module file")
	}
	a.note(read{source: fromExists, key: value.Tuple{env, name}})
	return a.c.files.hasFile(env, name)
}

// errMustAsk stops an attempt that may not ask Salt.
var errMustAsk = errors.New("only Salt can do it")

func (a *attempt) saltHas(name string) (bool, error) {
	if a.serial == 0 {
		return false, fmt.Errorf("%s: %w", a.shown(name), errMustAsk)
	}
	a.asked = true
	found, known := a.c.has[name]
	if !known {
		reply, err := a.ask("has", name, value.DictOf("name", name))
		if err != nil {
			return false, err
		}
		found = reply.value == true
		a.c.has[name] = found
	}
	return found, nil
}

// shown is a function's name as a reason may give it: a template can compute one.
func (a *attempt) shown(name string) string {
	if (a.tainted || a.private) && !strings.Contains(a.file.text, name) || len(name) > 80 {
		return "a function"
	}
	return name
}

// call has Salt run one function or filter.
func (a *attempt) call(op, name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	if a.estimate {
		return a.unknownCall(name, args, kwargs)
	}
	if a.serial == 0 {
		return nil, fmt.Errorf("%s: %w", a.shown(name), errMustAsk)
	}
	// Salt has the grains as they were when the file began.
	if writes, err := a.changes(); err != nil || len(writes) > 0 {
		return nil, errShared
	}
	both := value.NewList(value.NewList(args...), kwargs.Clone())
	reply, err := a.ask(op, name, value.DictOf("name", name, "value", both, "shape", shapeOf(both)))
	a.tainted = a.tainted || reply.tainted
	return reply.value, err
}

func (a *attempt) ask(op, name string, args *value.Dict) (reply, error) {
	a.asked = true
	reason := a.shown(name) + ": " + errMustAsk.Error()
	args.Set("render", a.serial)
	why := HandBack{File: a.file.path, Reason: reason}
	if op == "call" && a.shown(name) == name {
		why.Function = name
	}
	r, err := a.c.ask(op, args, why)
	a.running.Placeholders = a.running.Placeholders || len(r.references) > 0
	switch {
	case err != nil:
		return r, err
	case r.retry == "all":
		return r, fmt.Errorf("%s changes what later files see: %w", a.shown(name), errHandBackAll)
	case r.retry != "":
		return r, fmt.Errorf("%s failed, or gave what only Python can use", a.shown(name))
	}
	return r, nil
}
