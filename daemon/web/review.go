package web

import (
	"cmp"
	"crypto/rand"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// A review is a change that waits to be confirmed. It stays in the daemon, so
// that a secret need not travel to the review page and back.
type review struct {
	proposal
	// Change is the result of the dry run.
	Change ops.Change
	// Again says that it replaces a review whose effect had changed.
	Again bool
	// run makes the request, with how in place of its own ops.Write.
	run func(v *visit, how ops.Write) (ops.Change, error)
	// form is the key of what was typed, and back the page that shows it.
	form, back string
}

// A proposal says how a change is put to the person who makes it.
type proposal struct {
	Title, Button string
	// Warning is set for a change that removes something.
	Warning string
	// Cancel, if set, is where to go instead of back to a form.
	Cancel string
	// next is the page after the change, and undo one where it can be taken back.
	next, undo string
	// secret hides the values before the change too, since one may be the secret itself.
	secret bool
}

// writeRequest points at the request of a write.
type writeRequest[Req any] interface {
	*Req
	SetOptions(ops.Write)
}

// propose tries a change, and leads to the page that shows what it would do.
func propose[Req any, P writeRequest[Req]](v *visit, p proposal, op ops.Op[Req, ops.Change], req Req) error {
	r := review{proposal: p, run: func(v *visit, how ops.Write) (ops.Change, error) {
		req := req
		P(&req).SetOptions(how)
		return ask(v, op, req)
	}}
	if err := r.try(v); err != nil {
		return err
	}
	r.form, r.back = v.keepForm()
	return v.offer(&r)
}

func (r *review) try(v *visit) (err error) {
	if r.Change, err = r.run(v, ops.Write{DryRun: true}); err != nil || !r.secret {
		return err
	}
	for _, effect := range r.Change.Plan.Changed {
		for _, key := range effect.Keys {
			if key.Before != nil {
				key.Before.V = value.Mask
			}
		}
	}
	return nil
}

// offer keeps a review under a new ID, and leads to its page.
func (v *visit) offer(r *review) error {
	id := rand.Text()
	v.memory.reviews.Add(v.id+id, r)
	forgetAfter(keepTime, v.memory.reviews, v.id+id)
	return v.redirect(link("review", reviewKey, id))
}

func (v *visit) review() (*review, error) {
	if r, ok := v.memory.reviews.Get(v.id + v.Form.Get(reviewKey)); ok {
		return r, nil
	}
	return nil, errs.Errorf(errs.NotFound, "this change is no longer waiting").WithHint("it has been saved, or it was left for too long")
}

func (v *visit) showReview() error {
	r, err := v.review()
	if err != nil {
		return err
	}
	page := struct {
		*review
		Back                        string
		Changed, Failing, Unplanned int
	}{review: r, Back: cmp.Or(r.Cancel, r.back)}
	changed := map[string]bool{}
	for _, effect := range r.Change.Plan.Changed {
		for _, id := range effect.Minions {
			changed[id] = true
		}
		if len(effect.Errors) > 0 {
			page.Failing += len(effect.Minions)
		}
	}
	page.Changed = len(changed)
	for _, group := range r.Change.Plan.Unplanned {
		for _, id := range group.Minions {
			if !changed[id] {
				page.Unplanned++
			}
		}
	}
	return v.render("review", r.Title, page)
}

func (v *visit) confirm() error {
	id := v.Form.Get(reviewKey)
	return v.once(id, func() error {
		r, err := v.review()
		if err != nil {
			return err
		}
		change, err := r.run(v, ops.Write{IfEffect: r.Change.Stored.Effect})
		if err != nil && errs.From(err).Code == errs.Conflict {
			// If the change can still be made, it was its effect that differed.
			if again := *r; again.try(v) == nil {
				again.Again = true
				v.memory.reviews.Remove(v.id + id)
				return v.offer(&again)
			}
		}
		if err != nil {
			return err
		}
		v.memory.reviews.Remove(v.id + id)
		v.memory.forms.Remove(r.form)
		return v.announce(notice{Change: change, Undo: r.undo}, r.next)
	})
}
