package jinja

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"

	"pillard/saltbridge/hashutil"
	"pillard/saltbridge/value"
)

func hashFilters() methods {
	return methods{
		"md5": digest(md5.New), "sha1": digest(sha1.New), "sha256": digest(sha256.New), "sha512": digest(sha512.New),
		"hmac_compute": def("shared_secret", func(r *renderer, a []value.Value) value.Value {
			return hashutil.HMAC(r.bytesOf(a[0]), r.bytesOf(a[1]))
		}),
		"hmac": def("shared_secret challenge_hmac", func(r *renderer, a []value.Value) value.Value {
			return hashutil.Signed(r.bytesOf(a[0]), r.bytesOf(a[1]), r.bytesOf(a[2]))
		}),
		"uuid": unary(saltUUID),
		"base64_encode": unary(func(r *renderer, v value.Value) string {
			return r.paidFor(base64.StdEncoding.EncodeToString(r.bytesOf(v)))
		}),
		"base64_decode": unary(func(r *renderer, v value.Value) value.Value { return r.must(hashutil.Base64Decode(r.bytesOf(v))) }),
	}
}

func digest(start func() hash.Hash) *builtin {
	return unary(func(r *renderer, v value.Value) string { return hashutil.Digest(start, r.bytesOf(v)) })
}

// saltUUID is a UUID of version 5 in Salt's own namespace.
func saltUUID(r *renderer, v value.Value) string {
	const namespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"
	id := sha1.Sum([]byte(namespace + r.text(r.decoded(v))))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}
