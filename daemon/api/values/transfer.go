package values

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

// categoryOf makes a .env file's values environment variables, unless the caller says otherwise.
func categoryOf(p ops.Place, format string) ops.Place {
	if named, _ := formats.Named(format); named == formats.Env {
		p.Category = cmp.Or(p.Category, ops.CategoryEnv)
	}
	return p
}

func (s *Service) importFile(c *gate.Call, req ops.ImportRequest) (ops.Change, error) {
	place, err := place(c, categoryOf(req.Place, req.Format))
	if err == nil && req.Secret {
		err = secretNeedsTarget(req.Place)
	}
	if err != nil {
		return ops.Change{}, err
	}
	if limit := s.config.Limits.ImportBytes; len(req.Text) > int(limit) {
		return ops.Change{}, errs.Errorf(errs.TooLarge, "nothing was imported: the file is larger than the limit import_bytes (%s)", limit)
	}
	values, err := s.readImport(c, req)
	if err != nil {
		return ops.Change{}, fmt.Errorf("nothing was imported: %w", err)
	}
	in := importer{Call: c, service: s, place: place, secret: req.Secret, seen: map[string]bool{}}
	if err := in.file(values); err != nil {
		return ops.Change{}, fmt.Errorf("nothing was imported: %w", err)
	}
	change := ops.Change{Summary: fmt.Sprintf("imported %s into %s: %d written, %d unchanged",
		english.Plural(len(in.seen), "value", ""), place.Target, len(in.written), len(in.seen)-len(in.written))}
	if len(in.written) > 0 {
		s.noteReach(c, &change, in.written...)
	}
	return change, nil
}

type importer struct {
	*gate.Call
	service *Service
	place   model.Address
	secret  bool
	seen    map[string]bool
	written []*model.Record
}

// file stores one record for each key, which is a name and so may be a path.
func (in *importer) file(values *value.Dict) error {
	for _, e := range values.Entries() {
		name, ok := e.Key.(string)
		if !ok {
			return errs.Invalidf("line %d: the key is read as a %s, and a name is text: put it in quotes", e.Line, value.TypeName(e.Key))
		}
		if err := in.value(in.place.Name+name, e.Value); err != nil {
			return err
		}
	}
	return nil
}

// value stores v under a name. Records that exist under that name would win
// over one for the whole of it, so then it goes down to their level.
func (in *importer) value(name string, v value.Value) error {
	at := in.place
	at.Name = name
	d, ok := v.(*value.Dict)
	whole, hasWhole := store.Records().Find(in.View, at.Key()...)
	// Each leaf is a secret of its own, so that one password can be rotated. That is not so
	// where the whole is stored already: a plain one must be erased, and a secret can't be edited.
	split := in.secret && d.Len() > 0 && !hasWhole
	if !ok || !split && name != model.EnvKey && !in.hasRecordsUnder(at) {
		return in.record(at, v)
	}
	hasWhole = hasWhole && !whole.Secret()
	rest := &value.Dict{}
	for key, item := range d.All() {
		inner := at
		inner.Name += model.Separator + resolve.KeyText(key)
		_, taken := store.Records().Find(in.View, inner.Key()...)
		taken = taken || in.hasRecordsUnder(inner)
		// A key such as 80 or "a:b" would be another key as part of a name, so it stays in the dict.
		text, isText := key.(string)
		isPath := strings.Contains(text, model.Separator)
		fits := name == model.EnvKey || isText && !isPath && model.CheckKey(inner.Name) == nil
		// No secret is empty.
		fits = fits && (!in.secret || name == model.EnvKey || item != nil && item != "")
		if !fits || hasWhole && !taken {
			rest.Set(key, item)
		}
		if fits && !hasWhole || taken && !isPath {
			if err := in.value(inner.Name, item); err != nil {
				return err
			}
		}
	}
	if rest.Len() == 0 && !hasWhole {
		return nil
	}
	return in.record(at, rest)
}

func (in *importer) hasRecordsUnder(at model.Address) bool {
	at.Name += model.Separator
	for row := range store.Records().From(in.View, at.Key(), at.Key()[:3]...) {
		return strings.HasPrefix(row.Last(), at.Name)
	}
	return false
}

func (in *importer) record(at model.Address, v value.Value) error {
	if in.seen[at.Name] {
		return errs.Invalidf("the file has %s twice", at.Name)
	}
	if limit := in.service.config.Limits.ImportValues; len(in.seen) == limit {
		return errs.Errorf(errs.TooLarge, "the file has more values than the limit import_values (%d)", limit)
	}
	in.seen[at.Name] = true
	old, err := store.Records().Get(in.View, at.Key()...)
	if err := cmp.Or(model.CheckKey(at.Name), err); err != nil {
		return err
	}
	if old != nil && old.Secret() {
		return notEditable(at)
	}
	if _, isVariable := at.Variable(); isVariable {
		switch v.(type) {
		case bool, int:
			v = pyjson.Line(v)
		}
	}
	r := &model.Record{Address: at, Value: model.Held{V: v}, Description: cmp.Or(old, &model.Record{}).Description}
	if old != nil && value.Identical(old.Value.V, v) && !in.secret {
		r.Format, r.Text = old.Format, old.Text
	}
	if in.secret {
		if err := hold(r, v); err != nil {
			return err
		}
	}
	changed, err := in.service.put(in.Call, r, old)
	if changed {
		in.written = append(in.written, r)
	}
	return err
}

func export(c *gate.Call, req ops.ExportRequest) (ops.Exported, error) {
	var exported ops.Exported
	req.Place = categoryOf(req.Place, req.Format)
	place, err := place(c, req.Place)
	if err != nil {
		return exported, err
	}
	records, err := store.Records().All(c.View, place.Key()[:3]...)
	if err != nil {
		return exported, err
	}
	var plain []*model.Record
	for _, r := range records {
		shown := ops.AddressOf(r.Address)
		switch {
		case req.Category != "" && !strings.EqualFold(req.Category, shown.Category):
		case r.Secret():
			exported.Withheld = append(exported.Withheld, shown.Name)
		default:
			relative := *r
			relative.Name = strings.TrimPrefix(r.Name, place.Name)
			plain = append(plain, &relative)
		}
	}
	var text []byte
	format, err := formats.Named(cmp.Or(req.Format, "yaml"))
	if err == nil {
		text, err = formats.Write(resolve.Nest(plain), format)
	}
	if err != nil {
		return exported, errs.Invalidf("%v", err)
	}
	exported.Text = string(text)
	return exported, nil
}
