package web

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"pillard/daemon/ops"
)

// The keys by which a form or an address names something in memory.
const (
	// formKey is the hidden field that holds a visit's FormID.
	formKey   = "once"
	typedKey  = "typed"
	reviewKey = "draft"
	noticeKey = "done"
)

const (
	// keepTime is how long a review, and the form before it, are kept.
	keepTime = 15 * time.Minute
	// noticeTime is how long a notice outlasts its first showing, since a double click loads a page twice.
	noticeTime     = 10 * time.Second
	maxKept        = 128
	maxSubmissions = 4096
)

// memory holds what one page leaves for a later one. Each key includes the ID of the login.
type memory struct {
	reviews *lru.Cache[string, *review]
	// forms holds what was typed, but for any secret.
	forms   *lru.Cache[string, url.Values]
	notices *lru.Cache[string, *notice]
	sent    *lru.Cache[string, *submission]
}

func newMemory() *memory {
	return &memory{newCache[*review](maxKept), newCache[url.Values](maxKept), newCache[*notice](maxKept), newCache[*submission](maxSubmissions)}
}

func newCache[T any](size int) *lru.Cache[string, T] {
	cache, _ := lru.New[string, T](size) // fails only for a size below one
	return cache
}

func forgetAfter[T any](wait time.Duration, cache *lru.Cache[string, T], key string) {
	time.AfterFunc(wait, func() { cache.Remove(key) })
}

// A notice reports a change on the page after it.
type notice struct {
	ops.Change
	// Failed says that nothing came of it.
	Failed bool
	// Token is the text of a new token.
	Token string
	// Undo is a page where it can be taken back.
	Undo string
}

// announce leads to the page next, which shows n.
func (v *visit) announce(n notice, next string) error {
	to, err := url.Parse(next)
	if err != nil {
		return err
	}
	id := rand.Text()
	v.memory.notices.Add(v.id+id, &n)
	forgetAfter(keepTime, v.memory.notices, v.id+id)
	return v.redirect(withQuery(to.Path, to.Query(), noticeKey, id))
}

// keepForm keeps what was typed, and returns its key and the address that shows it again.
// page.js puts the same address in the browser's history, for the Back button.
func (v *visit) keepForm() (key, address string) {
	id := v.Form.Get(formKey)
	if id == "" {
		id = v.FormID
	}
	key = v.id + v.r.URL.Path + id
	v.memory.forms.Add(key, v.Form)
	forgetAfter(keepTime, v.memory.forms, key)
	return key, v.Here(typedKey, id)
}

// recall brings back what the query names: a notice, or a form as it was typed.
func (v *visit) recall() {
	if v.typed {
		return
	}
	key := v.id + v.Form.Get(noticeKey)
	if v.Notice, _ = v.memory.notices.Peek(key); v.Notice != nil {
		forgetAfter(noticeTime, v.memory.notices, key)
	}
	if form, ok := v.memory.forms.Get(v.id + v.r.URL.Path + v.Form.Get(typedKey)); ok {
		v.typed, v.Form = true, maps.Clone(form)
	}
}

// A submission is one form, however often a double click or a reload sends it.
type submission struct {
	sync.Mutex
	// next is where it led, once it has succeeded.
	next string
}

// once runs submit, which redirects if it succeeds, unless the same form has succeeded before.
// id names the form as the browser showed it. Without one, submit always runs.
func (v *visit) once(id string, submit func() error) error {
	if id == "" {
		return submit()
	}
	s := &submission{}
	if first, again, _ := v.memory.sent.PeekOrAdd(derive(v.id+id, v.r.URL.RequestURI()+" "+v.r.PostForm.Encode()), s); again {
		s = first
	}
	s.Lock()
	defer s.Unlock()
	if s.next != "" {
		http.Redirect(v.w, v.r, s.next, http.StatusSeeOther)
		return nil
	}
	// A second click cancels the first request, which must still come to a known end.
	v.r = v.r.WithContext(context.WithoutCancel(v.r.Context()))
	err := submit()
	s.next = v.w.Header().Get("Location")
	return err
}

// apply makes a change that needs no review, and reports it on the page next.
func apply[Req any](v *visit, op ops.Op[Req, ops.Change], req Req, next string) error {
	return v.once(v.Form.Get(formKey), func() error {
		change, err := ask(v, op, req)
		if err != nil {
			return err
		}
		return v.announce(notice{Change: change}, next)
	})
}
