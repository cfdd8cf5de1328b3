package api

import (
	"fmt"
	"os"
	"time"

	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) backupOps() {
	read(a, ops.Backup, admins, (*call).backup)
	read(a, ops.Check, admins, (*call).checkStore)
	write(a, ops.RemoveDamaged, admins, (*call).removeDamaged)
	a.stats.Gauge("damaged_rows", "Rows that did not open at the start, or at the last check or backup.", func() float64 { return float64(a.damaged.Load()) })
}

// notes sends each Write to a peer as one note.
type notes struct {
	peer  Peer
	bytes int
}

func (n *notes) Write(data []byte) (int, error) {
	n.bytes += len(data)
	return len(data), n.peer.Note(data)
}

func (c *call) backup(ops.None) (ops.BackupSummary, error) {
	if c.Peer == nil {
		return ops.BackupSummary{}, invalid("a backup is sent only over the socket").WithHint("run pillarctl backup FILE")
	}
	if err := c.catchUp(); err != nil {
		return ops.BackupSummary{}, err
	}
	c.journal.record(c.newEvent(model.EventChange, "took a backup"))
	out := &notes{peer: c.Peer}
	err := c.store.WriteBackup(out, c.view)
	return ops.BackupSummary{
		Records: store.Records().Stats(c.view).Rows, Bytes: out.bytes, Key: c.view.KeyID().String(),
		Recovery: c.config.RecoveryKey != "", Damaged: c.findDamage(c.view),
	}, err
}

func (a *API) findDamage(view *store.View) []string {
	names := view.Damaged()
	a.damaged.Store(int64(len(names)))
	return names
}

// reportDamage finds what no request might, such as a row whose name was damaged.
func (a *API) reportDamage() {
	if names := a.findDamage(a.store.Last()); len(names) > 0 {
		a.log.Error("the store has damaged rows; run pillarctl check", "rows", len(names), "first", names[0])
	}
}

func (c *call) checkStore(ops.None) (ops.CheckReport, error) {
	if err := c.store.CheckEtcd(c.ctx); err != nil {
		return ops.CheckReport{}, err
	}
	return ops.CheckReport{
		Rows: c.view.Len(), Records: store.Records().Stats(c.view).Rows,
		Damaged: c.findDamage(c.view), File: append([]string{}, c.store.CheckFile()...),
	}, nil
}

func (c *call) removeDamaged(ops.Write) (ops.Change, error) {
	names := c.tx.RemoveDamaged()
	c.event.Names = names
	c.committed = append(c.committed, func() { c.damaged.Store(0) })
	return ops.Change{Summary: fmt.Sprintf("removed %d damaged rows", len(names)), Notes: names}, nil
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
