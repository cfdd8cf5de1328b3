package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/resolve"
	"pillard/daemon/secrets"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

const maxParams = 1000

// A param is one value of a run, before it has a target.
type param struct {
	name      string
	value     value.Value
	ephemeral bool
}

// Parameters are in every environment, because a minion chooses its own.
func paramAddress(target model.Target, name string) model.Address {
	return model.Address{Target: target, Env: model.AnyEnv, Name: name}
}

// covers reports whether p has a say at name, which a record of that longer name would take from it.
func (p param) covers(name string) bool {
	if !model.Within(name, p.name) {
		return false
	}
	_, found := resolve.Lookup(p.value, model.Path(name)[len(model.Path(p.name)):])
	return found || resolve.Replaces(p.name, p.value, name)
}

// readParams parses a run's parameters, and leaves out those that a stronger one replaces.
func (s *Service) readParams(t *model.Template, given []ops.Param) (params []param, err error) {
	for _, g := range given {
		read, err := s.readParam(g)
		if err != nil {
			return nil, err
		}
		for _, p := range read {
			taken := takes(t, p.name, p.value)
			if !taken && g.Ambient {
				continue
			}
			if err := model.CheckKey(p.name); err != nil {
				return nil, err
			}
			if !taken {
				return nil, errs.Invalidf("template %s takes no parameter %s", t.Name, p.name).WithHint("it takes %s", strings.Join(t.Params, ", "))
			}
			params = append(slices.DeleteFunc(params, func(weaker param) bool { return p.covers(weaker.name) }), p)
			if len(params) > maxParams {
				return nil, errs.Errorf(errs.TooLarge, "a task takes at most %d parameters", maxParams)
			}
		}
	}
	return params, nil
}

func (s *Service) readParam(g ops.Param) (read []param, err error) {
	if g.Ephemeral && !g.Secret {
		return nil, errs.Invalidf("only a secret parameter can be ephemeral")
	}
	if g.File == "" {
		v, err := s.limits.Parse(g.Text, strings.ToLower(g.Format))
		if err != nil {
			return nil, fmt.Errorf("parameter %.120s: %w", g.Name, err)
		}
		read = []param{{g.Name, v, g.Ephemeral}}
	} else {
		var values *value.Dict
		format, err := formats.Named(g.Format)
		if err = cmp.Or(err, s.limits.CheckSize(len(g.Text))); err == nil {
			values, err = formats.File(g.Text, format)
		}
		if err != nil {
			return nil, errs.Invalidf("%.200s: %v", g.File, err)
		}
		for key, v := range values.All() {
			read = append(read, param{resolve.KeyText(key), v, g.Ephemeral})
		}
	}
	for i := 0; g.Secret && i < len(read) && err == nil; i++ {
		read[i].value, err = secrets.Conceal(model.Address{Name: read[i].name}, read[i].value)
	}
	return read, err
}

// takes reports whether v, at name, sets nothing but the keys that t allows.
func takes(t *model.Template, name string, v value.Value) bool {
	if len(t.Params) == 0 || slices.ContainsFunc(t.Params, func(allowed string) bool { return model.Within(name, allowed) }) {
		return true
	}
	d, _ := v.(*value.Dict)
	return d.Len() > 0 && !slices.ContainsFunc(d.Entries(), func(e value.Entry) bool {
		key := resolve.KeyText(e.Key)
		return strings.Contains(key, model.Separator) || !takes(t, name+model.Separator+key, e.Value)
	})
}

// putParam stores p for one target.
func (s *Service) putParam(c *gate.Call, p param, target model.Target, reach model.Reach, version int) error {
	r := &model.Record{Address: paramAddress(target, p.name), Stamp: c.Stamp(), Value: model.Held{V: p.value}, Version: version}
	err := cmp.Or(s.limits.Admit(c, r), c.Index.AdmitFor(r, reach))
	if err == nil && p.ephemeral {
		err = s.secrets.MakeEphemeral(c, r, &model.Record{}, 0)
	}
	if err == nil {
		store.Records().Put(c.Tx, r, r.Key()...)
	}
	return err
}

