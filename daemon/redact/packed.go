package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"pillard/saltbridge/value"
)

// Python's msgpack nests no deeper.
const maxDepth = 1024

// MaskPacked masks the strings, keys and numbers of one msgpack value. It
// returns nil if they hold no secret. All else keeps its bytes.
func (s *Set) MaskPacked(data []byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.suspects(data) {
		return nil, nil
	}
	r := rewriter{set: s, data: data, reader: bytes.NewReader(data)}
	r.decoder, r.encoder = msgpack.NewDecoder(r.reader), msgpack.NewEncoder(&r.out)
	if err := r.value(0, nil); err != nil || r.reader.Len() > 0 {
		return nil, errors.New("the data to mask is not one msgpack value")
	}
	if r.copied == 0 {
		return nil, nil
	}
	return append(r.out.Bytes(), data[r.copied:]...), nil
}

// suspects lets most data pass on one scan, since msgpack holds strings as they are.
func (s *Set) suspects(data []byte) bool {
	if s.used&(asNumber|wholeString) != 0 {
		return true
	}
	for at := s.next(data, 0); at >= 0; at = s.next(data, at+1) {
		for range s.startingAt(data, at) {
			return true
		}
	}
	return false
}

type rewriter struct {
	set     *Set
	data    []byte
	reader  *bytes.Reader
	decoder *msgpack.Decoder
	encoder *msgpack.Encoder
	// out stands for data up to copied.
	out    bytes.Buffer
	copied int
}

func (r *rewriter) offset() int { return len(r.data) - r.reader.Len() }

// value reads one value. If it is a key, keys counts its dict's masked keys.
func (r *rewriter) value(depth int, keys *map[string]int) error {
	start := r.offset()
	code, err := r.decoder.PeekCode()
	if err != nil || depth > maxDepth {
		return io.ErrUnexpectedEOF
	}
	var text []byte
	switch {
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		var masked map[string]int
		size, err := r.decoder.DecodeMapLen()
		for ; size > 0 && err == nil; size-- {
			if err = r.value(depth+1, &masked); err == nil {
				err = r.value(depth+1, nil)
			}
		}
		return err
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		size, err := r.decoder.DecodeArrayLen()
		for ; size > 0 && err == nil; size-- {
			err = r.value(depth+1, nil)
		}
		return err
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		size, err := r.decoder.DecodeBytesLen()
		if err != nil || size > r.reader.Len() {
			return io.ErrUnexpectedEOF
		}
		text = r.data[r.offset():][:size]
		_, _ = r.reader.Seek(int64(size), io.SeekCurrent)
	case r.set.used&asNumber != 0 && code >= msgpcode.Float && code <= msgpcode.Int64:
		number, err := r.decoder.DecodeInterfaceLoose()
		if err != nil {
			return err
		}
		// A number is masked if it is a secret, not if its digits hold one.
		digits := fmt.Append(nil, number)
		if masked, _ := r.set.mask(digits); len(digits) < minWord || string(masked) != value.Mask {
			return nil
		}
		text = digits
	default:
		return r.decoder.Skip()
	}
	if keys != nil && len(text) < minWord {
		return nil
	}
	text, found := r.set.mask(text)
	if !found {
		return nil
	}
	if keys != nil {
		text = distinct(text, keys)
	}
	r.out.Write(r.data[r.copied:start])
	r.copied = r.offset()
	if msgpcode.IsBin(code) {
		return r.encoder.EncodeBytes(text)
	}
	return r.encoder.EncodeString(string(text))
}

// distinct numbers keys that masking made equal, so that no entry is lost.
func distinct(key []byte, seen *map[string]int) []byte {
	if *seen == nil {
		*seen = map[string]int{}
	}
	(*seen)[string(key)]++
	if count := (*seen)[string(key)]; count > 1 {
		return strconv.AppendInt(append(key, '#'), int64(count), 10)
	}
	return key
}
