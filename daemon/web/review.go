package web

import (
	"cmp"
	"crypto/rand"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

const (
	draftKey  = "draft"
	noticeKey = "done"
	draftTime = 15 * time.Minute
	maxDrafts = 128
)

// A draft is a change that waits to be confirmed. It stays in the daemon, so
// that a secret need not travel to the review page and back.
type draft struct {
	proposal
	Change ops.Change
	commit func(*visit) (ops.Change, error)
	// form is what was typed, but for any secret, and back the page that it was typed in.
	form url.Values
	back string
}

// A proposal says how a change is put to the person who makes it.
type proposal struct {
	Title, Button string
	// Warning is set for a change that removes something.
	Warning string
	// Cancel, if set, is where to go instead of back to a form.
	Cancel string
	// Where is the place of the record that changes, if one does.
	Where *ops.Place
	// next is the page after the change, and undo one where it can be taken back.
	next, undo string
	// secret hides the values before the change too, since one may be the secret itself.
	secret bool
}

// A notice reports a change on the page after it.
type notice struct {
	ops.Change
	Undo string
}

// drafts holds what one page leaves for a later one of the same login.
type drafts struct {
	waiting *lru.Cache[string, *draft]
	notices *lru.Cache[string, *notice]
	sent    *lru.Cache[string, *submission]
}

func newDrafts() *drafts {
	// New fails only for a size below one.
	waiting, _ := lru.New[string, *draft](maxDrafts)
	notices, _ := lru.New[string, *notice](maxDrafts)
	sent, _ := lru.New[string, *submission](maxSubmissions)
	return &drafts{waiting, notices, sent}
}

// dryRunner points at the request of a write.
type dryRunner[Req any] interface {
	*Req
	SetDryRun()
}

// propose tries a change, and leads to the page that shows which minions it would change.
func propose[Req any, P dryRunner[Req]](v *visit, p proposal, op ops.Op[Req, ops.Change], req Req) error {
	trial := req
	P(&trial).SetDryRun()
	change, err := ask(v, op, trial)
	if err != nil {
		return err
	}
	if p.secret {
		maskBefore(change.Plan)
	}
	id := rand.Text()
	key, waiting := v.id+id, v.drafts.waiting
	waiting.Add(key, &draft{
		proposal: p, Change: change, form: v.Form, back: v.Here(draftKey, id),
		commit: func(v *visit) (ops.Change, error) { return ask(v, op, req) },
	})
	time.AfterFunc(draftTime, func() { waiting.Remove(key) })
	return v.redirect(link("review", draftKey, id))
}

func maskBefore(plan *ops.Plan) {
	for _, effect := range plan.Changed {
		for _, key := range effect.Keys {
			if key.Before != nil {
				key.Before.V = value.Mask
			}
		}
	}
}

// recall brings back what the query names: a notice, or a form as it was typed.
func (v *visit) recall() {
	if v.typed {
		return
	}
	key := v.id + v.Form.Get(noticeKey)
	if v.Notice, _ = v.drafts.notices.Peek(key); v.Notice != nil {
		v.drafts.notices.Remove(key)
	}
	if d, err := v.draft(); err == nil {
		// A page may change the form, and a draft may be shown twice at once.
		v.typed = true
		for key, texts := range d.form {
			if key != draftKey {
				v.Form[key] = texts
			}
		}
	}
}

func (v *visit) draft() (*draft, error) {
	if d, ok := v.drafts.waiting.Get(v.id + v.Form.Get(draftKey)); ok {
		return d, nil
	}
	return nil, errs.Errorf(errs.NotFound, "this change is no longer waiting").WithHint("it has been saved, or it was left for too long")
}

func (v *visit) showReview() error {
	d, err := v.draft()
	if err != nil {
		return err
	}
	page := struct {
		*draft
		Back                        string
		Changed, Failing, Unplanned int
	}{draft: d, Back: cmp.Or(d.Cancel, d.back)}
	for _, effect := range d.Change.Plan.Changed {
		page.Changed += len(effect.Minions)
		if len(effect.Errors) > 0 {
			page.Failing += len(effect.Minions)
		}
	}
	for _, group := range d.Change.Plan.Unplanned {
		page.Unplanned += len(group.Minions)
	}
	return v.render("review", d.Title, page)
}

func (v *visit) confirm() error {
	return v.once(v.Form.Get(draftKey), func() error {
		d, err := v.draft()
		if err != nil {
			return err
		}
		change, err := d.commit(v)
		if err != nil {
			return err
		}
		v.drafts.waiting.Remove(v.id + v.Form.Get(draftKey))
		return v.announce(change, d.next, d.undo)
	})
}

// announce leads to the page next, which reports change once.
func (v *visit) announce(change ops.Change, next, undo string) error {
	to, err := url.Parse(next)
	if err != nil {
		return err
	}
	id := rand.Text()
	v.drafts.notices.Add(v.id+id, &notice{change, undo})
	return v.redirect(withQuery(to.Path, to.Query(), noticeKey, id))
}
