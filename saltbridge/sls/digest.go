package sls

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/big"

	"pillard/saltbridge/value"
)

// A digest identifies some inputs. Minions choose their grains, so it must
// withstand a search for collisions.
type digest [sha256.Size]byte

// inputs encodes a sequence of values unambiguously, to take the digest of.
type inputs []byte

func (in inputs) digest() digest { return sha256.Sum256(in) }

func (in inputs) sum(d digest) inputs { return append(in, d[:]...) }

func (in inputs) number(n int) inputs { return binary.AppendVarint(in, int64(n)) }

func (in inputs) text(s string) inputs { return append(in.number(len(s)), s...) }

func (in inputs) flag(set bool) inputs {
	if set {
		return append(in, 1)
	}
	return append(in, 0)
}

func (in inputs) value(v value.Value) inputs {
	switch v := v.(type) {
	case string:
		return append(in, 's').text(v)
	case int:
		return append(in, 'i').number(v)
	case bool:
		return append(in, 'b').flag(v)
	case float64:
		return binary.BigEndian.AppendUint64(append(in, 'f'), math.Float64bits(v))
	case *big.Int:
		return append(in, 'I').text(v.Text(16))
	case value.Bytes:
		return append(in, 'y').text(string(v))
	case value.Secret:
		return append(in, '*').value(v.Reveal())
	case value.Tuple:
		return append(in, 't').values(v)
	case *value.List:
		return append(in, 'l').values(v.Items)
	case *value.Dict:
		in = append(in, 'd').flag(v != nil && v.Ordered).number(v.Len())
		for _, e := range v.Entries() {
			in = in.value(e.Key).value(e.Value)
		}
		return in
	}
	return append(in, 'n')
}

func (in inputs) values(items []value.Value) inputs {
	in = in.number(len(items))
	for _, v := range items {
		in = in.value(v)
	}
	return in
}
