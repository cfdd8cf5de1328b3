package api

import (
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
)

func (a *API) backupOps() { read(a, ops.Backup, admins, (*call).backup) }

// noteWriter sends each Write to a peer as one note.
type noteWriter struct {
	peer  Peer
	bytes int
}

func (n *noteWriter) Write(data []byte) (int, error) {
	n.bytes += len(data)
	return len(data), n.peer.Note(data)
}

func (c *call) backup(ops.None) (ops.BackupSummary, error) {
	if c.Peer == nil {
		return ops.BackupSummary{}, invalid("a backup is sent only over the socket").WithTerminalHint("run pillarctl backup FILE")
	}
	if err := c.catchUp(); err != nil {
		return ops.BackupSummary{}, err
	}
	c.journal.record(c.newEvent(model.EventChange, "took a backup"))
	out := &noteWriter{peer: c.Peer}
	err := c.store.WriteBackup(out, c.view)
	return ops.BackupSummary{
		Records: store.Records().Stats(c.view).Rows, Bytes: out.bytes, Key: c.view.KeyID().String(),
		Recovery: c.config.RecoveryKey != "", Damaged: c.findDamage(c.view),
	}, err
}
