package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"pillard/saltbridge/value"
)

// Python types that msgpack lacks. Stored records use these numbers too.
const (
	extBigInt = 1 // decimal digits
	extTuple  = 2 // a msgpack array
)

// A Path leads from a value to one inside it, by dict keys and list indexes.
type Path []value.Value

// In returns what v holds at the path, or nil.
func (p Path) In(v value.Value) value.Value {
	for _, key := range p {
		if d, ok := v.(*value.Dict); ok {
			v, _ = d.Get(key)
			continue
		}
		items, _ := value.Items(v)
		i, ok := key.(int)
		if !ok || i < 0 || i >= len(items) {
			return nil
		}
		v = items[i]
	}
	return v
}

// Masked encodes v with value.Mask in place of each secret.
func Masked(v value.Value) ([]byte, error) {
	return (&encoder{}).encode(v)
}

// Revealed encodes v with its secrets in clear, and says where they are.
func Revealed(v value.Value) ([]byte, []Path, error) {
	e := encoder{reveal: true}
	data, err := e.encode(v)
	return data, e.secrets, err
}

type encoder struct {
	reveal  bool
	path    Path
	secrets []Path
}

func (e *encoder) encode(v value.Value) ([]byte, error) {
	return pack(func(enc *msgpack.Encoder) error { return e.write(enc, v) })
}

func (e *encoder) write(enc *msgpack.Encoder, v value.Value) error {
	switch v := v.(type) {
	case string:
		return enc.EncodeString(v)
	case nil:
		return enc.EncodeNil()
	case bool:
		return enc.EncodeBool(v)
	case int:
		return enc.EncodeInt(int64(v))
	case float64:
		return enc.EncodeFloat64(v)
	case value.Bytes:
		return enc.EncodeBytes(append([]byte{}, v...))
	case *big.Int:
		if v.IsUint64() {
			return enc.EncodeUint(v.Uint64())
		}
		return writeExt(enc, extBigInt, v.Append(nil, 10))
	case value.Tuple:
		items, err := e.encode(&value.List{Items: v})
		return errors.Join(err, writeExt(enc, extTuple, items))
	case *value.List:
		err := enc.EncodeArrayLen(len(v.Items))
		for i := 0; err == nil && i < len(v.Items); i++ {
			err = e.child(enc, i, v.Items[i])
		}
		return err
	case *value.Dict:
		entries := v.Entries()
		err := enc.EncodeMapLen(len(entries))
		for i := 0; err == nil && i < len(entries); i++ {
			if err = e.write(enc, entries[i].Key); err == nil {
				err = e.child(enc, entries[i].Key, entries[i].Value)
			}
		}
		return err
	case value.Secret:
		if !e.reveal {
			return enc.EncodeString(value.Mask)
		}
		e.secrets = append(e.secrets, slices.Clone(e.path))
		return e.write(enc, v.Reveal())
	}
	return fmt.Errorf("a value of type %T can't be sent", v)
}

func (e *encoder) child(enc *msgpack.Encoder, key, v value.Value) error {
	e.path = append(e.path, key)
	err := e.write(enc, v)
	e.path = e.path[:len(e.path)-1]
	return err
}

func writeExt(enc *msgpack.Encoder, kind int8, body []byte) error {
	if err := enc.EncodeExtHeader(kind, len(body)); err != nil {
		return err
	}
	_, err := enc.Writer().Write(body)
	return err
}

// Decode reads one value that nests no deeper than maxDepth. Its errors quote
// none of the data.
func Decode(data []byte, maxDepth int) (value.Value, error) {
	return decode(data, maxDepth, decoder.read)
}

// DecodeSome reads a map, and passes over all but the keys that are wanted.
func DecodeSome(data []byte, wanted map[string]bool, maxDepth int) (*value.Dict, error) {
	dict := &value.Dict{}
	_, err := decode(data, maxDepth, func(d decoder, depth int) (value.Value, error) {
		n, err := d.fits(d.DecodeMapLen())
		for ; err == nil && n > 0; n-- {
			var key []byte
			if key, err = d.skip(); err == nil && key != nil && wanted[string(key)] {
				var v value.Value
				v, err = d.read(depth - 1)
				dict.Set(string(key), v)
			} else if err == nil {
				_, err = d.skip()
			}
		}
		return nil, err
	})
	return dict, err
}

// skip passes over a value, without recursion. If it is a string, it returns its bytes.
func (d decoder) skip() (text []byte, err error) {
	for count, whole := 1, true; err == nil && count > 0; count-- {
		var n int
		at := len(d.data) - d.rest.Len()
		switch text = nil; {
		case at == len(d.data):
			return nil, errShort
		case msgpcode.IsString(d.data[at]):
			if text, err = d.bytes(); !whole {
				text = nil
			}
		case isMap(d.data[at]):
			n, err = d.fits(d.DecodeMapLen())
			count, whole = count+2*n, false
		case isArray(d.data[at]):
			n, err = d.fits(d.DecodeArrayLen())
			count, whole = count+n, false
		default:
			err = d.Skip()
		}
	}
	return text, err
}

