package jinja

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// numberAttr returns an attribute of a bool, an int or a float.
func (r *renderer) numberAttr(x value.Value, name string) (value.Value, bool) {
	table, zero := r.lib.integer, value.Value(0)
	if is[float64](x) {
		table, zero = r.lib.float, 0.0
	}
	switch b := table[name]; {
	case b != nil:
		return &bound{b, x}, b.since == 0 || r.follows(b.since)
	case slices.Contains([]string{"from_bytes", "from_number", "fromhex", "to_bytes"}, name):
		r.refuse("this attribute of a number")
	case name == "real", name == "numerator" && isInteger(x):
		return r.unary("+", x), true
	case name == "imag":
		return zero, true
	case name == "denominator" && isInteger(x):
		return 1, true
	}
	return nil, false
}

func integerMethods() methods {
	m := methods{
		"conjugate":        unary(func(r *renderer, v value.Value) value.Value { return r.unary("+", v) }),
		"as_integer_ratio": unary(func(r *renderer, v value.Value) value.Tuple { return value.Tuple{r.unary("+", v), 1} }),
		"is_integer":       unary(func(*renderer, value.Value) bool { return true }),
		"bit_length":       unary(func(_ *renderer, v value.Value) int { return bigInt(v).BitLen() }),
		"bit_count": unary(func(r *renderer, v value.Value) (count int) {
			r.payForScalar(v)
			for _, word := range bigInt(v).Bits() {
				count += bits.OnesCount(uint(word))
			}
			return count
		}),
	}
	m["is_integer"].since, m["bit_count"].since = release.IntIsInteger, release.BitCount
	return m
}

func floatMethods() methods {
	return methods{
		"conjugate":  unary(func(_ *renderer, v value.Value) value.Value { return v }),
		"is_integer": unary(func(r *renderer, v value.Value) bool { return math.Mod(r.float(v), 1) == 0 }),
		"as_integer_ratio": unary(func(r *renderer, v value.Value) value.Tuple {
			ratio := new(big.Rat).SetFloat64(r.float(v))
			if ratio == nil {
				r.fail("infinity and NaN have no ratio")
			}
			return value.Tuple{value.Int(ratio.Num()), value.Int(ratio.Denom())}
		}),
		"hex": unary(floatHex),
	}
}

func floatHex(r *renderer, v value.Value) string {
	const fractionBits, bias = 52, 1023
	f, sign := r.float(v), ""
	if math.Signbit(f) {
		sign = "-"
	}
	raw := math.Float64bits(math.Abs(f))
	exponent, fraction := int(raw>>fractionBits), raw&(1<<fractionBits-1)
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f):
		return r.str(f)
	case f == 0:
		return sign + "0x0.0p+0"
	}
	// A subnormal number has the exponent 0, and no leading one.
	return fmt.Sprintf("%s0x%d.%013xp%+d", sign, min(exponent, 1), fraction, max(exponent, 1)-bias)
}
