package web

import (
	"cmp"
	"slices"
	"strconv"

	"pillard/daemon/model"
	"pillard/daemon/ops"
)

// target reads the fields kind and id. A form keeps an id that its kind has no use for.
func (v *visit) target() model.Target {
	if kind := v.Form.Get("kind"); kind == "" || kind == model.KindRoot {
		return model.Target{Kind: kind}
	}
	return model.Target{Kind: v.Form.Get("kind"), ID: v.word("id")}
}

func (v *visit) address() ops.Address {
	return ops.Address{Name: v.word("name"), Place: ops.Place{Target: v.target(), Env: v.word("env"), Category: v.Form.Get("category")}}
}

// recordRequest names a record at the version that the page showed.
func (v *visit) recordRequest() (ops.RecordRequest, error) {
	version, err := v.number("version")
	return ops.RecordRequest{Address: v.address(), IfVersion: version}, err
}

// A place is a run of records with one target and environment.
type place struct {
	ops.Place
	Records  []ops.Record
	Writable bool
}

// A valueList is one page of records.
type valueList struct {
	Places []*place
	// AdminOnly are records in writable places that the caller may not change.
	AdminOnly []ops.Address
	// CanAdd says that the caller may write somewhere.
	CanAdd bool
	// Here is the page, for forms to return to.
	Here string
}

func (v *visit) listValues(req ops.ListRequest) (valueList, error) {
	req.Window, req.Limit = v.window(pageRows), pageRows
	found, err := ask(v, ops.List, req)
	if err != nil {
		return valueList{}, err
	}
	v.paginate(pageRows, found.Total)
	list := valueList{Here: v.Here()}
	var targets []model.Target
	for i, r := range found.Records {
		if i == 0 || r.Target != found.Records[i-1].Target || r.Env != found.Records[i-1].Env {
			list.Places, targets = append(list.Places, &place{Place: r.Place}), append(targets, r.Target)
		}
		last := list.Places[len(list.Places)-1]
		last.Records = append(last.Records, r)
	}
	allowed, err := ask(v, ops.Rights, ops.RightsRequest{Targets: targets})
	for _, p := range list.Places {
		p.Writable = slices.Contains(allowed.Targets, p.Target)
	}
	list.CanAdd, list.AdminOnly = v.Admin || len(allowed.Projects) > 0, allowed.AdminOnly
	return list, err
}

func (v *visit) writable(at ops.Address) (bool, error) {
	allowed, err := ask(v, ops.Rights, ops.RightsRequest{Targets: []model.Target{at.Target}})
	return len(allowed.Targets) > 0 && !slices.Contains(allowed.AdminOnly, at), err
}

func (v *visit) showValues() error {
	req := ops.ListRequest{Place: v.address().Place, Search: v.word("q"), Deleted: v.Form.Has("deleted")}
	list, err := v.listValues(req)
	if err != nil {
		// The filter that caused it stays in view.
		v.fail(err)
	}
	return v.render("values", "Values", struct {
		valueList
		Filtered bool
	}{list, req.Search != "" || req.Deleted || req.Place != ops.Place{}})
}

func (v *visit) showHistory() error {
	versions, err := ask(v, ops.History, v.address())
	if err != nil {
		return err
	}
	now := versions[0]
	writable, err := v.writable(now.Address)
	if err != nil {
		return err
	}
	page := struct {
		Now      ops.Record
		Versions []ops.Record
		Writable bool
		// Expected is the version that a change must find: none, after a removal.
		Expected int
	}{now, versions, writable, now.Version}
	if now.Deleted {
		page.Expected = 0
	}
	return v.render("history", now.Name, page)
}

func (v *visit) rollBack() error {
	req, err := v.recordRequest()
	to, toErr := v.number("to")
	if err := cmp.Or(err, toErr); err != nil {
		return err
	}
	history := v.Here()
	p := proposal{Title: "Roll " + req.Name + " back to version " + strconv.Itoa(*to), Button: "Roll back", Cancel: history, next: history}
	return propose(v, p, ops.Rollback, ops.RollbackRequest{RecordRequest: req, To: *to})
}

func (v *visit) deleteValue() error {
	req, err := v.recordRequest()
	if err != nil {
		return err
	}
	list := v.Back(valuesLink(req.Target))
	p := proposal{Title: "Delete " + req.Name, Button: "Delete", Cancel: list, next: list, Warning: "This value can't be brought back."}
	if r, err := ask(v, ops.Get, req.Address); err == nil && !r.Secret {
		p.Warning, p.undo = "Its history is kept, so it can be rolled back.", addressLink("values/history", req.Address)
	}
	return propose(v, p, ops.Remove, req)
}
