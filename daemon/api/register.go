package api

import (
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/wire"
)

// A rule returns an error unless the caller may make a request.
type rule[Req any] func(*call, Req) error

type operation struct {
	decode func(args wire.Raw) (any, error)
	run    func(c *call, req any) (any, error)
}

// registerAll has each file name its operations, and the rule of each.
func (a *API) registerAll() {
	a.pillarOps()
	a.maskOps()
	a.valueOps()
	a.listOps()
	a.historyOps()
	a.transferOps()
	a.projectOps()
	a.varsetOps()
	a.declarationOps()
	a.explainOps()
	a.planOps()
	a.auditOps()
	a.statusOps()
	a.loginOps()
	a.rightsOps()
	a.secretListOps()
	a.statsOps()
	a.diagnoseOps()
	a.reloadOps()
	a.keyOps()
	a.backupOps()
	a.checkOps()
	a.gpgOps()
	a.leakOps()
	a.templateOps()
	a.taskOps()
	a.minionOps()
	a.engineOps()
}

func register[Req, Res any](a *API, op ops.Op[Req, Res], run func(*call, Req) (Res, error)) {
	a.operations[string(op)] = operation{
		decode: func(args wire.Raw) (any, error) {
			var req Req
			err := wire.Unmarshal(args, &req)
			return req, err
		},
		run: func(c *call, req any) (any, error) { return run(c, req.(Req)) },
	}
}

// read registers an operation that the gate gives a view of the store.
func read[Req, Res any](a *API, op ops.Op[Req, Res], allow rule[Req], do func(*call, Req) (Res, error)) {
	register(a, op, func(c *call, req Req) (res Res, err error) {
		if err := c.look(); err != nil {
			return res, err
		}
		if err := c.check(allow(c, req)); err != nil {
			return res, err
		}
		return do(c, req)
	})
}

// readLast is read for an operation that must work while etcd is away. It then gets the replica as it is.
func readLast[Req, Res any](a *API, op ops.Op[Req, Res], allow rule[Req], do func(*call, Req) (Res, error)) {
	local(a, op, func(c *call, req Req) error {
		if c.look() != nil {
			c.lookLast()
		}
		return allow(c, req)
	}, do)
}

// local registers an operation on this process, which works while the store can't be reached. It has no view.
func local[Req, Res any](a *API, op ops.Op[Req, Res], allow rule[Req], do func(*call, Req) (Res, error)) {
	register(a, op, func(c *call, req Req) (res Res, err error) {
		if err := c.check(allow(c, req)); err != nil {
			return res, err
		}
		return do(c, req)
	})
}

// write registers an operation that changes the store through c.tx. The rule
// and do run in one transaction, perhaps more than once, so any other effect
// belongs in c.committed. A dry run gets the plan, and commits nothing.
func write[Req ops.Writer](a *API, op ops.Op[Req, ops.Change], allow rule[Req], do func(*call, Req) (ops.Change, error)) {
	register(a, op, func(c *call, req Req) (change ops.Change, err error) {
		attempt := func(tx *store.Tx) (err error) {
			c.tx, c.view, c.index = tx, tx.Before, c.indexOf(tx.Before)
			c.event, c.committed = model.Event{}, nil
			if err = c.check(allow(c, req)); err != nil {
				return err
			}
			if change, err = do(c, req); err == nil && tx.Changed() && !c.dryRun {
				change.Changed = true
				c.audit(tx, change.Summary)
			}
			return err
		}
		if c.dryRun = req.IsDryRun(); c.dryRun {
			plan, err := c.planWrite(attempt)
			change.Plan = plan
			return change, err
		}
		if err := c.store.Update(c.ctx, attempt); err != nil {
			return ops.Change{}, err
		}
		for _, effect := range c.committed {
			effect()
		}
		change.Notes = append(change.Notes, c.notes...)
		return change, nil
	})
}
