// Package hashutil has the hashes and encodings that Salt offers both as
// filters and as functions of its module hashutil.
package hashutil

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"slices"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// Digest returns the hash of data in hex.
func Digest(start func() hash.Hash, data []byte) string {
	return hex.EncodeToString(sum(start(), data))
}

func sum(h hash.Hash, data []byte) []byte {
	h.Write(data)
	return h.Sum(nil)
}

// HMAC is hmac_compute.
func HMAC(message, secret []byte) string {
	return hex.EncodeToString(sum(hmac.New(sha256.New, secret), message))
}

// Signed is hmac_signature, whose challenge is in base64.
func Signed(message, secret, challenge []byte) bool {
	return hmac.Equal(base64.StdEncoding.AppendEncode(nil, sum(hmac.New(sha256.New, secret), message)), challenge)
}

// Base64Lines is Python's base64.encodebytes.
func Base64Lines(data []byte) string {
	const bytesPerLine = 57
	var text strings.Builder
	for line := range slices.Chunk(data, bytesPerLine) {
		text.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return text.String()
}

// Base64Decode gives a string if the data is UTF-8, and else value.Bytes. Python
// passes over stray characters, so an error does not say that Salt fails.
func Base64Decode(text []byte) (value.Value, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	switch {
	case err != nil:
		return nil, errors.New("the text is not padded base64")
	case utf8.Valid(data):
		return string(data), nil
	}
	return value.Bytes(data), nil
}
