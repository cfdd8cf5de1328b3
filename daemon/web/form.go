package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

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
		return errs.Errorf(errs.TooLarge, "the form is far larger than the limit value_bytes (%s)", v.config.Limits.ValueBytes)
	}
	if err != nil {
		// The cause may quote a part of the form.
		return errs.Errorf(errs.Invalid, "the request can't be read")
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

// dropEnter removes the line break that the Enter key leaves after a single line, unless the text before it had one too.
func dropEnter(typed, before string) string {
	if len(formats.TrimSecret([]byte(before))) < len(before) {
		return typed
	}
	return string(formats.TrimSecret([]byte(typed)))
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

// number reads a field that holds a whole number.
func (v *visit) number(key string) (*int, error) {
	n, err := strconv.Atoi(v.word(key))
	if err != nil {
		return nil, errs.Errorf(errs.Invalid, "the %s must be a whole number", key)
	}
	return &n, nil
}

// expectStamp has a form carry the time at which its subject was last written.
// After a conflict it carries the new one, since the page then shows what has changed.
func (v *visit) expectStamp(stamp model.Stamp) (overtaken bool) {
	written := stamp.Time.UTC().Format(time.RFC3339Nano)
	overtaken = v.typed && !stamp.Time.IsZero() && v.Form.Get("written") != written
	if overtaken {
		v.dropOutOfDateError()
	}
	v.Form.Set("written", written)
	return overtaken
}

// gone reports whether a form was typed for something that has been deleted since. The form then makes it anew.
func (v *visit) gone(err error) bool {
	if !v.typed || err == nil || errs.From(err).Code != errs.NotFound {
		return false
	}
	v.Form.Set("gone", "on")
	v.dropOutOfDateError()
	return true
}

// dropOutOfDateError drops a conflict or not-found error, for a page that says itself that its form is out of date.
func (v *visit) dropOutOfDateError() {
	if v.Problem != nil && (v.Problem.Code == errs.Conflict || v.Problem.Code == errs.NotFound) {
		v.Problem = nil
	}
}

// adminsOnly refuses to show a form that would be refused.
func (v *visit) adminsOnly(what string) error {
	if v.Admin {
		return nil
	}
	return errs.Errorf(errs.Denied, "only admins may %s", what)
}

func (v *visit) expected() (ops.Expect, error) {
	written, err := time.Parse(time.RFC3339Nano, v.Form.Get("written"))
	if err != nil {
		return ops.Expect{}, errs.Errorf(errs.Invalid, "the form does not say which state it was made for")
	}
	return ops.Expect{IfWritten: &written}, nil
}