func decode(data []byte, maxDepth int, read func(decoder, int) (value.Value, error)) (value.Value, error) {
	d := decoder{Decoder: msgpack.GetDecoder(), data: data, rest: bytes.NewReader(data)}
	defer msgpack.PutDecoder(d.Decoder)
	d.Reset(d.rest)
	v, err := read(d, maxDepth)
	if errors.Is(err, errTooDeep) {
		return nil, fmt.Errorf("%w of %d levels", err, maxDepth)
	}
	if err == nil && d.rest.Len() > 0 {
		return nil, errors.New("bytes follow the value")
	}
	return v, err
}

var (
	errTooDeep = errors.New("a value is nested past the limit")
	errShort   = errors.New("a value is longer than its message")
)

type decoder struct {
	*msgpack.Decoder
	data []byte
	rest *bytes.Reader
}

func (d decoder) read(depth int) (value.Value, error) {
	c, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case depth < 0:
		return nil, errTooDeep
	case msgpcode.IsString(c):
		return d.text()
	case isMap(c):
		return d.dict(depth)
	case isArray(c):
		return d.list(depth)
	case msgpcode.IsBin(c):
		s, err := d.text()
		return value.Bytes(s), err
	case msgpcode.IsExt(c):
		return d.ext(depth)
	case c == msgpcode.Nil:
		return nil, d.DecodeNil()
	case c == msgpcode.True, c == msgpcode.False:
		return d.DecodeBool()
	case c == msgpcode.Float, c == msgpcode.Double:
		return d.DecodeFloat64()
	case c == msgpcode.Uint64:
		n, err := d.DecodeUint64()
		if n > math.MaxInt64 {
			return new(big.Int).SetUint64(n), err
		}
		return int(n), err
	}
	return d.DecodeInt()
}

func isMap(c byte) bool { return msgpcode.IsFixedMap(c) || c == msgpcode.Map16 || c == msgpcode.Map32 }

func isArray(c byte) bool {
	return msgpcode.IsFixedArray(c) || c == msgpcode.Array16 || c == msgpcode.Array32
}

// fits refuses a length that the rest of the message can't hold, and the -1 that stands for nil.
func (d decoder) fits(n int, err error) (int, error) {
	if err == nil && (n < 0 || n > d.rest.Len()) {
		return 0, errShort
	}
	return n, err
}

func (d decoder) text() (string, error) {
	data, err := d.bytes()
	return string(data), err
}

func (d decoder) bytes() ([]byte, error) {
	n, err := d.fits(d.DecodeBytesLen())
	if err != nil {
		return nil, err
	}
	end, err := d.rest.Seek(int64(n), io.SeekCurrent)
	return d.data[int(end)-n : end], err
}

// Room reserved on a header's word alone, which nested headers could multiply.
const trustedLen = 1024

func (d decoder) list(depth int) (*value.List, error) {
	n, err := d.fits(d.DecodeArrayLen())
	if err != nil {
		return nil, err
	}
	items := make([]value.Value, 0, min(n, trustedLen))
	for range n {
		item, err := d.read(depth - 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return value.NewList(items...), nil
}

func (d decoder) dict(depth int) (*value.Dict, error) {
	n, err := d.fits(d.DecodeMapLen())
	if err != nil {
		return nil, err
	}
	dict := value.NewDict(min(n, trustedLen))
	for range n {
		k, err := d.read(depth - 1)
		if err != nil {
			return nil, err
		}
		if !value.Hashable(k) {
			return nil, errors.New("a list or map is used as a key")
		}
		v, err := d.read(depth - 1)
		if err != nil {
			return nil, err
		}
		dict.Set(k, v)
	}
	return dict, nil
}

func (d decoder) ext(depth int) (value.Value, error) {
	kind, size, err := d.DecodeExtHeader()
	if size, err = d.fits(size, err); err != nil {
		return nil, err
	}
	switch {
	case kind == extTuple:
		list, err := d.list(depth)
		if err != nil {
			return nil, err
		}
		return value.Tuple(list.Items), nil
	case kind == extBigInt && size <= value.MaxDigits+1:
		digits := make([]byte, size)
		if err := d.ReadFull(digits); err != nil {
			return nil, err
		}
		if n, ok := new(big.Int).SetString(string(digits), 10); ok {
			return value.Int(n), nil
		}
	}
	return nil, fmt.Errorf("extension type %d is unknown or malformed", kind)
}
