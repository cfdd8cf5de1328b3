package web

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"pillard/daemon/api"
	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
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
	Problem *wire.Error
	Notice  *notice
	Title   string
	Page    any
}

// An action answers a visit, unless it returns an error.
type action func(*visit) error

// Rows in one page of a list.
const pageRows = 50

func (s *site) handle(act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, w: w, r: r, status: http.StatusOK}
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
		title := cmp.Or(map[wire.Code]string{wire.NotFound: "Not found", wire.Denied: "Not allowed"}[v.Problem.Code], "That did not work")
		if err := v.render("error", title, nil); err != nil {
			s.log.Error("can't draw a web page", "error", err)
			http.Error(w, "pillard can't draw this page. Its log has the cause.", http.StatusInternalServerError)
		}
	})
}

func (v *visit) readForm() error {
	// A value may grow to six times its size as a form, where a line break is %0D%0A.
	limit := 6*int64(v.config.Limits.ValueBytes) + 1<<20
	if v.id == "" {
		limit = 4 << 10
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	// With this much memory, no upload goes to a temporary file.
	if multipartErr := v.r.ParseMultipartForm(limit); !errors.Is(multipartErr, http.ErrNotMultipart) {
		err = cmp.Or(err, multipartErr)
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return wire.Errorf(wire.TooLarge, "the form is far larger than the limit value_bytes (%s)", v.config.Limits.ValueBytes)
	}
	if err != nil {
		// The cause may quote a part of the form.
		return wire.Errorf(wire.Invalid, "the request can't be read")
	}
	v.Form, v.typed = v.r.URL.Query(), v.r.Method == http.MethodPost
	maps.Copy(v.Form, v.r.PostForm)
	for key, texts := range v.Form {
		v.Form[key] = slices.Clone(texts)
		for i, text := range texts {
			v.Form[key][i] = strings.ReplaceAll(text, "\r\n", "\n")
		}
	}
	return nil
}

// ask runs an operation with the rights of the login.
func ask[Req, Res any](v *visit, op ops.Op[Req, Res], req Req) (Res, error) {
	return api.Call(v.r.Context(), v.api, v.Caller, op, req)
}

// word returns a field without the spaces that come with pasting.
func (v *visit) word(key string) string { return strings.TrimSpace(v.Form.Get(key)) }

// lines returns a field's lines, but for the blank ones.
func (v *visit) lines(key string) []string {
	lines := []string{}
	for line := range strings.Lines(v.Form.Get(key)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// fill gives a form its first values, unless someone has typed in it. pairs are keys and texts by turns.
func (v *visit) fill(pairs ...string) {
	for i := 0; i < len(pairs) && !v.typed; i += 2 {
		v.Form.Del(pairs[i])
		if pairs[i+1] != "" {
			v.Form.Set(pairs[i], pairs[i+1])
		}
	}
}

// ticked is a checkbox's text in a form.
func ticked(on bool) string {
	if on {
		return "on"
	}
	return ""
}

// fail has the page show an error.
func (v *visit) fail(err error) {
	v.Problem = wire.AsError(err)
	v.status = cmp.Or(map[wire.Code]int{
		wire.Invalid: http.StatusUnprocessableEntity, wire.NotFound: http.StatusNotFound, wire.Denied: http.StatusForbidden,
		wire.Conflict: http.StatusConflict, wire.TooLarge: http.StatusRequestEntityTooLarge, wire.Unavailable: http.StatusServiceUnavailable,
	}[v.Problem.Code], http.StatusInternalServerError)
}

func (v *visit) render(name, title string, page any) error {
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
	for _, key := range []string{draftKey, noticeKey} {
		query.Del(key)
	}
	return withQuery("."+v.r.URL.Path, query, pairs...)
}

// Self is the page's address as the browser has it, so that a fragment after it loads nothing.
func (v *visit) Self() string { return "." + v.r.URL.RequestURI() }
