package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

func numberFilters() methods {
	return methods{
		"int": def("default base", func(r *renderer, a []value.Value) value.Value {
			if s, ok := asText(a[0]); ok {
				if n, ok := r.parsedNumber(pystr.ParseInt(s, r.int(a[2]))); ok {
					return n
				}
			} else if isInteger(a[0]) {
				return r.truncate(a[0])
			}
			if f, ok := r.toFloat(a[0]); ok {
				return r.truncate(f)
			}
			return a[1]
		}, 0, 10),
		"float": def("default", func(r *renderer, a []value.Value) value.Value {
			if f, ok := r.toFloat(a[0]); ok {
				return f
			}
			return a[1]
		}, 0.0),
		"abs": unary(func(r *renderer, v value.Value) value.Value {
			if f, ok := v.(float64); ok {
				return math.Abs(f)
			}
			if r.order(v, 0) < 0 {
				return r.unary("-", v)
			}
			return r.unary("+", v)
		}),
		"round":          def("precision method", round, 0, "common"),
		"filesizeformat": def("binary", fileSize, false),
		"sum": def("attribute start", func(r *renderer, a []value.Value) value.Value {
			return r.sum(r.mapped(a[0], r.getter(a[1], nil)), a[2])
		}, nil, 0),
		"avg": unary(func(r *renderer, v value.Value) value.Value {
			if is[*value.List](v) {
				return r.binary("/", r.sum(v, 0), r.length(v))
			}
			return r.mustFloat(v)
		}),
	}
}

// parsedNumber tells Python's ValueError, which filters catch, from what is left to Salt.
func (r *renderer) parsedNumber(v value.Value, err error) (value.Value, bool) {
	if errors.Is(err, pystr.ErrNotNumber) {
		return nil, false
	}
	return r.must(v, err), true
}

// toFloat is float(v), or false where Python raises a TypeError or ValueError.
func (r *renderer) toFloat(v value.Value) (value.Value, bool) {
	if s, ok := asText(v); ok {
		return r.parsedNumber(pystr.ParseFloat(s))
	}
	if v == nil || isContainer(v) {
		return nil, false
	}
	return r.float(v), true
}

func (r *renderer) mustFloat(v value.Value) float64 {
	f, ok := r.toFloat(v)
	if !ok {
		r.misuse("used as a number", v)
	}
	return r.float(f)
}

func round(r *renderer, a []value.Value) value.Value {
	v, places := r.unary("+", a[0]), r.int(a[1])
	if places < -300 || places > 300 {
		r.refuse("rounding to this precision")
	}
	switch method := r.text(a[2]); {
	case method == "ceil" || method == "floor":
		scale := r.binary("**", 10, places)
		v = r.binary("*", v, scale)
		if f, ok := v.(float64); ok && method == "ceil" {
			v = math.Ceil(f)
		} else if ok {
			v = math.Floor(f)
		}
		return r.binary("/", r.truncate(v), scale)
	case method != "common":
		r.fail("round's method is common, ceil or floor")
	case places < 0:
		return r.roundTo(v, r.binary("**", 10, -places))
	case !isInteger(v):
		return r.must(strconv.ParseFloat(strconv.FormatFloat(r.float(v), 'f', places, 64), 64))
	}
	return v
}

// roundTo returns the nearest multiple of a whole unit, and of two the even one.
func (r *renderer) roundTo(v, unit value.Value) value.Value {
	whole := r.truncate(v)
	count, twice := r.binary("//", whole, unit), r.binary("*", r.binary("%", whole, unit), 2)
	// A fraction that was cut off decides a tie.
	if side := cmp.Or(r.order(twice, unit), r.order(v, whole)); side > 0 || side == 0 && r.hasRemainder(count, 2, 1) {
		count = r.binary("+", count, 1)
	}
	rounded := r.binary("*", count, unit)
	if isInteger(v) {
		return rounded
	}
	return math.Copysign(r.float(rounded), r.float(v))
}

func fileSize(r *renderer, a []value.Value) value.Value {
	size, base, prefixes, suffix := r.mustFloat(a[0]), 1000, "kMGTPEZY", "B"
	if r.truth(a[1]) {
		base, prefixes, suffix = 1024, "KMGTPEZY", "iB"
	}
	switch {
	case size == 1:
		return "1 Byte"
	case size < float64(base):
		return r.str(r.truncate(size)) + " Bytes"
	}
	i, unit := 0, r.binary("*", base, base)
	for ; i < len(prefixes)-1 && r.order(size, unit) >= 0; i++ {
		unit = r.binary("*", unit, base)
	}
	return fmt.Sprintf("%.1f %c%s", r.binary("/", r.binary("*", base, size), unit), prefixes[i], suffix)
}

// sum refuses floats whose rounding errors show, since Python 3.12 compensates for those.
func (r *renderer) sum(v, total value.Value) value.Value {
	if !isNumber(total) && !isContainer(total) {
		r.misuse("summed", total)
	}
	terms := append([]value.Value{total}, r.items(v)...)
	for _, term := range terms[1:] {
		total = r.binary("+", total, term)
	}
	if got, ok := total.(float64); ok && len(terms) > 1 {
		exact := new(big.Float).SetPrec(4096)
		for _, term := range terms {
			exact.Add(exact, big.NewFloat(r.float(term)))
		}
		if want, _ := exact.Float64(); got != want {
			r.refuse("a sum of floats that is not exact")
		}
	}
	return total
}