// saveDefault makes p a default of a template for one project, in place of those that it covers.
func (s *Service) saveDefault(c *gate.Call, p param, target model.Target, reach model.Reach) error {
	_, secret := p.value.(value.Secret)
	version := 1
	for row := range store.Records().Scan(c.View, target.Kind, target.ID) {
		name := row.Last()
		if !p.covers(name) {
			continue
		}
		if template, _ := target.Saved(); row.Secret() && !secret {
			return errs.Errorf(errs.Conflict, "the saved default %s is a secret, and a plain value can't replace it", name).
				WithTerminalHint("give it with --secret-var, or first remove it with pillarctl template forget %s %s", template, errs.ShellWord(name))
		}
		if old, err := row.Open(); err == nil && name == p.name {
			version = old.Version + 1
		}
		if store.Records().Delete(c.Tx, row.Key()...); secret {
			// The plain value may be this very secret.
			c.Tx.Erase()
		}
	}
	return s.putParam(c, p, target, reach, version)
}

// appliedDefaults returns the saved defaults that a run's minions get, and that no parameter replaces.
func appliedDefaults(c *gate.Call, r run) (defaults []*model.Record) {
	for _, project := range slices.Sorted(maps.Keys(r.minions)) {
		target := model.SavedFor(r.template.Name, project)
		for row := range store.Records().Scan(c.View, target.Kind, target.ID) {
			d, err := row.Open()
			if err == nil && !slices.ContainsFunc(r.params, func(p param) bool { return p.covers(d.Name) }) {
				defaults = append(defaults, d)
			}
		}
	}
	return defaults
}

// overridden says, by name, which parameters and defaults lose to a higher layer, and on which minions.
func overridden(c *gate.Call, r run, defaults []*model.Record) map[string][]string {
	params := slices.Clone(r.params)
	for _, d := range defaults {
		params = append(params, param{name: d.Name, value: d.Value.V})
	}
	losers, known := map[loss][]string{}, map[[32]byte][]loss{}
	for _, minion := range slices.Concat(slices.Collect(maps.Values(r.minions))...) {
		state, _ := store.MinionStates().Get(c.View, minion)
		stack := c.Index.Stack(resolve.Scope{Minion: minion, Env: cmp.Or(state, &model.MinionState{}).Env})
		if _, seen := known[stack.ID]; !seen {
			known[stack.ID] = lossesIn(c, stack, params)
		}
		for _, l := range known[stack.ID] {
			losers[l] = append(losers[l], minion)
		}
	}
	found := map[string][]string{}
	for l, ids := range losers {
		how := fmt.Sprintf("loses to a value of layer %d (%[1]s) on %s", l.rank, errs.FirstAndMore(model.SortedSet(ids)))
		found[l.name] = model.SortedSet(append(found[l.name], how))
	}
	return found
}

// A loss is a parameter that a layer overrides.
type loss struct {
	name string
	rank resolve.Rank
}

func lossesIn(c *gate.Call, stack *resolve.Stack, params []param) (losses []loss) {
	for r := range stack.Records {
		rank := c.Index.Rank(r.Target)
		for i := 0; rank > resolve.RankTask && i < len(params); i++ {
			// A secret's keys are secret too, so it counts as a whole.
			p, over := params[i], param{name: r.Name, value: r.Value.V}
			hit := p.covers(r.Name) || r.Secret() && model.Within(p.name, r.Name) || !r.Secret() && over.covers(p.name)
			if l := (loss{p.name, rank}); hit && !slices.Contains(losses, l) {
				losses = append(losses, l)
			}
		}
	}
	return losses
}

// notes says which of the run's own parameters are overridden.
func (r run) notes(task *model.Task) (notes []string) {
	for _, p := range r.params {
		for _, how := range task.Overridden[p.name] {
			notes = append(notes, "the parameter "+p.name+" "+how)
		}
	}
	return errs.FirstFew(model.SortedSet(notes))
}
