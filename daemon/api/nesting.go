package api

import (
	"iter"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// around yields the records of at's target and environment whose names hold at's, the nearest first.
func (c *call) around(at model.Address) iter.Seq[*model.Record] {
	return func(yield func(*model.Record) bool) {
		for name := range model.Outer(at.Name) {
			at.Name = name
			// A damaged record fails its minions, and list names it.
			if r, _ := store.Records().Get(c.view, at.Key()...); r != nil && !yield(r) {
				return
			}
		}
	}
}

// holder returns the plain record whose value reaches down to at, or nil, and what it has there.
// Which keys a secret has is secret too.
func (c *call) holder(at model.Address) (*model.Record, value.Value) {
	for r := range c.around(at) {
		inner, ok := resolve.Lookup(r.Value.V, model.Path(strings.TrimPrefix(at.Name, r.Name+model.Separator)))
		if ok && !r.Secret() {
			return r, inner
		}
	}
	return nil, nil
}

// spareSecrets refuses a name inside a secret that is no dict. The longer name would win, and so edit it.
func (c *call) spareSecrets(at model.Address) error {
	for r := range c.around(at) {
		secret, ok := c.atHand(r).(value.Secret)
		if _, isDict := secret.Reveal().(*value.Dict); ok && !isDict {
			return wire.Errorf(wire.Conflict, "%s would replace the secret %s, and secrets can't be edited", at.Name, r.Address).
				WithHint("choose another name, or remove the secret first")
		}
	}
	return nil
}
