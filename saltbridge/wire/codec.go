package wire

import (
	"bytes"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// Raw is msgpack that is sent as it is.
type Raw = msgpack.RawMessage

// Marshal encodes v, naming struct fields by their json tags.
func Marshal(v any) ([]byte, error) {
	return pack(func(enc *msgpack.Encoder) error {
		enc.SetCustomStructTag("json")
		enc.UseCompactInts(true)
		return enc.Encode(v)
	})
}

// A buffer that grows from nothing allocates several times what it ends up holding.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A larger buffer would stay in the pool for as long as there is traffic.
const maxPooled = 4 << 20

// pack returns what write encodes.
func pack(write func(*msgpack.Encoder) error) ([]byte, error) {
	buf, enc := buffers.Get().(*bytes.Buffer), msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	buf.Reset()
	enc.Reset(buf)
	err := write(enc)
	if buf.Cap() > maxPooled {
		return buf.Bytes(), err
	}
	defer buffers.Put(buf)
	return bytes.Clone(buf.Bytes()), err
}

// Unmarshal is the reverse of Marshal. It refuses a field that v lacks.
func Unmarshal(data []byte, v any) error {
	if raw, ok := v.(*Raw); ok {
		*raw = data
		return nil
	}
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data))
	dec.SetCustomStructTag("json")
	// This also keeps the library from skipping a field, which it does by unbounded recursion.
	dec.DisallowUnknownFields(true)
	return dec.Decode(v)
}
