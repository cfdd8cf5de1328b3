package redact

import "strings"

// anchors says, for the anchor of each pattern, which lengths of text are worth a sum.
type anchors struct {
	// lengths holds each length less one, in a byte.
	lengths map[uint32]string
	// filter is a Bloom filter of the keys of lengths. Its size is a power of two.
	filter []uint64
}

const anchorsPerWord = 2

func newAnchors() anchors {
	return anchors{lengths: map[uint32]string{}, filter: make([]uint64, 256)}
}

func (a *anchors) add(anchor uint32, length int) {
	known, code := a.lengths[anchor], string([]byte{byte(length - 1)})
	if strings.Contains(known, code) {
		return
	}
	a.lengths[anchor] = known + code
	if len(a.lengths) <= anchorsPerWord*len(a.filter) {
		a.mark(anchor)
		return
	}
	a.filter = make([]uint64, 2*len(a.filter))
	for anchor := range a.lengths {
		a.mark(anchor)
	}
}

func (a *anchors) mark(anchor uint32) { a.filter[wordOf(a.filter, anchor)] |= bitsOf(anchor) }

func mayHold(filter []uint64, anchor uint32) bool {
	return ^filter[wordOf(filter, anchor)]&bitsOf(anchor) == 0
}

func wordOf(filter []uint64, anchor uint32) int { return int(anchor>>12) & (len(filter) - 1) }

func bitsOf(anchor uint32) uint64 { return 1<<(anchor&63) | 1<<(anchor>>6&63) }
