package store

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"pillard/daemon/envelope"
)

// Encryption detects a change to a row when the row is opened. But nobody opens a row
// whose key was damaged, or that is gone, and its minions would get a lower layer's
// value. So each commit stores checksums over all rows, and each start verifies them.
// They detect accidents, not attacks.
type checksums struct {
	// keys covers the rows' keys, and rows covers their data too.
	keys, rows uint64
}

// toggle adds a row, or removes one that was added.
func (c *checksums) toggle(key string, data []byte) {
	hash := xxhash.Sum64String(key)
	c.keys ^= hash
	c.rows ^= (hash | 1) * xxhash.Sum64(data)
}

func (c *checksums) encode(txID int) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, []uint64{uint64(txID), c.keys, c.rows}) // These have a fixed size.
	return data
}

// decodeChecksums also reports whether the commit txID wrote them.
func decodeChecksums(data []byte, txID int) (sums *checksums, current bool) {
	var fields [3]uint64
	if _, err := binary.Decode(data, binary.BigEndian, &fields); err != nil {
		return nil, false
	}
	return &checksums{fields[1], fields[2]}, fields[0] == uint64(txID)
}

// flipOneBit flips the one bit of data that makes fits true, and reports whether there is one.
func flipOneBit(data []byte, fits func() bool) bool {
	for bit := range 8 * len(data) {
		if data[bit/8] ^= 1 << (bit % 8); fits() {
			return true
		}
		data[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

// The search for a flipped bit is quadratic in a key's length, and with
// the wrong key file no row fits its key. So both are limited.
const maxRepairs, maxRepairedKey = 16, 256

// A verified is a file's rows, with what was found wrong.
type verified struct {
	view *View
	// repairs describes the rows that were moved back to their keys.
	repairs []string
	// strays are the rows that may have been written under another key. They are in view too, if their key was free.
	strays []*row
	// fault says why some rows may be missing or old, if they may be.
	fault string
}

// verify builds the view of c, and compares it with the checksums.
func (c *contents) verify(keys *envelope.Keyring) *verified {
	v := &verified{view: emptyView(keys)}
	var found checksums
	for _, r := range c.rows {
		found.toggle(r.key, r.data)
	}
	intact := c.sums != nil && found == *c.sums
	for _, r := range c.rows {
		if intact || v.placeRow(r) {
			v.view.set(r.key, r.data)
		}
	}
	if intact {
		return v
	}
	withoutStrays := v.view.sums
	for _, r := range v.strays {
		if _, taken := v.view.rows.Get(r.key); !taken {
			v.view.set(r.key, r.data)
		}
	}
	// If all keys are there, a damaged row fails its own minions and no others.
	allKeys := c.sums != nil && (v.view.sums.keys == c.sums.keys || withoutStrays.keys == c.sums.keys)
	switch {
	case !allKeys && len(v.strays) > 0:
		v.fault = fmt.Sprintf("%s does not open, and may belong elsewhere", describe(v.strays[0].key))
	case !allKeys && c.current:
		v.fault = "some rows are missing or were added"
	case c.current && v.view.sums != *c.sums && len(v.view.damagedRows()) == 0:
		v.fault = "some rows are not as they were last written"
	}
	return v
}

// placeRow reports whether r was written under its key, after undoing a flipped bit in that.
// The key is authenticated with the data, so a wrong repair is not possible.
func (v *verified) placeRow(r *row) bool {
	key := []byte(r.key)
	fits := func() bool { return v.view.keys.Fits(label(string(key), r.secret()), r.sealed()) }
	if fits() {
		return true
	}
	if len(v.repairs)+len(v.strays) < maxRepairs && len(key) <= maxRepairedKey && flipOneBit(key, fits) {
		r.key = string(key)
		v.repairs = append(v.repairs, "a flipped bit in the name of "+describe(r.key))
		return true
	}
	v.strays = append(v.strays, r)
	return false
}
