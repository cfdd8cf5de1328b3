// Package redact finds known secrets in other data, and masks them.
//
// A secret of 6 bytes or more is found anywhere, also escaped or in base64.
// One of 4 or 5 bytes is found as a word of its own, and a shorter one only as
// a whole string. Each line of a longer secret is found by itself too: anywhere
// from 8 bytes, and from 4 bytes as a whole line, such as one of a diff.
package redact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

// A Secret is a value to look for. Of a list or dict, each string and number is looked for.
type Secret struct {
	Name  string
	Value value.Secret
}

// A Set is a fixed set of secrets. It is safe for concurrent use.
//
// An Aho-Corasick table for 10,000 secrets in all their forms would take
// hundreds of megabytes. So a filter on the first four bytes picks the few
// places where a binary search of the patterns is worth making.
type Set struct {
	names    []string
	patterns []pattern // sorted
	filter   *[filterBits / 64]uint64
	buckets  map[uint32][2]int
	whole    map[string]bool
	// numeric says that some secret could be a number.
	numeric bool
}

const filterBits = 1 << 22

func slot(head uint32) (word uint32, bit uint64) {
	hash := head * 0x9e3779b1 >> 10
	return hash / 64, 1 << (hash % 64)
}

// New prepares the search for secrets.
func New(secrets []Secret) *Set {
	s := &Set{filter: new([filterBits / 64]uint64), buckets: map[uint32][2]int{}, whole: map[string]bool{}}
	for _, secret := range secrets {
		s.names = append(s.names, secret.Name)
		s.addValue(secret.Value.Reveal())
	}
	slices.SortFunc(s.patterns, func(a, b pattern) int {
		if order := strings.Compare(a.text, b.text); order != 0 {
			return order
		}
		// Of equal patterns the last is tried first, so that is the one found in most places.
		return cmp.Or(cmp.Compare(b.scope, a.scope), cmp.Compare(a.owner, b.owner), cmp.Compare(a.form, b.form))
	})
	s.patterns = slices.CompactFunc(s.patterns, func(a, b pattern) bool { return a.text == b.text && a.owner == b.owner })
	for i := range s.patterns {
		p := &s.patterns[i]
		for p.prefix = i - 1; p.prefix >= 0 && !strings.HasPrefix(p.text, s.patterns[p.prefix].text); {
			p.prefix = s.patterns[p.prefix].prefix
		}
		head := binary.LittleEndian.Uint32([]byte(p.text[:minWord]))
		word, bit := slot(head)
		s.filter[word] |= bit
		bucket, ok := s.buckets[head]
		if !ok {
			bucket[0] = i
		}
		s.buckets[head] = [2]int{bucket[0], i + 1}
	}
	return s
}

// next returns the first place from at on where a pattern may start, or -1.
func (s *Set) next(text []byte, at int) int {
	filter := s.filter
	for ; at+minWord <= len(text); at++ {
		if word, bit := slot(binary.LittleEndian.Uint32(text[at:])); filter[word]&bit != 0 {
			return at
		}
	}
	return -1
}

// startingAt yields the patterns that start at text[at], the longest first.
// If scoped, they must also have the right surroundings.
func (s *Set) startingAt(text []byte, at int, scoped bool) iter.Seq[*pattern] {
	return func(yield func(*pattern) bool) {
		rest := text[at:]
		bucket := s.buckets[binary.LittleEndian.Uint32(rest)]
		// Whatever is a prefix of rest is one of the last pattern that sorts before rest.
		i := bucket[0] - 1 + sort.Search(bucket[1]-bucket[0], func(i int) bool { return s.patterns[bucket[0]+i].text > string(rest) })
		for ; i >= bucket[0]; i = s.patterns[i].prefix {
			p := &s.patterns[i]
			if end := at + len(p.text); end <= len(text) && p.text == string(text[at:end]) &&
				(!scoped || p.scope.holds(text[:at], text[end:])) && !yield(p) {
				return
			}
		}
	}
}

// Mask returns text with value.Mask for each run of secrets, and whether there
// was one. Valid UTF-8 stays valid. Text itself is not changed.
func (s *Set) Mask(text []byte) ([]byte, bool) {
	if len(text) < minAnywhere && s.whole[string(bytes.TrimSpace(text))] {
		return []byte(value.Mask), true
	}
	var out []byte
	done := 0
	for at := s.next(text, 0); at >= 0; at = s.next(text, at+1) {
		for p := range s.startingAt(text, at, true) {
			start, end := at, at+len(p.text)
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
			break
		}
	}
	if out == nil {
		return text, false
	}
	return append(out, text[done:]...), true
}
