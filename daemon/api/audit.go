package api

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"slices"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/filter"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) auditOps() { read(a, ops.Audit, members, (*call).events) }

func eventKinds() []string {
	return []string{model.EventChange, model.EventRefusal, model.EventDelivery}
}

// about says whose business the call's event is.
func (c *call) about(target model.Target) {
	c.event.Target, c.event.Projects = target, c.owners(target)
}

// Parts of a refused request end up in its event.
const maxWhat = 512

func (c *call) newEvent(kind, what string) model.Event {
	e := c.event
	e.Time, e.Kind, e.Host, e.Who, e.Op, e.What = time.Now(), kind, c.origin(), c.Name, c.op, fmt.Sprintf("%.*s", maxWhat, what)
	return e
}

// audit records a change in the transaction that makes it.
func (c *call) audit(tx *store.Tx, what string) { c.putEvents(tx, c.newEvent(model.EventChange, what)) }

// putEvents adds events, and drops the oldest of each kind that is past its share of the bound.
func (a *API) putEvents(tx *store.Tx, events ...model.Event) {
	for _, e := range events {
		// An event keeps its key if it is written again, after a write whose outcome was not known.
		alike := crc32.ChecksumIEEE(fmt.Append(nil, e.Who, e.Op, e.What, e.Target, e.Names))
		store.Events(e.Kind).Put(tx, &e, eventTime(e.Time), fmt.Sprintf("%s %x", e.Host, alike))
	}
	for _, kind := range eventKinds() {
		table := store.Events(kind)
		stats := table.Stats(tx.View)
		excess := stats.Bytes - int(a.config.Limits.AuditBytes)/len(eventKinds())
		var old [][]string
		for row := range table.Scan(tx.View) {
			if excess <= 0 || len(old) == stats.Rows-1 {
				break
			}
			old, excess = append(old, row.Key()), excess-row.Size()
		}
		for _, key := range old {
			table.Delete(tx, key...)
		}
	}
}

const (
	defaultEvents = 100
	maxEvents     = 100_000
)

func (c *call) events(req ops.AuditRequest) ([]*model.Event, error) {
	kinds := eventKinds()
	if req.Kind != "" {
		if kinds = []string{req.Kind}; !slices.Contains(eventKinds(), req.Kind) {
			return nil, invalid("%.40q is not a kind of event: they are change, refusal and delivery", req.Kind)
		}
	}
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	limit := min(cmp.Or(max(req.Limit, 0), defaultEvents), maxEvents)
	found := []*model.Event{}
	for _, kind := range kinds {
		room := limit
		for row := range c.eventRows(kind, req.Until) {
			e, err := row.Open()
			if err != nil {
				// One damaged event must not hide the rest. pillarctl check names it.
				continue
			}
			if room == 0 || e.Time.Before(req.Since) {
				break
			}
			if matches(e, req) && c.seesEvent(e) {
				found, room = append(found, e), room-1
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *model.Event) int { return b.Time.Compare(a.Time) })
	found = found[:min(len(found), limit)]
	for _, e := range found {
		c.narrow(e)
	}
	return found, nil
}

func eventTime(t time.Time) string { return fmt.Sprintf("%020d", t.UnixNano()) }

// eventRows yields, newest first, the events of a kind that the caller may
// perhaps see. It leaves out those from until on, unless that is zero.
func (c *call) eventRows(kind string, until time.Time) iter.Seq[store.Row[model.Event]] {
	table, end := store.Events(kind), "~"
	if !until.IsZero() {
		end = eventTime(until)
	}
	if !c.Admin {
		return c.filters.events[kind].Backward(c.view, table, append(c.ownTags(), filter.Refused(c.Name)), end)
	}
	return func(yield func(store.Row[model.Event]) bool) {
		for row := range table.Backward(c.view) {
			if row.Key()[0] < end && !yield(row) {
				return
			}
		}
	}
}

func (c *call) seesEvent(e *model.Event) bool {
	return c.may(model.Read, e.Projects...) || e.Kind == model.EventRefusal && e.Who == c.Name
}

// narrow leaves out of an event what it tells of other projects.
func (c *call) narrow(e *model.Event) {
	all := len(e.Projects)
	e.Projects = slices.DeleteFunc(e.Projects, func(name string) bool { return !c.may(model.Read, name) })
	if len(e.Projects) < all && e.Kind == model.EventDelivery {
		e.Names = nil
	}
}

func matches(e *model.Event, req ops.AuditRequest) bool {
	return (req.Who == "" || req.Who == e.Who) && (req.Op == "" || req.Op == e.Op) &&
		(req.Target == model.Target{} || req.Target == e.Target) &&
		(req.Project == "" || slices.Contains(e.Projects, req.Project)) &&
		(req.Name == "" || slices.ContainsFunc(e.Names, func(name string) bool { return model.Overlap(name, req.Name) }))
}

// AuditRestore adds to a backup's audit trail that who is restoring it, which explains the gap before.
func AuditRestore(c *config.Config, b *store.Backup, who string) error {
	return b.Amend(AuditOffline(c, who, "restore", "restored the backup of "+b.Made.UTC().Format(time.RFC3339)))
}

// AuditOffline returns the write that records work on the store of a daemon that is stopped.
func AuditOffline(c *config.Config, who, op, what string) func(*store.Tx) {
	host, _ := os.Hostname()
	offline := &call{API: &API{config: c, host: host, name: c.Name()}, Caller: Caller{Name: who}, op: op}
	return func(tx *store.Tx) { offline.audit(tx, what) }
}
