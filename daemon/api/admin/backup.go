package admin

import (
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// noteWriter sends each Write to a peer as one note.
type noteWriter struct {
	peer  gate.Peer
	bytes int
}

func (n *noteWriter) Write(data []byte) (int, error) {
	n.bytes += len(data)
	return len(data), n.peer.Note(data)
}

func (a *Service) backup(c *gate.Call, _ ops.None) (ops.BackupSummary, error) {
	if c.Peer == nil {
		return ops.BackupSummary{}, errs.Invalidf("a backup is sent only over the socket").WithTerminalHint("run pillarctl backup FILE")
	}
	a.audit.Flush(c.Ctx)
	if err := a.fleet.CatchUp(c); err != nil {
		return ops.BackupSummary{}, err
	}
	c.Record(model.EventChange, "took a backup")
	out := &noteWriter{peer: c.Peer}
	err := a.store.WriteBackup(out, c.View)
	return ops.BackupSummary{
		Records: store.Records().Stats(c.View).Rows, Bytes: out.bytes, Key: c.View.KeyID().String(),
		Recovery: a.config.RecoveryKey != "", Damaged: a.findDamage(c.View),
	}, err
}
