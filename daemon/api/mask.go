package api

import (
	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
)

// Only the master may ask, since the answer tells whether a guess at a secret is right.
func (a *API) maskOps() { read(a, ops.Mask, masters, (*call).mask) }

func (c *call) mask(req ops.Packed) (ops.Packed, error) {
	if c.engine.unmaskable[req.JID] {
		return ops.Packed{}, wire.Errorf(wire.Failed, "%s", cantMask)
	}
	known, err := c.knownSecrets()
	if err != nil {
		return ops.Packed{}, err
	}
	masked, err := known.MaskPacked(req.Data)
	return ops.Packed{Data: masked}, err
}
