package web

import (
	"context"
	"net/http"
	"sync"
)

const maxSubmissions = 4096

// A submission is one form, however often a double click or a reload sends it.
type submission struct {
	sync.Mutex
	// next is where it led, once it has succeeded.
	next string
}

// once runs submit, which redirects if it succeeds, unless the form with this ID has succeeded before.
func (v *visit) once(id string, submit func() error) error {
	s := &submission{}
	if first, again, _ := v.drafts.sent.PeekOrAdd(derive(v.id, id), s); again {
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
