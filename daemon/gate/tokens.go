package gate

import (
	"slices"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// local lists the operations that no token may use, beside the master's own.
var local = []string{
	// These would give a secret, or access that outlives the token.
	string(ops.Reveal), string(ops.TokenCreate), string(ops.LoginLink), string(ops.LoginList), string(ops.LoginEnd),
	string(ops.Backup), string(ops.Leaks), string(ops.ForgetSecrets),
	// These read directories of the master that the caller names.
	string(ops.PlanRoots), string(ops.Inspect),
}

// ForTokens reports whether some token may use the operation.
func (o *Operation) ForTokens() bool {
	return o.Rule.Who != Masters().Who && !slices.Contains(local, o.Name)
}

// admitToken refuses what is beyond a token, whichever role it has.
func (c *Call) admitToken(o *Operation, req any) error {
	write, isWrite := req.(ops.Writer)
	switch {
	case !c.Token:
	case !o.ForTokens():
		return c.Check(errs.Errorf(errs.Denied, "%s is a token, and no token may use %s", c.Name, o.Name).WithTerminalHint("run it on the master"))
	case c.ReadOnly && o.Kind != KindRead && (o.Kind != KindWrite || !isWrite || !write.Options().DryRun):
		return c.Check(errs.Errorf(errs.Denied, "%s is read-only, and may not use %s", c.Name, o.Name))
	}
	return nil
}
