package sls

import (
	"errors"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/value"
)

// optsObject is the variable opts. It has only what the minion asked for.
type optsObject struct{ a *attempt }

var errOpts = errors.New("the template reads the master's options")

func (o optsObject) Item(key value.Value) (value.Value, bool, error) {
	name, _ := key.(string)
	if name == "pillar_roots" {
		return rootsObject(o), true, nil
	}
	v, found := o.a.c.templateOpts.Get(name)
	if !found {
		return nil, false, errOpts
	}
	o.a.note(read{source: fromOpts, key: name})
	return value.DeepCopy(v), true, nil
}

func (o optsObject) Attr(name string) (value.Value, bool, error) { return attrOfOptions(o, name) }

// attrOfOptions is o.name for a dict of which Go knows some items, and the method get.
func attrOfOptions(o jinja.Object, name string) (value.Value, bool, error) {
	if name != "get" {
		return o.Item(name)
	}
	return jinja.Func(func(args []value.Value, kwargs *value.Dict) (value.Value, error) {
		if len(args) < 1 || len(args) > 2 || kwargs.Len() > 0 {
			return nil, errOpts
		}
		v, _, err := o.Item(args[0])
		return v, err
	}), true, nil
}

func (o optsObject) Contains(key value.Value) (bool, error) {
	_, found, err := o.Item(key)
	return found, err
}

// rootsObject is opts['pillar_roots']. It gives single environments only, since
// the dict's class and order vary with the release.
type rootsObject struct{ a *attempt }

func (o rootsObject) Item(env value.Value) (value.Value, bool, error) {
	a := o.a
	if a.rootsView == nil {
		a.note(read{source: fromRoots})
		a.rootsView = value.NewView(a.c.files.resolved())
	}
	if paths, found := a.rootsView.Dict().Get(env); found {
		return paths, true, nil
	}
	return nil, false, errOpts
}

func (o rootsObject) Attr(name string) (value.Value, bool, error) { return attrOfOptions(o, name) }

func (o rootsObject) Contains(env value.Value) (bool, error) {
	_, found, err := o.Item(env)
	return found, err
}
