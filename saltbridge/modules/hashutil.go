package modules

import (
	"crypto/md5" //nolint:gosec // Salt's function is named for it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"

	"pillard/saltbridge/hashutil"
	"pillard/saltbridge/value"
)

// bytes is Salt's to_bytes, charged for as long as it takes to hash or encode.
func (c *call) bytes(name string) []byte {
	data, ok := c.arg(name).(value.Bytes)
	if !ok {
		data = value.Bytes(c.text(name))
	}
	if !c.check(c.Budget.Grow(2 * len(data))) {
		return nil
	}
	return []byte(data)
}

func base64Encode(c *call) value.Value { return base64.StdEncoding.EncodeToString(c.bytes("instr")) }

func base64Lines(c *call) value.Value { return hashutil.Base64Lines(c.bytes("instr")) }

func base64Decode(c *call) value.Value {
	v, err := hashutil.Base64Decode(c.bytes("instr"))
	c.check(err)
	return v
}

func (c *call) digest(checksum string) value.Value {
	start, known := map[string]func() hash.Hash{"md5": md5.New, "sha256": sha256.New, "sha512": sha512.New}[checksum]
	if !known {
		return c.refuse("the checksum is unknown")
	}
	return hashutil.Digest(start, c.bytes("instr"))
}

func hmacCompute(c *call) value.Value {
	return hashutil.HMAC(c.bytes("string"), c.bytes("shared_secret"))
}

func hmacSignature(c *call) value.Value {
	return hashutil.Signed(c.bytes("string"), c.bytes("shared_secret"), c.bytes("challenge_hmac"))
}
