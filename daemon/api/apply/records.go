package apply

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

func (r *run) applyRecords() {
	if !r.Prune {
		r.eachPlace(r.put)
		return
	}
	// A name may take the place of a secret that goes.
	r.eachPlace(r.prune)
	r.Advance()
	r.eachPlace(r.put)
}

// eachPlace audits what do changes in each place as one event.
func (r *run) eachPlace(do func(place)) {
	for _, p := range r.places {
		if before := r.count; r.ok(p.line, r.Check(r.Need(model.Read, p.target))) {
			if do(p); r.count > before {
				r.audit(fmt.Sprintf("applied a file, with %s to %s", english.Plural(r.count-before, "change", ""), p.target))
			}
		}
	}
}

func (r *run) request(at model.Address) ops.RecordRequest {
	return ops.RecordRequest{Address: ops.AddressOf(at), Force: r.Force}
}

// prune removes the records of a set that the file lacks.
func (r *run) prune(p place) {
	if p.target.Kind != model.KindSet {
		return
	}
	named := map[model.Address]bool{}
	for _, want := range p.records {
		named[want.is.Address] = true
	}
	var names []string
	for row := range store.Records().Scan(r.View, p.target.Kind, p.target.ID) {
		switch at := model.AddressOf(row.Key()); {
		case named[at]:
		case row.Secret() && !r.Force:
			r.ok(p.line, errs.Errorf(errs.Conflict, "the file lacks the secret %s, which would be lost", at).
				WithHint("name it under secrets").WithTerminalHint("or add --force to remove it"))
		default:
			step(r, p.line, ops.Remove, r.request(at))
			names = append(names, at.Name)
		}
	}
	r.Event.Names = names
}

func (r *run) put(p place) {
	for _, each := range p.records {
		want := each.is
		old, err := store.Records().Get(r.View, want.Key()...)
		req := ops.SetRequest{RecordRequest: r.request(want.Address), Description: &want.description}
		switch {
		case !r.ok(each.line, err):
			return
		case want.secret:
			r.putSecret(each.line, want, old, req)
		case old == nil || old.Secret() || old.Description != want.description || !value.Identical(old.Value.V, want.value):
			req.Parsed = &ops.Value{V: want.value}
			step(r, each.line, ops.Set, req)
		}
	}
}

// putSecret never replaces a secret that the store holds by a new random one.
func (r *run) putSecret(line int, want record, old *model.Record, req ops.SetRequest) {
	req.Secret = true
	req.SecretOptions = ops.SecretOptions{Ref: want.ref, PerMinion: want.perMinion, Ephemeral: want.ephemeral, TTL: want.ttl}
	if want.recipe != nil {
		req.Generate, req.Recipe = true, *want.recipe
	}
	exists := old != nil && old.Secret()
	switch {
	case !exists && (req.Generate || req.Ref != ""):
		step(r, line, ops.Set, req)
	case !exists && r.AllowMissing:
		r.note("line %d: the secret %s does not exist", line, want.Address)
	case !exists:
		r.ok(line, errs.Errorf(errs.NotFound, "the secret %s must exist, and does not", want.Address).
			WithHint("store it first").WithTerminalHint("or add --allow-missing to apply the rest"))
	case req.Ref != "" && old.Ref == "" && !r.Force:
		r.ok(line, errs.Errorf(errs.Conflict, "a reference would replace the stored secret %s", want.Address).WithTerminalHint("add --force"))
	case req.Ref != "" && old.Ref != req.Ref:
		step(r, line, ops.Rotate, req)
	default:
		if req.Generate && (old.Recipe == nil || *old.Recipe != *req.Recipe.Apply(nil) || (old.Seed != nil) != want.perMinion || (old.Ephemeral != nil) != want.ephemeral) {
			r.note("line %d: the secret %s was not made as the file says, and is kept; rotate or remove it to change that", line, want.Address)
		}
		r.describe(line, *old, want.description)
	}
}

// describe changes a secret's description, which is no rotation, and so keeps its version and time.
func (r *run) describe(line int, secret model.Record, description string) {
	if secret.Description != description && r.ok(line, cmp.Or(r.Check(r.NeedWrite(secret.Target)), r.MayWriteKey(&secret), model.Describe(&secret.Description, &description))) {
		store.Records().Put(r.Tx, &secret, secret.Key()...)
		r.Event.Names = append(r.Event.Names, secret.Name)
		r.did(fmt.Sprintf("described %s", secret.Address))
	}
}
