// Package redact finds known secrets in other data, and masks them.
//
// A secret of 6 bytes or more is found anywhere, also escaped or in base64.
// One of 4 or 5 bytes is found as a word of its own, and a shorter one only as
// a whole string. Each line of a longer secret is found by itself too: anywhere
// from 8 bytes, and from 4 bytes as a whole line, such as one of a diff.
//
// The search needs only a secret's Fingerprint, so a secret can be erased and still be found.
package redact

import (
	"bytes"
	"iter"
	"sync"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// A Set is the secrets to find. Adding one costs the same however many there
// are. A Set is safe for concurrent use.
//
// At each place in a text, a quick hash of the next bytes picks the few lengths
// for which a strong hash is worth computing.
type Set struct {
	mu          sync.RWMutex
	short, long anchors
	// scopes holds each pattern by its sum.
	scopes map[uint64]scope
	// used is all the scopes that any pattern has.
	used scope
}

// New returns a set of some secrets. Of a list or dict, each string and number is looked for.
func New(secrets ...value.Secret) *Set {
	s := &Set{short: newAnchors(), long: newAnchors(), scopes: map[uint64]scope{}}
	for _, secret := range secrets {
		s.Add(FingerprintOf(secret))
	}
	return s
}

// Add makes the set find one more secret.
func (s *Set) Add(f Fingerprint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range f.patterns() {
		s.scopes[p.sum] |= p.scope
		s.used |= p.scope
		switch {
		case p.length >= longAnchor:
			s.long.add(p.anchor, p.length)
		case p.length >= minWord:
			s.short.add(p.anchor, p.length)
		}
	}
}

// next returns the first place from at on where a pattern may start, or -1.
func (s *Set) next(text []byte, at int) int {
	short, long := s.short.filter, s.long.filter
	for ; at+longAnchor <= len(text); at++ {
		if head := text[at : at+longAnchor]; mayHold(short, anchorOfShort(head)) || mayHold(long, anchorOfLong(head)) {
			return at
		}
	}
	for ; at+minWord <= len(text); at++ {
		if mayHold(short, anchorOfShort(text[at:])) {
			return at
		}
	}
	return -1
}

// startingAt yields the length and the sum of each pattern that starts at text[at], whatever surrounds it.
func (s *Set) startingAt(text []byte, at int) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		rest := text[at:]
		lengths := s.short.lengths[anchorOfShort(rest)]
		if len(rest) >= longAnchor {
			lengths += s.long.lengths[anchorOfLong(rest)]
		}
		for i := range len(lengths) {
			length := int(lengths[i]) + 1
			if length > len(rest) {
				continue
			}
			if sum := sumOf(rest[:length]); s.scopes[sum] != 0 && !yield(length, sum) {
				return
			}
		}
	}
}

// Mask returns text with value.Mask for each run of secrets, and whether there
// was one. Valid UTF-8 stays valid. Text itself is not changed.
func (s *Set) Mask(text []byte) ([]byte, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.mask(text)
}

func (s *Set) mask(text []byte) ([]byte, bool) {
	if s.used&wholeString != 0 && len(text) < minAnywhere && s.scopes[sumOf(bytes.TrimSpace(text))]&wholeString != 0 {
		return []byte(value.Mask), true
	}
	var out []byte
	done := 0
	for at := s.next(text, 0); at >= 0; at = s.next(text, at+1) {
		start, end := at, at
		for length, sum := range s.startingAt(text, at) {
			if s.scopes[sum].holds(text[:at], text[at+length:]) {
				end = max(end, at+length)
			}
		}
		if end == at {
			continue
		}
		for start > max(done, at-utf8.UTFMax) && !utf8.RuneStart(text[start]) {
			start--
		}
		for limit := min(len(text), end+utf8.UTFMax); end < limit && !utf8.RuneStart(text[end]); {
			end++
		}
		if start > done || out == nil {
			out = append(append(out, text[done:start]...), value.Mask...)
		}
		done = max(done, end)
	}
	if out == nil {
		return text, false
	}
	return append(out, text[done:]...), true
}
