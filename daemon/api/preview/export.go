package preview

import (
	"bufio"
	"cmp"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/offline"
	"pillard/daemon/ops"
	"pillard/daemon/pillar"
	"pillard/saltbridge/errs"
)

// A fleet file is sent in notes of this size.
const exportNoteBytes = 256 << 10

func (p *Service) exportFleet(c *gate.Call, _ ops.None) (summary ops.FleetSummary, err error) {
	if c.Peer == nil {
		return summary, errs.Invalidf("a fleet file is sent only to pillarctl").WithCommand("get it with", "pillarctl minions export FILE")
	}
	if err := p.fleet.CatchUp(c); err != nil {
		return summary, err
	}
	master, err := pillar.StoredMaster(c.View)
	if err != nil {
		return summary, err
	}
	known, err := p.secrets.Known(c)
	if err != nil {
		return summary, err
	}
	c.Record(model.EventChange, "exported the fleet")
	out, exporter := bufio.NewWriterSize(&gate.NoteWriter{Peer: c.Peer}, exportNoteBytes), &offline.Exporter{Mask: known.MaskPacked}
	err = exporter.Export(out, c.View, master, rootsInUse(p.source.Snapshot()))
	return ops.FleetSummary{Minions: exporter.Minions, Records: exporter.Records, Masked: exporter.Masked}, cmp.Or(err, out.Flush())
}
