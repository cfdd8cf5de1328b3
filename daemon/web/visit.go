package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"math"
	"net/http"
	"net/url"
	"strings"

	"pillard/daemon/api"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// A visit is one request. Templates read its exported fields.
type visit struct {
	*site
	login
	w      http.ResponseWriter
	r      *http.Request
	status int

	// Form is the query and what was typed, with line breaks as LF. An action
	// takes a secret out of it before anything can fail.
	Form url.Values
	// typed says that Form holds a person's input, and not only the query.
	typed   bool
	Problem *errs.Error
	Notice  *notice
	// FormID tells the forms of this page from those of any other.
	FormID string
	Title  string
	Pager  pager
	Page   any
}

// An action answers a visit, unless it returns an error.
type action func(*visit) error

func (s *site) handle(act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, w: w, r: r, status: http.StatusOK, FormID: rand.Text()}
		v.login, _ = r.Context().Value(loginKey{}).(login)
		v.Base = cmp.Or(v.Base, "/")
		err := v.readForm()
		if err == nil {
			v.recall()
			err = act(v)
		}
		if err == nil {
			return
		}
		v.fail(err)
		title := cmp.Or(map[errs.Code]string{errs.NotFound: "Not found", errs.Denied: "Not allowed"}[v.Problem.Code], "That did not work")
		if err := v.render("error", title, nil); err != nil {
			s.log.Error("can't draw a web page", "error", err)
			http.Error(w, "pillard can't draw this page. Its log has the cause.", http.StatusInternalServerError)
		}
	})
}

// ask runs an operation with the rights of the login.
func ask[Req, Res any](v *visit, op ops.Op[Req, Res], req Req) (Res, error) {
	return api.Call(v.r.Context(), v.api, v.Caller, op, req)
}

// fail has the page show an error.
func (v *visit) fail(err error) {
	v.Problem = errs.From(err)
	v.status = cmp.Or(map[errs.Code]int{
		errs.Invalid: http.StatusUnprocessableEntity, errs.NotFound: http.StatusNotFound, errs.Denied: http.StatusForbidden,
		errs.Conflict: http.StatusConflict, errs.TooLarge: http.StatusRequestEntityTooLarge, errs.Unavailable: http.StatusServiceUnavailable,
	}[v.Problem.Code], http.StatusInternalServerError)
}

func (v *visit) render(name, title string, page any) error {
	if v.Pager.pastTheEnd() && v.Problem == nil {
		return v.redirect(v.Pager.Previous + "&" + url.Values{noticeKey: v.Form[noticeKey]}.Encode())
	}
	all, err := v.pages()
	if err != nil {
		return err
	}
	v.Title, v.Page = title, page
	var text bytes.Buffer
	if err := all[name].ExecuteTemplate(&text, "layout", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = text.WriteTo(v.w) // a browser that has gone needs no answer
	return nil
}

// redirect sends the browser to a page under the login's base.
func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", v.Base+to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// Section is the part of the navigation that the page belongs to.
func (v *visit) Section() string {
	section, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
	return cmp.Or(section, "values")
}

// Here is the page's own address, with the query changed by pairs of keys and texts.
func (v *visit) Here(pairs ...string) string {
	query := v.r.URL.Query()
	for _, key := range []string{typedKey, noticeKey} {
		query.Del(key)
	}
	return withQuery("."+v.r.URL.Path, query, pairs...)
}

// All says that the page is to leave out nothing for its size.
func (v *visit) All() bool { return v.Form.Has("all") }

// Most returns n as the limit of a list or a text, unless the page is to show all.
func (v *visit) Most(n int) int {
	if v.All() {
		return math.MaxInt32
	}
	return n
}

// Back is the list that a form was opened from, with its search and page, or else other.
func (v *visit) Back(other string) string {
	if back := v.Form.Get("back"); back != "" {
		return "./" + relative(strings.TrimPrefix(back, "."))
	}
	return other
}

// Self is the page's address as the browser has it, so that a fragment after it loads nothing.
func (v *visit) Self() string { return "." + v.r.URL.RequestURI() }
