package values

import (
	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/gpg"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// readImport returns the values of a file, decrypted if it is for Salt's gpg renderer.
func (s *Service) readImport(c *gate.Call, req ops.ImportRequest) (*value.Dict, error) {
	format, err := formats.Named(req.Format)
	if err != nil {
		return nil, errs.Invalidf("%v", err)
	}
	values, encrypted, err := formats.EncryptedFile(req.Text, format)
	switch {
	case err != nil:
		return nil, errs.Invalidf("%v", err)
	case !encrypted && req.Secret && hasGPGMessage(values):
		return nil, errs.Invalidf("the file holds a GPG message, and minions would get its ciphertext as the secret").
			WithHint("to decrypt it, make #!yaml|gpg the first line of a YAML file")
	case !encrypted, !hasGPGMessage(values):
		return values, nil
	case !req.Secret:
		return nil, errs.Invalidf("the file holds GPG messages, which can be imported only as secrets").WithTerminalHint("add --secret")
	case !c.Admin:
		// Otherwise a team could have any message in the tree sent to its own minion in clear.
		return nil, errs.Errorf(errs.Denied, "only admins may decrypt with the master's GPG keys")
	}
	decrypted, _, err := gpg.Render(s.secrets.Keys(c), values)
	if err != nil {
		return nil, errs.Invalidf("the file can't be decrypted: %v", err).WithCommand("import the master's keys with", "pillarctl gpg import")
	}
	// Render wraps each plaintext as a secret. The importer expects plain values, and wraps them itself.
	data, _, err := wire.Revealed(decrypted)
	if err == nil {
		decrypted, err = wire.Decode(data, value.MaxDepth)
	}
	values, _ = decrypted.(*value.Dict)
	return values, err
}

func hasGPGMessage(values *value.Dict) bool {
	_, _, err := gpg.Render(nil, values) // Without keys it fails on any message, and changes nothing.
	return err != nil
}
