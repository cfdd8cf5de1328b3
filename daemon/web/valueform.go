package web

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"pillard/daemon/formats"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// These fields mark a form that is shown again without its secret text, or without its file.
const (
	lostText = "lost_text"
	lostFile = "lost_file"
)

type valueForm struct {
	// Old is nil for a new value.
	Old *ops.Record
	// Overtaken says that Old was written after the form was first shown, and Theirs what that changed.
	Overtaken bool
	Theirs    []ops.Difference
	// Opaque says that Old's value can't pass through a textarea.
	Opaque bool
	Sets   []ops.SetView
}

func (v *visit) showNewValue() error {
	sets, err := ask(v, ops.VarsetFind, ops.FindRequest{Limit: 200})
	allowed, rightsErr := ask(v, ops.Rights, ops.RightsRequest{})
	if err := cmp.Or(err, rightsErr); err != nil {
		return err
	}
	if !v.Admin && len(allowed.Projects) == 0 && !v.typed {
		return errs.Errorf(errs.Denied, "adding a value needs the right to write in a project")
	}
	sets.Sets = slices.DeleteFunc(sets.Sets, func(s ops.SetView) bool { return !v.Admin && !slices.Contains(allowed.Projects, s.Project) })
	v.fill("env", cmp.Or(v.word("env"), model.BaseEnv), "value", "")
	return v.render("value", "Add a value", valueForm{Sets: sets.Sets})
}

// versions returns the history of the form's record, newest first. Unlike ops.Get, it does not look inside another record.
func (v *visit) versions() ([]ops.Record, error) {
	versions, err := ask(v, ops.History, v.address())
	if err == nil && versions[0].Deleted {
		versions[0].Version = 0
	}
	return versions, err
}

// changesSince says what has changed in a plain record since one of its versions.
func changesSince(version string, versions []ops.Record) (found []ops.Difference) {
	now, i := versions[0], slices.IndexFunc(versions, func(r ops.Record) bool { return strconv.Itoa(r.Version) == version })
	switch {
	case now.Deleted || now.Secret:
		return nil
	case i < 0:
		return []ops.Difference{{Key: "value", After: &now.Value}}
	case !value.Identical(versions[i].Value.V, now.Value.V):
		found = []ops.Difference{{Key: "value", Before: &versions[i].Value, After: &now.Value}}
	}
	if was := versions[i].Description; was != now.Description {
		found = append(found, ops.Difference{Key: "description", Before: &ops.Value{V: was}, After: &ops.Value{V: now.Description}})
	}
	return found
}

func (v *visit) showEditValue() error {
	versions, err := v.versions()
	if v.gone(err) {
		return v.showNewValue()
	}
	if err != nil {
		return err
	}
	old := &versions[0]
	if writable, err := v.writable(old.Address); !writable && !v.typed {
		return cmp.Or[error](err, errs.Errorf(errs.Denied, "you may not change %s on %s", old.Name, old.Target))
	}
	// The link may have said Rotate, and this form would store a password as a plain value.
	if old.Deleted && !v.typed {
		return errs.Errorf(errs.NotFound, "%s has been removed", old.Name)
	}
	page, title := valueForm{Old: old}, "Rotate "
	text, format := "", old.Format
	if !old.Secret {
		title = "Edit "
		text, format = source(old)
		if page.Opaque = !editable(text); page.Opaque {
			text = ""
		}
	}
	v.fill("value", strings.ReplaceAll(text, "\r\n", "\n"), "format", format, "description", old.Description, "ref", old.Ref)
	switch {
	case old.Ref != "":
		v.fill("source", "ref")
	case old.Recipe != nil:
		v.fill("length", strconv.Itoa(old.Recipe.Length))
		if old.Generated {
			v.fill("source", "generate")
		}
	}
	// Whoever has been shown the newer version may replace it.
	version := strconv.Itoa(old.Version)
	if page.Overtaken = v.typed && v.Form.Get("version") != version; page.Overtaken {
		v.dropOutOfDateError()
		page.Theirs = changesSince(v.Form.Get("version"), versions)
	}
	v.Form.Set("version", version)
	return v.render("value", title+old.Name, page)
}

// source returns a plain record's value as it was written. One that came from a file of values has no text of its own.
func source(r *ops.Record) (text, format string) {
	if r.Text != "" && editable(r.Text) {
		return r.Text, r.Format
	}
	switch v := r.Value.V.(type) {
	case string:
		return v, ""
	case value.Bytes:
		return string(v), ""
	}
	return yaml.Print(r.Value.V), "yaml"
}

// editable reports whether restoreBreaks can undo all that a textarea does to text.
func editable(text string) bool {
	lf := strings.ReplaceAll(text, "\r\n", "\n")
	return strings.ToValidUTF8(text, "") == text && !strings.ContainsAny(lf, "\r\x00") && restoreBreaks(lf, text) == text
}

