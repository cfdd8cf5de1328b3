package jinja

import (
	"unicode/utf8"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// sameInEncoding checks that s is the same as text and as bytes in the encoding.
func (r *renderer) sameInEncoding(s string, encoding value.Value) string {
	switch r.lower(r.text(encoding)) {
	case "utf-8", "utf8":
		if utf8.ValidString(s) {
			return s
		}
	case "ascii", "latin-1", "latin1":
		if pystr.IsASCII(s) {
			return s
		}
	}
	r.refuse("this encoding")
	return ""
}

func bytesMethods() methods {
	return leftToSalt(methods{
		"decode": def("encoding", func(r *renderer, a []value.Value) value.Value {
			r.payForScalar(a[0])
			return r.sameInEncoding(string(receiver[value.Bytes](a)), a[1])
		}, "utf-8"),
	}, `capitalize center count endswith expandtabs find fromhex hex index isalnum isalpha isascii isdigit islower isspace
		istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust
		rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill`)
}

// bytesOf is Salt's to_bytes.
func (r *renderer) bytesOf(v value.Value) []byte {
	b, ok := v.(value.Bytes)
	if !ok {
		b = value.Bytes(r.text(v))
	}
	r.grow(len(b))
	return []byte(b)
}

// decoded is Salt's to_unicode, which leaves all but bytes alone.
func (r *renderer) decoded(v value.Value) value.Value {
	if b, ok := v.(value.Bytes); ok {
		return r.sameInEncoding(string(b), "utf-8")
	}
	return v
}
