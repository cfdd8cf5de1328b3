package secrets

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func (k *Keeper) mask(c *gate.Call, req ops.Packed) (ops.Packed, error) {
	set, err := k.setFor(c, req)
	if err != nil {
		return ops.Packed{}, err
	}
	masked, err := set.MaskPacked(req.Data)
	return ops.Packed{Data: masked}, err
}

func (k *Keeper) setFor(c *gate.Call, req ops.Packed) (*redact.Set, error) {
	if len(req.Only) == 0 {
		return k.Known(c)
	}
	secrets, err := k.unpack(req.Only)
	return redact.New(secrets...), err
}

func (k *Keeper) learn(_ *gate.Call, req ops.LearnRequest) (ops.None, error) {
	for _, fetch := range req.Secrets {
		secrets, err := k.unpack(fetch.Values)
		if err != nil {
			return ops.None{}, err
		}
		for _, secret := range secrets {
			k.masker.note(fmt.Sprintf("a value that Salt got from %.100s", fetch.Source), false, secret)
		}
	}
	return ops.None{}, nil
}

func (k *Keeper) unpack(packed []byte) (secrets []value.Secret, err error) {
	v, err := wire.Decode(packed, k.config.Limits.Depth)
	list, ok := v.(*value.List)
	if err != nil || !ok {
		return nil, errs.Invalidf("the secrets are not one msgpack list")
	}
	for _, item := range list.Items {
		secrets = append(secrets, value.Conceal(item))
	}
	return secrets, nil
}

func (k *Keeper) forget(c *gate.Call, _ ops.ForgetSecretsRequest) (ops.Change, error) {
	count := 0
	for _, kind := range model.FingerprintKinds() {
		count += store.Fingerprints(kind).Delete(c.Tx)
	}
	c.AfterCommit(func() { k.masker.current() })
	return ops.Change{Summary: "forgot the fingerprints of " + english.Plural(count, "secret", "")}, nil
}
