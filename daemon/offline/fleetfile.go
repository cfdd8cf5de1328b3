package offline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/formats"
	"pillard/daemon/inspect"
	"pillard/daemon/model"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/budget"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A fleet file has one JSON object on each line, so that it can be read, searched and compared.
// The first is the header, with the master's options as its value. The last is the end.
const fleetFormat = 1

// A line has one of the fields before Value.
type line struct {
	Header      *header            `json:"pillard_fleet,omitempty"`
	Project     *model.Project     `json:"project,omitempty"`
	Set         *model.Set         `json:"set,omitempty"`
	Declaration *model.Declaration `json:"declaration,omitempty"`
	Record      *record            `json:"record,omitempty"`
	Minion      string             `json:"minion,omitempty"`
	End         bool               `json:"end,omitempty"`

	// Env is a minion's pillarenv.
	Env string `json:"env,omitempty"`
	// External says that the minion also gets keys from Salt, such as another external pillar's.
	External bool `json:"external,omitempty"`
	// Value is a minion's grains, a record's value or a declaration's default. Packed, which
	// is msgpack, takes its place if JSON would change it. A secret has neither.
	Value  json.RawMessage `json:"value,omitempty"`
	Packed []byte          `json:"msgpack,omitempty"`
	Secret bool            `json:"secret,omitempty"`
}

type header struct {
	Format    int    `json:"format"`
	Roots     []root `json:"roots"`
	FilesLast bool   `json:"ext_pillar_first,omitempty"`
}

type root struct {
	Name  string   `json:"env"`
	Paths []string `json:"paths"`
}

type record struct {
	model.Address
	model.Stamp
	Version int `json:"version"`
}

func newBudget() *budget.Budget { return budget.New(context.Background(), budget.Defaults()) }

// A Fleet is what a fleet file says.
type Fleet struct {
	Roots   []sls.Env
	Master  model.Master
	Minions []*model.Minion
	Index   *resolve.Index
}

// ReadFleet reads the text of a fleet file.
func ReadFleet(data []byte) (*Fleet, error) {
	lines, err := readLines(data)
	if err == nil {
		err = checkEnds(lines)
	}
	if err != nil {
		return nil, errs.Invalidf("the fleet file can't be read: %v", err).WithCommand("write a new one on the master with", "pillarctl minions export FILE")
	}
	f := &Fleet{}
	view, err := store.InMemory(func(tx *store.Tx) {
		for _, l := range lines {
			f.add(tx, l)
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(f.Minions, func(a, b *model.Minion) int { return strings.Compare(a.ID, b.ID) })
	f.Index = resolve.NewIndex(view, nil)
	return f, nil
}

// A readLine has its value decoded.
type readLine struct {
	line
	value value.Value
}

func readLines(data []byte) ([]readLine, error) {
	texts := strings.Split(string(formats.Text(data)), "\n")
	lines := make([]readLine, len(texts))
	err := inspect.Fleet{IDs: texts}.Each(func(i int) error {
		if err := lines[i].read(strings.TrimSpace(texts[i])); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
		return nil
	})
	return lines, err
}

// The value is the last field of a line, and by far the largest.
const valueField = `,"value":`

func (l *readLine) read(text string) (err error) {
	if text == "" {
		return nil
	}
	// A quote within a string is escaped, so this is the field. Cutting it off saves reading it twice.
	fields, rest, hasValue := strings.Cut(text, valueField)
	if hasValue {
		fields += "}"
	}
	if err := json.Unmarshal([]byte(fields), &l.line); err != nil {
		return errors.New("it is not one JSON object of a fleet file")
	}
	if !hasValue {
		rest = string(l.Value) + "}"
	}
	if hasValue || l.Value != nil {
		if l.Packed, err = packJSON(strings.TrimSuffix(rest, "}")); err != nil {
			return err
		}
	}
	switch {
	case l.Secret:
		l.value = value.Conceal(nil)
	case l.Packed != nil && l.Header == nil && l.Minion == "":
		l.value, err = wire.Decode(l.Packed, value.MaxDepth)
	}
	return err
}

func checkEnds(lines []readLine) error {
	switch i := slices.IndexFunc(lines, func(l readLine) bool { return l.Header != nil }); {
	case i < 0:
		return errors.New("it has no header")
	case lines[i].Header.Format != fleetFormat:
		return fmt.Errorf("it has the format %d, and this pillarctl reads %d", lines[i].Header.Format, fleetFormat)
	case !slices.ContainsFunc(lines, func(l readLine) bool { return l.End }):
		return errors.New("it is cut short")
	}
	return nil
}

func (f *Fleet) add(tx *store.Tx, l readLine) {
	switch {
	case l.Header != nil:
		f.Master = model.Master{Options: l.Packed, FilesLast: l.Header.FilesLast}
		for _, r := range l.Header.Roots {
			f.Roots = append(f.Roots, sls.Env(r))
		}
	case l.Minion != "":
		m := &model.Minion{ID: l.Minion, Env: l.Env, Grains: l.Packed}
		if l.External {
			// Not even its keys are known.
			m.Skeleton, _ = wire.Masked(&value.Dict{})
		}
		f.Minions = append(f.Minions, m)
	case l.Project != nil:
		store.Projects().Put(tx, l.Project, l.Project.Name)
	case l.Set != nil:
		store.Sets().Put(tx, l.Set, l.Set.Name)
	case l.Declaration != nil:
		if l.Declaration.Default != nil {
			l.Declaration.Default.V = l.value
		}
		store.Declarations().Put(tx, l.Declaration, l.Declaration.Project, l.Declaration.Name)
	case l.Record != nil:
		r := &model.Record{Address: l.Record.Address, Stamp: l.Record.Stamp, Version: l.Record.Version, Value: model.Held{V: l.value}}
		store.Records().Put(tx, r, r.Key()...)
	}
}
