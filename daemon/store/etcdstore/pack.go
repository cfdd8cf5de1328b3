package etcdstore

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"slices"
	"strconv"

	"pillard/daemon/envelope"
	"pillard/saltbridge/wire"
)

const (
	// packBytes is a trade-off: a write rewrites whole packs, but small packs need many keys.
	packBytes = 8 << 10
	// partBytes is the most that one key holds.
	partBytes = 64 << 10
)

// A part's first byte says whether the pack goes on under the next number.
const lastPart, morePart = 0, 1

// A tag is a pack's random ID. The head's checksum is the XOR of all tags. They are
// encrypted, so without the key no one can find another set of packs with the same sum.
type tag [16]byte

func (t *tag) toggle(packs ...*pack) {
	for _, p := range packs {
		subtle.XORBytes(t[:], t[:], p.tag[:])
	}
}

// A span is the pack numbers from From up to, but not including, To.
type span struct{ From, To uint64 }

type pack struct {
	span
	tag  tag
	keys []string
}

type packForm struct {
	Tag  tag      `json:"tag"`
	Keys []string `json:"keys"`
	Data [][]byte `json:"data"`
}

func packLabel(number uint64) envelope.Label { return label(packKeys, strconv.FormatUint(number, 10)) }

// makePacks encrypts the rows of names, leaving out those that were deleted. The parts are numbered from first.
func (w *Write) makePacks(names []string, first uint64) (packs []*pack, parts [][]byte, err error) {
	var (
		form packForm
		size int
	)
	flush := func() {
		if len(form.Keys) == 0 || err != nil {
			return
		}
		_, _ = rand.Read(form.Tag[:]) // never fails
		var plain []byte
		plain, err = wire.Marshal(form)
		from := first + uint64(len(parts))
		for part := range slices.Chunk(w.Keys.Seal(w.KEK, packLabel(from), plain), partBytes) {
			parts = append(parts, slices.Concat([]byte{morePart}, part))
		}
		parts[len(parts)-1][0] = lastPart
		packs = append(packs, &pack{span{from, first + uint64(len(parts))}, form.Tag, form.Keys})
		form, size = packForm{}, 0
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		data := w.Row(name)
		if data == nil {
			continue
		}
		if size+len(name)+len(data) > packBytes {
			flush()
		}
		form.Keys, form.Data, size = append(form.Keys, name), append(form.Data, data), size+len(name)+len(data)
	}
	flush()
	return packs, parts, err
}

// addPack opens a pack into d, and reports whether it could.
func (d *Delta) addPack(keys *envelope.Keyring, at span, sealed []byte) bool {
	var form packForm
	plain, err := keys.Open(packLabel(at.From), sealed)
	if err != nil || wire.Unmarshal(plain, &form) != nil || len(form.Keys) != len(form.Data) {
		return false
	}
	for i, key := range form.Keys {
		d.Rows[key] = form.Data[i]
	}
	d.added = append(d.added, &pack{at, form.Tag, form.Keys})
	return true
}

// encodeSpans writes sorted spans as the distances between their ends.
func encodeSpans(spans []span) (data []byte) {
	var at uint64
	for _, s := range spans {
		data, at = binary.AppendUvarint(binary.AppendUvarint(data, s.From-at), s.To-s.From), s.To
	}
	return data
}

// decodeSpans stops at damage, which the head's sum then shows.
func decodeSpans(data []byte) (spans []span) {
	var at uint64
	for {
		var ends [2]uint64
		for i := range ends {
			step, n := binary.Uvarint(data)
			if n <= 0 || at+step < at {
				return spans
			}
			data, at = data[n:], at+step
			ends[i] = at
		}
		spans = append(spans, span{ends[0], ends[1]})
	}
}
