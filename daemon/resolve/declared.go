package resolve

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"pillard/daemon/model"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

type declaration struct {
	*model.Declaration
	serial uint64
	schema func() (*Schema, error)
}

// declared is the declarations that cover the minions of some projects, weakest first.
type declared struct {
	all    []*declaration
	digest [sha256.Size]byte
	// heads holds the first key of each name.
	heads map[string]bool
}

func (g *groups) declaredFor(projects []string) *declared {
	key := strings.Join(projects, " ")
	if known, ok := g.declared.Get(key); ok {
		return known
	}
	found := &declared{heads: map[string]bool{}}
	var serials []byte
	for _, d := range g.declarations {
		if d.Project == "" || slices.Contains(projects, d.Project) {
			found.all, found.heads[head(d.Name)] = append(found.all, d), true
			serials = binary.BigEndian.AppendUint64(serials, d.serial)
		}
	}
	slices.SortStableFunc(found.all, weakerDefault)
	found.digest = sha256.Sum256(serials)
	g.declared.Add(key, found)
	return found
}

// weakerDefault puts everyone's declarations first, and the project whose name sorts first last.
func weakerDefault(a, b *declaration) int {
	if a.Project == "" || b.Project == "" {
		return strings.Compare(a.Project, b.Project)
	}
	return strings.Compare(b.Project, a.Project)
}

// Declares reports whether any declaration covers the stack's minion.
func (s *Stack) Declares() bool { return len(s.declared.all) > 0 }

// check returns what a whole pillar lacks or has wrong. It quotes no value.
func (s *Stack) check(pillar *value.Dict) []string {
	var problems []string
	for _, d := range s.declared.all {
		v, found := Lookup(pillar, model.Path(d.Name))
		switch {
		case !found && d.Required:
			problems = append(problems, fmt.Sprintf("the required key %s has no value; give it one with: pillarctl set %s", d.Name, errs.ShellWord(d.Name)))
		case found:
			if err := d.validate(v, false); err != nil {
				problems = append(problems, err.Error())
			}
		}
	}
	return problems
}

func (d *declaration) validate(v value.Value, partial bool) error {
	if d.Schema == "" {
		return nil
	}
	schema, err := d.schema()
	if err != nil {
		return err
	}
	return schema.Validate(d.Name, v, partial)
}

// Admit refuses a record that breaks the schema of a key, for a minion that it reaches.
func (x *Index) Admit(r *model.Record) error {
	return x.AdmitFor(r, x.Reach(r.Target))
}

// AdmitFor is Admit for a record whose reach only the caller knows, such as a task's.
func (x *Index) AdmitFor(r *model.Record, reach model.Reach) error {
	for _, d := range x.declarations {
		if d.Schema == "" || !model.Overlap(d.Name, r.Name) || d.Project != "" && !x.Meet(d.Reach(), reach) {
			continue
		}
		if v, found := Lookup(Nest([]*model.Record{r}), model.Path(d.Name)); found {
			if err := d.validate(v, true); err != nil {
				return err
			}
		}
	}
	return nil
}
