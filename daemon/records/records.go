// Package records parses and checks a value before it is stored, for every operation that stores one.
package records

import (
	"cmp"
	"fmt"
	"strings"

	"pillard/daemon/config"
	"pillard/daemon/formats"
	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// Limits are the config's limits, with the checks that apply them.
type Limits config.Limits

// Parse reads one value that a caller wrote.
func (l Limits) Parse(text []byte, format string) (value.Value, error) {
	if err := l.CheckSize(len(text)); err != nil {
		return nil, err
	}
	v, err := formats.Value(text, cmp.Or(formats.Format(format), formats.String))
	if err != nil {
		return nil, errs.Invalidf("%v", err)
	}
	return v, nil
}

// CheckSize refuses a value that is larger than value_bytes.
func (l Limits) CheckSize(size int) error {
	if limit := l.ValueBytes; size > int(limit) {
		return errs.Errorf(errs.TooLarge, "the value is larger than the limit value_bytes (%s)", limit)
	}
	return nil
}

// Admit refuses a record that is past a limit or breaks a schema.
func (l Limits) Admit(c *gate.Call, r *model.Record) error {
	plain := r.Value.V
	if secret, ok := plain.(value.Secret); ok {
		plain = secret.Reveal()
	}
	if _, isVariable := r.Variable(); isVariable && !r.Elsewhere() {
		if text, ok := plain.(string); !ok || strings.ContainsRune(text, 0) {
			return errs.Invalidf("the value of the environment variable %s must be a string, without NUL bytes", ops.AddressOf(r.Address).Name)
		}
	}
	data, _, err := wire.Revealed(plain)
	if err != nil {
		return errs.Invalidf("%s: %v", r.Name, err)
	}
	// msgpack puts up to five bytes before a string, and one of just the limit's size must fit.
	if err := l.CheckSize(len(data) - 5); err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	if _, err := wire.Decode(data, l.Depth-len(model.Path(r.Name))); err != nil {
		return errs.Errorf(errs.TooLarge, "the name and value nest deeper than the limit depth (%d)", l.Depth)
	}
	return c.Index.Admit(r)
}
