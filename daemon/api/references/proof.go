package references

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/daemon/resolve"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A proof is what comparing the known minions before and after an adoption showed.
type proof struct {
	minions int
	// read says that some minion gets the file.
	read bool
	// others says that Salt has other external pillars, which the comparison leaves out.
	others bool
	// changed is the first difference, and unproved the first reason why there may be one.
	changed, unproved string
}

func (p proof) refusal(req ops.AdoptRequest) error {
	switch {
	case p.changed != "":
		return errs.Errorf(errs.Conflict, "nothing was moved, because %s", p.changed).
			WithHint("a template may examine the value, or the set may be attached to minions that don't get the file")
	case p.unproved != "" && !req.Force:
		return errs.Errorf(errs.Unavailable, "nothing was moved, because it can't be proved that no pillar changes: %s", p.unproved).
			WithTerminalHint("add --force to move it all the same, and compare a minion's pillar before and after")
	}
	return nil
}

func (p proof) String() string {
	switch {
	case p.unproved != "":
		return "it is not proved that no pillar changes: " + p.unproved
	case !p.read:
		return fmt.Sprintf("no known minion gets this file as it is here (%d compared)", p.minions)
	case p.others:
		return fmt.Sprintf("each known minion gets the same pillar as before (%d compared), unless another external pillar examines the value", p.minions)
	}
	return fmt.Sprintf("each known minion gets the same pillar as before (%d compared)", p.minions)
}

// prove compares each known minion's pillar as it is, and with an edit to the file of that name and the writes of c.Tx.
func (s *Service) prove(c *gate.Call, files pillar.Snapshot, name string, e *sls.Edit) (p proof, err error) {
	if files.Empty() {
		p.unproved = "Salt renders the files itself"
	}
	master, err := pillar.StoredMaster(c.View)
	if err != nil {
		return p, err
	}
	aside, after, keys := s.Renderer.Aside(), c.After(), s.Secrets.Keys(c)
	compared, imported := map[[2]pillar.Key]bool{}, s.isImported(name)
	for row := range store.Minions().Scan(c.View) {
		m, err := row.Open()
		if err != nil {
			return p, err
		}
		req, err := pillar.RequestOf(m, master)
		if err != nil {
			return p, err
		}
		req.Keys = keys
		was, err := s.Renderer.Render(c.Ctx, files, c.Index, req)
		if err != nil {
			return p, err
		}
		req.Edit = e
		will, err := aside.Render(c.Ctx, files, after, req)
		if err != nil {
			return p, err
		}
		p.minions, p.others = p.minions+1, p.others || len(m.Skeleton) > 0
		if h := hidesEdit(will.Base, name, imported); h != nil && p.unproved == "" {
			p.unproved = fmt.Sprintf("only Salt can compile the pillar of %s (%s)", m.ID, sls.Problem{File: h.File, Line: h.Line, Cause: h.Reason})
		}
		wasKey, wasCacheable := was.Key()
		willKey, willCacheable := will.Key()
		if pair := [2]pillar.Key{wasKey, willKey}; !compared[pair] {
			compared[pair] = wasCacheable && willCacheable
			if what := difference(was.Merge(), will.Merge()); what != "" {
				p.changed = "minion " + m.ID + " would get " + what
				return p, nil
			}
		}
	}
	p.read = e.Met.Load()
	return p, nil
}

// isImported reports whether a file's name occurs in any file, as it would in an import.
func (s *Service) isImported(name string) (found bool) {
	s.eachFile(func(_, text string) { found = found || strings.Contains(text, name) })
	return found
}

// hidesEdit returns a hand-back behind which the edit may have an effect, or nil. Any other
// file that is left to Salt comes out the same with and without the edit.
func hidesEdit(base *sls.Result, name string, imported bool) *sls.HandBack {
	i := slices.IndexFunc(base.HandBacks, func(h sls.HandBack) bool {
		return imported || h.File == "" || path.Base(h.File) == name || path.Base(h.File) == "top.sls"
	})
	if i < 0 {
		return nil
	}
	return &base.HandBacks[i]
}

// difference says how one outcome differs from another, and quotes no value. Which values are secrets does not count.
func difference(was, will resolve.Outcome) string {
	for _, problem := range will.Errors {
		if !slices.Contains(was.Errors, problem) {
			return "the error: " + problem
		}
	}
	before, _, _ := wire.Revealed(was.Pillar) // What can't be encoded reaches no minion.
	after, _, _ := wire.Revealed(will.Pillar)
	if bytes.Equal(before, after) {
		return ""
	}
	var path []string
	for a, b := was.Pillar, will.Pillar; a != nil && b != nil; {
		key, inA, inB := firstDifference(a, b)
		path = append(path, resolve.KeyText(key))
		a, _ = inA.(*value.Dict)
		b, _ = inB.(*value.Dict)
	}
	return "another value at " + strings.Join(path, model.Separator)
}

// firstDifference takes two dicts that differ.
func firstDifference(a, b *value.Dict) (key, inA, inB value.Value) {
	if a.Len() < b.Len() {
		a, b = b, a
	}
	for i, e := range a.Entries() {
		other, _ := b.Get(e.Key)
		mine, _, _ := wire.Revealed(e.Value)
		theirs, _, _ := wire.Revealed(other)
		switch {
		case b.Find(e.Key) != i:
			return e.Key, nil, nil
		case !bytes.Equal(mine, theirs):
			return e.Key, e.Value, other
		}
	}
	return nil, nil, nil
}
