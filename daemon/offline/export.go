package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"pillard/daemon/model"
	"pillard/daemon/store"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// An Exporter writes a fleet file.
type Exporter struct {
	// Mask returns a msgpack value with the known secrets masked, or nil if it holds none.
	Mask func(packed []byte) ([]byte, error)
	// Minions and Records count what was written, and Masked names what held a secret.
	Minions, Records int
	Masked           []string

	out *json.Encoder
	err error
}

// Export leaves out every secret, what other external pillars gave, and what no pillar depends on.
func (e *Exporter) Export(w io.Writer, view *store.View, master model.Master, envs []sls.Env) error {
	e.out = json.NewEncoder(w)
	e.out.SetEscapeHTML(false)
	h := &header{Format: fleetFormat, Roots: []root{}, FilesLast: master.FilesLast}
	for _, env := range envs {
		h.Roots = append(h.Roots, root(env))
	}
	options, err := sls.ForEnv(master.Options, "")
	if err != nil {
		return err
	}
	e.write(line{Header: h}, "the master's options", options)
	external := false
	each(e, view, store.Minions(), func(m *model.Minion) {
		e.Minions, external = e.Minions+1, external || len(m.Skeleton) > 0
		e.write(line{Minion: m.ID, Env: m.Env, External: len(m.Skeleton) > 0}, "the grains of "+m.ID, m.Grains)
	})
	each(e, view, store.Projects(), func(p *model.Project) {
		e.write(line{Project: &model.Project{Name: p.Name, Match: p.Match}}, "", nil)
	})
	each(e, view, store.Sets(), func(s *model.Set) {
		e.write(line{Set: &model.Set{Name: s.Name, Project: s.Project, Priority: s.Priority, Attached: s.Attached}}, "", nil)
	})
	each(e, view, store.Declarations(), func(d *model.Declaration) {
		// A required key may come from another external pillar.
		l := line{Declaration: &model.Declaration{Stamp: d.Stamp, Name: d.Name, Project: d.Project, Schema: d.Schema, Required: d.Required && !external}}
		if d.Default == nil {
			e.write(l, "", nil)
			return
		}
		l.Declaration.Default = &model.Held{}
		e.writeValue(l, "the default of "+d.Name, d.Default.V)
	})
	each(e, view, store.Records(), func(r *model.Record) {
		if r.Target.Kind != model.KindTemplate && r.Target.Kind != model.KindTask {
			e.Records++
			e.writeValue(line{Record: &record{r.Address, r.Stamp, r.Version}, Secret: r.Ref != "" || r.Seed != nil}, r.String(), r.Value.V)
		}
	})
	e.write(line{End: true}, "", nil)
	return e.err
}

func each[T any](e *Exporter, view *store.View, table store.Table[T], use func(*T)) {
	for row := range table.Scan(view) {
		if e.err != nil {
			return
		}
		var item *T
		if item, e.err = row.Open(); e.err == nil {
			use(item)
		}
	}
}

func (e *Exporter) writeValue(l line, what string, v value.Value) {
	if _, secret := v.(value.Secret); secret || l.Secret {
		l.Secret = true
		e.write(l, what, nil)
		return
	}
	packed, err := wire.Masked(v)
	e.err = errors.Join(e.err, err)
	e.write(l, what, packed)
}

func (e *Exporter) write(l line, what string, packed []byte) {
	if e.err == nil && len(packed) > 0 {
		l.Value, l.Packed, e.err = e.encode(what, packed)
	}
	if e.err == nil {
		e.err = e.out.Encode(l)
	}
}

// encode masks a value, and gives it as JSON if that reads back as the same, and else as msgpack.
func (e *Exporter) encode(what string, packed []byte) (asJSON, asMsgpack []byte, err error) {
	masked, err := e.Mask(packed)
	if err != nil {
		return nil, nil, err
	}
	if masked != nil {
		packed, e.Masked = masked, append(e.Masked, what)
	}
	v, err := wire.Decode(packed, value.MaxDepth)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", what, err)
	}
	text := []byte(pyjson.Line(v))
	back, err := pyjson.Load(string(text), newBudget())
	if err != nil || !value.Identical(v, back) || !json.Valid(text) {
		return nil, packed, nil //nolint:nilerr // msgpack carries what JSON can't.
	}
	return text, nil, nil
}
