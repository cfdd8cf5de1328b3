package apply

import (
	"cmp"
	"maps"
	"slices"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// export writes all that the caller may read in the form that apply takes.
func export(c *gate.Call, _ ops.None) (ops.Exported, error) {
	projects, err1 := store.Projects().All(c.View)
	sets, err2 := store.Sets().All(c.View)
	declarations, err3 := store.Declarations().All(c.View)
	templates, err4 := store.Templates().All(c.View)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return ops.Exported{}, err
	}
	top := &value.Dict{}
	for _, p := range projects {
		if c.May(model.Read, p.Name) {
			d := fill(within(top, "projects", p.Name), "description", p.Description, "match", list(p.Match))
			for _, team := range slices.Sorted(maps.Keys(p.Teams)) {
				within(d, "teams").Set(team, list(p.Teams[team]))
			}
		}
	}
	for _, s := range sets {
		if c.May(model.Read, s.Project) {
			to := fill(&value.Dict{}, "all", s.Attached.All, "projects", list(s.Attached.Projects), "minions", list(s.Attached.Minions))
			fill(within(top, "sets", s.Name), "description", s.Description, "project", s.Project, "priority", s.Priority, "attach", to)
		}
	}
	var exported ops.Exported
	if err := cmp.Or(exportRecords(c, top, &exported), exportDeclarations(c, top, declarations)); err != nil {
		return exported, err
	}
	for _, t := range templates {
		if c.Admin {
			fill(within(top, "templates", t.Name), "description", t.Description, "state", t.State, "saltenv", t.Saltenv, "projects", list(t.Projects), "params", list(t.Params))
		}
	}
	text, err := formats.Write(top, formats.YAML)
	if err != nil {
		return exported, errs.Invalidf("%v", err)
	}
	exported.Text = string(text)
	return exported, nil
}

func exportDeclarations(c *gate.Call, top *value.Dict, all []*model.Declaration) error {
	for _, d := range all {
		if !c.May(model.Read, d.Project) {
			continue
		}
		owner := top
		if d.Project != "" {
			owner = within(top, "projects", d.Project)
		}
		entry := fill(within(owner, "declarations", d.Name), "description", d.Description, "required", d.Required)
		if d.Default != nil {
			entry.Set("default", d.Default.V)
		}
		if d.Schema != "" {
			schema, err := formats.Value([]byte(d.Schema), formats.JSON)
			if err != nil {
				return err
			}
			entry.Set("schema", schema)
		}
	}
	return nil
}

func exportRecords(c *gate.Call, top *value.Dict, exported *ops.Exported) error {
	paths := map[string]string{model.KindSet: "sets", model.KindRoot: "root", model.KindMinion: "minions"}
	for _, kind := range []string{model.KindSet, model.KindRoot, model.KindMinion} {
		for row := range store.Records().Scan(c.View, kind) {
			at := model.AddressOf(row.Key())
			if !c.May(model.Read, c.Owners(at.Target)...) {
				continue
			}
			r, err := row.Open()
			if err != nil {
				return err
			}
			place := within(top, paths[kind])
			if kind != model.KindRoot {
				place = within(place, at.Target.ID)
			}
			if at.Env != model.BaseEnv {
				place = within(place, "environments", at.Env)
			}
			if !r.Secret() {
				within(place, "values").Set(r.Name, r.Value.V)
			} else if exportSecret(within(place, "secrets", r.Name), r).Len() == 0 {
				exported.Withheld = append(exported.Withheld, at.String())
			}
			if r.Description != "" {
				within(place, "descriptions").Set(r.Name, r.Description)
			}
		}
	}
	return nil
}

// exportSecret says how a secret is made. It leaves d empty for one that was given by hand.
func exportSecret(d *value.Dict, r *model.Record) *value.Dict {
	if r.Ref != "" || !r.Generated() {
		return fill(d, "ref", r.Ref)
	}
	how := r.Recipe
	fill(within(d, "generate"), "length", how.Length, "specials", how.Specials,
		"min_lower", how.MinLower, "min_upper", how.MinUpper, "min_digits", how.MinDigits, "min_special", how.MinSpecial)
	if fill(d, "per_minion", r.Seed != nil, "ephemeral", r.Ephemeral != nil); r.Ephemeral != nil && r.Ephemeral.TTL > 0 {
		d.Set("ttl", r.Ephemeral.TTL.String())
	}
	return d
}

// within returns the dict at a path in d, which it makes if need be.
func within(d *value.Dict, path ...string) *value.Dict {
	for _, key := range path {
		inner, found := d.Get(key)
		if !found {
			inner = &value.Dict{}
			d.Set(key, inner)
		}
		d = inner.(*value.Dict)
	}
	return d
}

// fill sets alternating keys and values in d, leaving out those that are false or empty.
func fill(d *value.Dict, pairs ...value.Value) *value.Dict {
	for pair := range slices.Chunk(pairs, 2) {
		if value.Truth(pair[1]) {
			d.Set(pair[0], pair[1])
		}
	}
	return d
}

func list[S ~string](texts []S) *value.List {
	items := value.NewList()
	for _, text := range texts {
		items.Items = append(items.Items, string(text))
	}
	return items
}
