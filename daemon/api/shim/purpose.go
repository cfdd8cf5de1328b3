package shim

import (
	"bytes"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/store"
)

// guessPurpose fills in the purpose of a request from the released shim, which does not say
// when the master compiles for its own use. It finds the cases that the request gives away.
func guessPurpose(view *store.View, req *ops.PillarRequest) {
	if req.Purpose != "" {
		return
	}
	// The master adds the grain id to every request of a minion. For an ID
	// that it does not know, a runner makes up grains with fqdn in its place.
	inspects := !bytes.Contains(req.Grains, []byte("\xa2id")) && bytes.Contains(req.Grains, []byte("\xa4fqdn"))
	if strings.HasSuffix(req.Minion, "_master") {
		// An orchestration runs under the master's ID with this ending.
		_, known := store.Minions().Find(view, req.Minion)
		inspects = inspects || !known
	}
	if inspects {
		req.Purpose = ops.PurposeInspect
	}
}
