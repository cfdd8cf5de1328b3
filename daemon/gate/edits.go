package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/value"
)

const maxEdits = 1000

// A writtenRow is one row that a write puts or deletes.
type writtenRow struct {
	key []string
	// serial is that of the row before the write, or 0.
	serial uint64
	edit   func() ops.Edit
}

// A field is one part of a stored thing, as a review shows it.
type field struct {
	name  string
	value value.Value
}

type fields []field

// with adds a field, unless its text is empty.
func (f fields) with(name, text string) fields {
	if text == "" {
		return f
	}
	return append(f, field{name, text})
}

func (f fields) find(name string) *ops.Value {
	if i := slices.IndexFunc(f, func(one field) bool { return one.name == name }); i >= 0 {
		return &ops.Value{V: f[i].value}
	}
	return nil
}

func yes(on bool) string {
	if on {
		return "yes"
	}
	return ""
}

// written lists what the write in c.Tx does to the things that people edit.
func (c *Call) written() []writtenRow {
	named := func(kind string) func([]string) ops.Edit {
		return func(key []string) ops.Edit { return ops.Edit{What: kind + " " + key[0]} }
	}
	return slices.Concat(
		writtenIn(c, store.Projects(), named("project"), c.projectFields),
		writtenIn(c, store.Sets(), c.aboutSet, setFields),
		writtenIn(c, store.Templates(), named("template"), templateFields),
		writtenIn(c, store.Tokens(), c.aboutToken, tokenFields),
		writtenIn(c, store.Declarations(), aboutDeclaration, declarationFields),
		writtenIn(c, store.Records(), c.aboutRecord, recordFields),
	)
}

func writtenIn[T any](c *Call, table store.Table[T], about func(key []string) ops.Edit, show func(*T) fields) (rows []writtenRow) {
	// A damaged row has no fields to show.
	fieldsIn := func(view *store.View, key []string) fields {
		if item, _ := table.Get(view, key...); item != nil {
			return show(item)
		}
		return nil
	}
	for _, key := range slices.SortedFunc(table.Written(c.Tx), slices.Compare) {
		old, existed := table.Find(c.View, key...)
		row := writtenRow{key: key, edit: func() ops.Edit {
			edit := about(key)
			edit.Action, edit.Fields = "change", differences(fieldsIn(c.View, key), fieldsIn(c.Tx.View, key))
			if _, exists := table.Find(c.Tx.View, key...); !exists {
				edit.Action = "delete"
			} else if !existed {
				edit.Action = "create"
			}
			return edit
		}}
		if existed {
			row.serial = old.Serial()
		}
		rows = append(rows, row)
	}
	return rows
}

// differences never compares secrets, which would let a caller test a guess.
func differences(before, after fields) []ops.Difference {
	found := []ops.Difference{}
	for _, f := range after {
		was := before.find(f.name)
		if _, secret := f.value.(value.Secret); secret && was != nil {
			// A plain value that is made a secret may be that very secret.
			was.V = value.Conceal(nil)
		} else if was != nil && value.Identical(was.V, f.value) {
			continue
		}
		found = append(found, ops.Difference{Key: f.name, Before: was, After: &ops.Value{V: f.value}})
	}
	for _, f := range before {
		if after.find(f.name) == nil {
			found = append(found, ops.Difference{Key: f.name, Before: &ops.Value{V: f.value}})
		}
	}
	return found
}

func (c *Call) aboutRecord(key []string) ops.Edit {
	at := model.AddressOf(key)
	edit := ops.Edit{What: at.String()}
	if set := c.Index.Set(at.Target.ID); set != nil && at.Target.Kind == model.KindSet {
		edit.Reaches = set.Attached.String()
	}
	return edit
}

func recordFields(r *model.Record) fields {
	f := fields{{"value", r.Value.V}}.with("description", r.Description).with("secret", yes(r.Secret()))
	if r.Secret() {
		f = f.with("read as", r.Format).with("generated", yes(r.Generated())).with("reference", r.Ref).
			with("ephemeral", yes(r.Ephemeral != nil)).with("per minion", yes(r.PerMinion()))
	}
	return f
}

func (c *Call) aboutSet(key []string) ops.Edit {
	edit := ops.Edit{What: "set " + key[0]}
	for row := range store.Records().Scan(c.View, model.KindSet, key[0]) {
		name := row.Last()
		if row.Secret() {
			name += " (secret)"
		}
		edit.Holds = append(edit.Holds, name)
	}
	edit.Holds = model.SortedSet(edit.Holds)
	return edit
}

func setFields(s *model.Set) fields {
	return fields{{"attached to", strings.ReplaceAll(s.Attached.String(), ", ", "\n")}}.
		with("owner", s.Project).with("priority", yes(s.Priority)).with("description", s.Description)
}

func (c *Call) projectFields(p *model.Project) fields {
	members := slices.Collect(store.LastParts(store.Minions().Scan(c.View), p.Matches))
	f := fields{{"globs", strings.Join(p.Match, "\n")}, {"known minions", cmp.Or(strings.Join(members, "\n"), "none")}}.with("description", p.Description)
	for _, team := range slices.Sorted(maps.Keys(p.Teams)) {
		f = f.with("rights of "+team, strings.Trim(fmt.Sprint(p.Teams[team]), "[]"))
	}
	return f
}

func templateFields(t *model.Template) fields {
	return fields{{"state", t.State}}.with("saltenv", t.Saltenv).with("projects", strings.Join(t.Projects, "\n")).
		with("parameters", strings.Join(t.Params, "\n")).with("description", t.Description)
}

// aboutToken does not show the key, which is the hash of the token's text.
func (c *Call) aboutToken(key []string) ops.Edit {
	token, _ := store.Tokens().Get(c.View, key...)
	return ops.Edit{What: "token " + cmp.Or(token, &model.Token{}).Name}
}

func tokenFields(t *model.Token) fields { return fields{{"acts as", t.Role()}, {"made by", t.Author}} }

func aboutDeclaration(key []string) ops.Edit {
	d := model.Declaration{Project: key[0]}
	return ops.Edit{What: fmt.Sprintf("the declaration of %s for %s", key[1], d.Reach())}
}

func declarationFields(d *model.Declaration) (f fields) {
	if d.Default != nil {
		f = fields{{"default", d.Default.V}}
	}
	return f.with("required", yes(d.Required)).with("schema", d.Schema).with("description", d.Description)
}