// restoreBreaks gives typed text CRLF if the old text had it. A browser sends every line break alike.
func restoreBreaks(typed, old string) string {
	if strings.Contains(old, "\r\n") {
		return strings.ReplaceAll(typed, "\n", "\r\n")
	}
	return typed
}

// takeText takes a field that may be secret out of the form, so that no page can show it.
func (v *visit) takeText(key string) string {
	text := v.Form.Get(key)
	v.Form.Del(key)
	if text != "" {
		v.Form.Set(lostText, "on")
	}
	return text
}

// keepText undoes takeText, once the text is known to be no secret.
func (v *visit) keepText(key, text string) {
	v.Form.Set(key, text)
	v.Form.Del(lostText)
}

func (v *visit) addValue() error {
	typed := v.takeText("value")
	// Whoever types over a secret has typed a secret, with or without the box.
	if old, err := ask(v, ops.Get, v.address()); err == nil && old.Secret {
		v.Form.Set("secret", "on")
	}
	if !v.Form.Has("secret") {
		v.keepText("value", typed)
	}
	at := v.address()
	if versions, err := v.versions(); err == nil && !versions[0].Deleted {
		return errs.Errorf(errs.Conflict, "%s already exists on %s", at.Name, versions[0].Target).WithHint("use Edit or Rotate in the list of values")
	}
	v.Form.Set("version", "0")
	return v.proposeValue(ops.Set, "Add ", typed, "")
}

func (v *visit) editValue() error {
	typed := v.takeText("value")
	versions, err := v.versions()
	if err != nil {
		// Only the form of a plain value has this field.
		if v.Form.Has("plain") && !v.Form.Has("secret") {
			v.keepText("value", typed)
		}
		return err
	}
	switch {
	case versions[0].Secret:
		v.Form.Set("secret", "on")
		return v.proposeValue(ops.Rotate, "Rotate ", typed, "")
	case !v.Form.Has("secret"):
		v.keepText("value", typed)
	}
	was, _ := source(&versions[0])
	if editable(was) {
		typed = restoreBreaks(typed, was)
	} else if typed == "" {
		typed = was
	}
	return v.proposeValue(ops.Set, "Change ", typed, was)
}

// proposeValue takes the text that was typed, and the text that the form started with.
func (v *visit) proposeValue(op ops.Op[ops.SetRequest, ops.Change], verb, typed, was string) error {
	record, err := v.recordRequest()
	if err != nil {
		return err
	}
	req := ops.SetRequest{
		RecordRequest: record, Text: ops.Input(dropEnter(typed, was)), Format: v.Form.Get("format"),
		Secret: v.Form.Has("secret"), Description: new(v.Form.Get("description")),
	}
	if req.Secret {
		req.Text = formats.TrimSecret(req.Text)
	}
	if file, _, err := v.r.FormFile("file"); err == nil {
		v.Form.Set(lostFile, "on")
		if strings.TrimSpace(typed) != "" && typed != was {
			return errs.Errorf(errs.Invalid, "there is both a typed value and a file").WithHint("give only one of them")
		}
		if req.Text, err = io.ReadAll(file); err != nil {
			return err
		}
		req.Format = v.Form.Get("file_format")
	}
	// Without a format, a rotation would read the text as the old secret was read.
	req.Format = cmp.Or(req.Format, string(formats.String))
	if req.Secret {
		if err := v.readSecretOptions(&req); err != nil {
			return err
		}
	}
	return propose(v, proposal{Title: verb + req.Name, Button: "Save", next: v.Back(valuesLink(req.Whole().Target)), secret: req.Secret}, op, req)
}

// readSecretOptions reads only the fields that the chosen source shows.
func (v *visit) readSecretOptions(req *ops.SetRequest) (err error) {
	switch v.Form.Get("source") {
	case "ref":
		if req.Text, req.Format, req.Ref = nil, "", v.word("ref"); req.Ref == "" {
			return errs.Errorf(errs.Invalid, "the reference is empty")
		}
		return nil
	case "generate":
		req.PerMinion = v.Form.Has("per_minion")
		if req.Text, req.Format, req.Generate = nil, "", true; v.word("length") != "" {
			req.Recipe.Length, err = v.number("length")
		}
	}
	if req.Ephemeral = v.Form.Has("ephemeral"); req.Ephemeral && v.word("ttl") != "" && err == nil {
		if req.TTL, err = time.ParseDuration(v.word("ttl")); err != nil {
			return errs.Errorf(errs.Invalid, "the lifetime must be a time such as 30m or 12h")
		}
	}
	return err
}
