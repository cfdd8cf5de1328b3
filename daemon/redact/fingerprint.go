package redact

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"math/bits"

	"pillard/saltbridge/value"
)

// A Fingerprint recognises one secret in all its forms, and can't be turned
// back into it. It does confirm a guess, and it gives away lengths and the
// first four bytes of any text under 16 bytes, so store it encrypted.
//
// It is a list of patterns. Their layout, anchors and sums belong to the store's format.
type Fingerprint []byte

// FingerprintOf covers each string and number in secret.
func FingerprintOf(secret value.Secret) Fingerprint {
	var f Fingerprint
	f.addValue(secret)
	return f
}

// A pattern stands for one text to find.
type pattern struct {
	// anchor is a quick hash of the text's start, and sum a strong one of all of it.
	anchor uint32
	sum    uint64
	length int
	form   Form
	scope  scope
}

const (
	patternBytes = 4 + 8 + 1 + 1 + 1
	// A text of at least this length is anchored by that many bytes, and a shorter one by minWord.
	longAnchor = 16
)

// add appends the pattern of a text of 1 to maxPattern bytes.
func (f *Fingerprint) add(text []byte, form Form, scope scope) {
	var anchor uint32
	switch {
	case len(text) >= longAnchor:
		anchor = anchorOfLong(text)
	case len(text) >= minWord:
		anchor = anchorOfShort(text)
	}
	*f = binary.LittleEndian.AppendUint32(*f, anchor)
	*f = binary.LittleEndian.AppendUint64(*f, sumOf(text))
	*f = append(*f, byte(len(text)-1), byte(form), byte(scope))
}

func (f Fingerprint) patterns() iter.Seq[pattern] {
	return func(yield func(pattern) bool) {
		for ; len(f) >= patternBytes; f = f[patternBytes:] {
			if !yield(pattern{binary.LittleEndian.Uint32(f), binary.LittleEndian.Uint64(f[4:]), int(f[12]) + 1, Form(f[13]), scope(f[14])}) {
				return
			}
		}
	}
}

func sumOf(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

func anchorOfShort(text []byte) uint32 {
	return uint32(uint64(binary.LittleEndian.Uint32(text)) * 0x9e3779b97f4a7c15 >> 32)
}

func anchorOfLong(text []byte) uint32 {
	high, low := bits.Mul64(binary.LittleEndian.Uint64(text)^0xa0761d6478bd642f, binary.LittleEndian.Uint64(text[8:])^0xe7037ed1a0b428db)
	return uint32((high ^ low) >> 16)
}
