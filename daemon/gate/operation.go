package gate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"pillard/daemon/ops"
)

// A Kind says what an operation may do.
type Kind string

// The kinds of operation.
const (
	// KindRead changes nothing that users have stored.
	KindRead Kind = "read"
	// KindWrite is one audited transaction, and has a dry run.
	KindWrite Kind = "write"
	// KindAction has other effects, such as running a task or rotating the key, and audits them itself.
	KindAction Kind = "action"
)

// An Operation describes one registered operation.
type Operation struct {
	Name            string
	Kind            Kind
	Request, Result reflect.Type
	Rule            Rule

	run func(c *Call, decode func(into any) error) (any, error)
	// step is a write's rule and change, without a transaction of its own.
	step func(c *Call, req any) (ops.Change, error)
}

// Operations lists every operation, by name.
func (g *Gate) Operations() []*Operation {
	return slices.SortedFunc(maps.Values(g.operations), func(a, b *Operation) int { return cmp.Compare(a.Name, b.Name) })
}

// An Option lets a read or an action work while etcd can't be reached.
type Option int

const (
	// NoView gives the call no view of the store. Its rule must need none.
	NoView Option = iota + 1
	// LastView falls back on the replica as it is.
	LastView
)

// Read registers an operation that only reads.
func Read[Req, Res any](g *Gate, op ops.Op[Req, Res], rule Rule, do func(*Call, Req) (Res, error), options ...Option) {
	register(g, op, KindRead, rule, checked(rule, do, options))
}

// Action registers an operation that is neither a read nor a single write.
func Action[Req, Res any](g *Gate, op ops.Op[Req, Res], rule Rule, do func(*Call, Req) (Res, error), options ...Option) {
	register(g, op, KindAction, rule, checked(rule, do, options))
}

// Write registers an operation that changes the store through c.Tx. The rule and do
// run in one transaction, as for Call.Update. A dry run gets the plan, and commits nothing.
func Write[Req ops.Writer](g *Gate, op ops.Op[Req, ops.Change], rule Rule, do func(*Call, Req) (ops.Change, error)) {
	register(g, op, KindWrite, rule, func(c *Call, req *Req) (change ops.Change, err error) {
		write := func() (err error) {
			if err = c.Check(rule.allow(c, req)); err != nil {
				return err
			}
			if change, err = do(c, *req); err == nil {
				err = c.keepsAdminKeys()
			}
			if err == nil && c.Tx.Changed() && !c.DryRun {
				change.Changed = true
				c.Audit(c.Tx, change.Summary)
			}
			return err
		}
		switch options := (*req).Options(); {
		case options.DryRun:
			plan, stored, err := c.dryRun(write)
			change.Plan, change.Stored = plan, stored
			return change, err
		case options.IfEffect != "":
			err = c.updateIf(options.IfEffect, write)
		default:
			err = c.Update(write)
		}
		if err != nil {
			return ops.Change{}, err
		}
		change.Notes = append(change.Notes, c.notes...)
		return change, nil
	})
	g.operations[string(op)].step = func(c *Call, req any) (ops.Change, error) {
		if err := c.Check(rule.allow(c, req)); err != nil {
			return ops.Change{}, err
		}
		return do(c, *req.(*Req))
	}
}

// checked returns do behind its rule, with a view of the store.
func checked[Req, Res any](rule Rule, do func(*Call, Req) (Res, error), options []Option) func(*Call, *Req) (Res, error) {
	return func(c *Call, req *Req) (res Res, err error) {
		if !slices.Contains(options, NoView) {
			if err := c.Look(); err != nil {
				if !slices.Contains(options, LastView) {
					return res, err
				}
				c.LookLast()
			}
		}
		if err := c.Check(rule.allow(c, req)); err != nil {
			return res, err
		}
		return do(c, *req)
	}
}

func register[Req, Res any](g *Gate, op ops.Op[Req, Res], kind Kind, rule Rule, run func(*Call, *Req) (Res, error)) {
	g.operations[string(op)] = &Operation{
		Name: string(op), Kind: kind, Request: reflect.TypeFor[Req](), Result: reflect.TypeFor[Res](), Rule: rule,
		run: func(c *Call, decode func(any) error) (any, error) {
			req := new(Req)
			if err := decode(req); err != nil {
				return nil, err
			}
			if err := c.admitToken(g.operations[string(op)], req); err != nil {
				return nil, err
			}
			return run(c, req)
		},
	}
}
