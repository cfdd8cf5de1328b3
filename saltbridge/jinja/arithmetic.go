package jinja

import (
	"math"
	"math/big"

	"pillard/saltbridge/jinja/syntax"
	"pillard/saltbridge/value"
)

func (r *renderer) unary(op syntax.Op, v value.Value) value.Value {
	switch {
	case op == "not":
		return !r.truth(v)
	case !isNumber(v):
		return r.misuse("given a sign", v)
	case op == "-":
		return r.binary("*", v, -1)
	}
	return r.binary("*", v, 1)
}

func (r *renderer) binary(op syntax.Op, a, b value.Value) value.Value {
	switch {
	case isInteger(a) && isInteger(b):
		return r.integers(op, a, b)
	case isNumber(a) && isNumber(b):
		return r.finite(r.floats(op, r.float(a), r.float(b)))
	case op == "+":
		return r.concatenate(a, b)
	case op == "*" && isInteger(b):
		return r.repeat(a, r.int(b))
	case op == "*" && isInteger(a):
		return r.repeat(b, r.int(a))
	case op == "%" && is[string](a):
		return r.percent(r.text(a), b)
	}
	return r.misuse("combined by "+op, a, b)
}

// bigInt takes an integer, and its result must not be changed.
func bigInt(v value.Value) *big.Int {
	if n, ok := v.(*big.Int); ok {
		return n
	}
	n, _ := asInt(v)
	return big.NewInt(int64(n))
}

func isSmall(n int) bool { return n > math.MinInt32 && n < math.MaxInt32 }

func (r *renderer) integers(op syntax.Op, a, b value.Value) value.Value {
	x, okX := asInt(a)
	y, okY := asInt(b)
	if okY && y == 0 && (op == "/" || op == "//" || op == "%") {
		r.fail("division by zero")
	}
	if okX && okY && isSmall(x) && isSmall(y) {
		switch op {
		case "+":
			return x + y
		case "-":
			return x - y
		case "*":
			return x * y
		case "/":
			return float64(x) / float64(y)
		case "%":
			return (x%y + y) % y
		case "//":
			return (x - (x%y+y)%y) / y
		}
	}
	return r.bigIntegers(op, bigInt(a), bigInt(b))
}

func (r *renderer) bigIntegers(op syntax.Op, x, y *big.Int) value.Value {
	z := new(big.Int)
	switch op {
	case "+":
		r.payForProduct(x.BitLen()+y.BitLen(), 0)
		return value.Int(z.Add(x, y))
	case "-":
		r.payForProduct(x.BitLen()+y.BitLen(), 0)
		return value.Int(z.Sub(x, y))
	case "**":
		if y.Sign() < 0 {
			return r.binary(op, r.float(x), value.Int(y))
		}
		bits := product(x.BitLen()-1, r.int(value.Int(y)))
		r.payForProduct(bits, bits)
		return value.Int(z.Exp(x, y, nil))
	}
	r.payForProduct(x.BitLen(), y.BitLen())
	switch op {
	case "*":
		return value.Int(z.Mul(x, y))
	case "/":
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		if f == 0 && (x.Sign() < 0) != (y.Sign() < 0) {
			f = math.Copysign(0, -1)
		}
		return r.finite(f)
	}
	_, rest := z.QuoRem(x, y, new(big.Int))
	if rest.Sign() != 0 && rest.Sign() != y.Sign() {
		z.Sub(z, big.NewInt(1))
		rest.Add(rest, y)
	}
	if op == "%" {
		return value.Int(rest)
	}
	return value.Int(z)
}

// finite refuses infinity and NaN, which Jinja can't compile as constants.
func (r *renderer) finite(f float64) float64 {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		r.refuse("a number that is not finite")
	}
	return f
}

func (r *renderer) float(v value.Value) float64 {
	switch v := v.(type) {
	case float64:
		return r.finite(v)
	case *big.Int:
		f, _ := v.Float64()
		return r.finite(f)
	}
	return float64(r.int(v))
}

func (r *renderer) floats(op syntax.Op, x, y float64) float64 {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		return r.power(x, y)
	}
	if y == 0 {
		r.fail("division by zero")
	}
	if op == "/" {
		return x / y
	}
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest == 0 {
		rest = math.Copysign(0, y)
	} else if (rest < 0) != (y < 0) {
		rest, quotient = rest+y, quotient-1
	}
	switch whole := math.Floor(quotient); {
	case op == "%":
		return rest
	case quotient == 0:
		return math.Copysign(0, x/y)
	case quotient-whole > 0.5:
		return whole + 1
	default:
		return whole
	}
}

// power answers where C's pow, which is right to a little over half a last
// digit, has only one float to choose.
func (r *renderer) power(x, y float64) float64 {
	const precision = 200
	base, exact := big.NewFloat(x), big.NewFloat(1).SetPrec(precision)
	switch {
	case y == 0.5 && x > 0:
		exact.Sqrt(base)
	case y != math.Trunc(y) || math.Abs(y) > precision || x == 0:
		r.refuse("such a power")
	}
	r.step(precision)
	for range int(math.Abs(y)) {
		if y < 0 {
			exact.Quo(exact, base)
		} else {
			exact.Mul(exact, base)
		}
	}
	margin := new(big.Float).SetMantExp(exact, -56)
	low, _ := new(big.Float).Sub(exact, margin).Float64()
	high, _ := new(big.Float).Add(exact, margin).Float64()
	if low != high || math.Abs(low) < 1e-300 {
		r.refuse("a power that is hard to round")
	}
	return low
}

// truncate is int(v) for a number.
func (r *renderer) truncate(v value.Value) value.Value {
	if isInteger(v) {
		return r.unary("+", v)
	}
	n, _ := big.NewFloat(r.float(v)).Int(nil)
	return value.Int(n)
}

func (r *renderer) hasRemainder(v, divisor value.Value, remainder int) bool {
	return r.equal(r.binary("%", v, divisor), remainder)
}
