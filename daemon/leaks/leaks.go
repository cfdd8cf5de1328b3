// Package leaks searches a master's files for secrets, and masks those in its cache. It
// runs in pillarctl, which reads the files with its user's rights, while the daemon does
// the searching and the masking.
package leaks

import (
	"iter"

	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
)

// A Search is the files to look in, and the daemon to ask.
type Search struct {
	Daemon *wire.Client
	Paths  []string
	// PillarRoots are the master's own. The GPG messages in them are secrets to look for too.
	PillarRoots []string
	// IfAny skips the files when no secret is known.
	IfAny bool
	// Progress is told how much has been read, and whether more will be.
	Progress func(more bool, files int, bytes uint64)
}

// Run searches for the current secrets.
func (s Search) Run() (ops.LeakReport, error) {
	files := &fileSender{}
	encrypted := files.encrypted(s.PillarRoots)
	next, stop := iter.Pull(files.batches(s.Paths))
	defer stop()
	s.Daemon.OnAsk = func(string, wire.Raw) (any, error) {
		batch, _ := next()
		s.Progress(batch != nil, files.count, files.bytes)
		return batch, nil
	}
	report, err := ops.Leaks.Call(s.Daemon, ops.LeaksRequest{Paths: s.Paths, Encrypted: encrypted, IfAny: s.IfAny})
	if err != nil {
		return ops.LeakReport{}, err
	}
	report.Unchecked = append(report.Unchecked, files.unread...)
	return report, nil
}
