package admin

import (
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func (a *Service) backup(c *gate.Call, _ ops.None) (ops.BackupSummary, error) {
	if c.Peer == nil {
		return ops.BackupSummary{}, errs.Invalidf("a backup is sent only over the socket").WithTerminalHint("run pillarctl backup FILE")
	}
	a.audit.Flush(c.Ctx)
	if err := a.fleet.CatchUp(c); err != nil {
		return ops.BackupSummary{}, err
	}
	c.Record(model.EventChange, "took a backup")
	out := &gate.NoteWriter{Peer: c.Peer}
	err := a.store.WriteBackup(out, c.View)
	return ops.BackupSummary{
		Records: store.Records().Stats(c.View).Rows, Bytes: out.Bytes, Key: c.View.KeyID().String(),
		Recovery: a.config.RecoveryKey != "", Damaged: a.findDamage(c.View),
	}, err
}
