// Package wire is pillard's protocol: msgpack in length-prefixed frames on a
// Unix socket, as docs/dev/protocol.md describes it. It holds both ends' framing,
// the Go client, and the msgpack form of values.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"pillard/saltbridge/errs"
)

// Version is the protocol's version, which each request names.
const Version = 1

// The kinds of frame that answer a request.
const (
	KindOK    = "ok"
	KindError = "error"
	KindNote  = "note"
	KindAsk   = "ask"
)

const (
	headerLen = 4
	// A frame's buffer starts at this size and doubles as its bytes arrive.
	firstChunk = 64 << 10
)

// A Conn reads and writes frames. It is for one goroutine at a time.
type Conn struct {
	net.Conn
	// MaxFrame is the largest frame that is read or written.
	MaxFrame int
	// Stall is how long a frame may take once it has begun. Zero is for ever.
	Stall time.Duration
	in    *bufio.Reader
	// refused is the size of a frame that was too large to read.
	refused int
}

// NewConn returns a Conn on c.
func NewConn(c net.Conn, maxFrame int, stall time.Duration) *Conn {
	return &Conn{Conn: c, MaxFrame: maxFrame, Stall: stall, in: bufio.NewReaderSize(c, 16<<10)}
}

// Await blocks until a frame begins.
func (c *Conn) Await() error {
	_, err := c.in.Peek(1)
	return err
}

func (c *Conn) deadline() time.Time {
	if c.Stall == 0 {
		return time.Time{}
	}
	return time.Now().Add(c.Stall)
}

func (c *Conn) tooLarge(size int) error {
	return errs.Errorf(errs.TooLarge, "a message of %d bytes is past the limit frame_bytes (%d)", size, c.MaxFrame)
}

func (c *Conn) readFrame() ([]byte, error) {
	if c.Stall != 0 {
		_ = c.SetReadDeadline(c.deadline())
		defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	}
	var header [headerLen]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size > c.MaxFrame {
		c.refused = size
		return nil, c.tooLarge(size)
	}
	var frame []byte
	for have := 0; have < size; have = len(frame) {
		more := min(size-have, max(have, firstChunk))
		frame = slices.Grow(frame, more)[:have+more]
		if _, err := io.ReadFull(c.in, frame[have:]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// SkipRefused discards the rest of a frame that was too large. If the connection were
// closed first, a client that is still sending would see a broken pipe and not the error.
func (c *Conn) SkipRefused() {
	_ = c.SetReadDeadline(c.deadline())
	_, _ = c.in.Discard(c.refused)
}

// write sends the array of lead and body. A Raw body is not copied.
func (c *Conn) write(body any, lead ...any) error {
	head, err := Marshal(append(lead, nil))
	if err != nil {
		return err
	}
	head = head[:len(head)-1] // the nil held the body's place
	tail, ok := body.(Raw)
	if !ok {
		if tail, err = Marshal(body); err != nil {
			return err
		}
	}
	size := len(head) + len(tail)
	if size > c.MaxFrame {
		return c.tooLarge(size)
	}
	_ = c.SetWriteDeadline(c.deadline())
	parts := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(size)), head, tail}
	_, err = parts.WriteTo(c.Conn)
	return err
}

// Send writes one frame of a kind.
func (c *Conn) Send(kind string, body any) error { return c.write(body, kind) }

// Receive reads what Send wrote.
func (c *Conn) Receive() (string, Raw, error) {
	frame, err := c.readFrame()
	if err != nil {
		return "", nil, err
	}
	return Split(frame)
}

// Split takes apart an array of a string and a body.
func Split(pair Raw) (string, Raw, error) {
	var name string
	body, err := split(pair, &name)
	return name, body, err
}

// ReceiveRequest reads one request.
func (c *Conn) ReceiveRequest() (op string, args Raw, err error) {
	frame, err := c.readFrame()
	if err != nil {
		return "", nil, err
	}
	if !complete(frame) {
		return "", nil, errs.Errorf(errs.Protocol, "a frame is cut short, or is not msgpack")
	}
	var version int
	args, err = split(frame, &version, &op)
	if version != 0 && version != Version {
		return "", nil, errs.Errorf(errs.Protocol, "the client speaks protocol version %d, and this pillard version %d", version, Version).
			WithHint("install the same release of both, run pillarctl setup, and restart pillard and the master")
	}
	return op, args, err
}

// complete reports whether data holds all that its headers announce. The
// library would allocate on their word alone, and keep the buffer in its pool.
func complete(data []byte) bool {
	rest := bytes.NewReader(data)
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(rest)
	for pending := 1; pending > 0; pending-- {
		var items, size int
		c, err := dec.PeekCode()
		switch {
		case err != nil:
		case isMap(c):
			items, err = dec.DecodeMapLen()
			items *= 2
		case isArray(c):
			items, err = dec.DecodeArrayLen()
		case msgpcode.IsString(c), msgpcode.IsBin(c):
			size, err = dec.DecodeBytesLen()
		case msgpcode.IsExt(c):
			_, size, err = dec.DecodeExtHeader()
		default:
			err = dec.Skip()
		}
		if pending += items; err != nil || size > rest.Len() {
			return false
		}
		_, _ = rest.Seek(int64(size), io.SeekCurrent)
	}
	return true
}

// split decodes an array's leading items into lead, and returns its one remaining item.
func split(frame []byte, lead ...any) (Raw, error) {
	rest := bytes.NewReader(frame)
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(rest)
	n, err := dec.DecodeArrayLen()
	if errors.Join(err, dec.DecodeMulti(lead...)) != nil || n != len(lead)+1 || rest.Len() == 0 {
		return nil, errs.Errorf(errs.Protocol, "a frame is not a msgpack array of %d items of the right types", len(lead)+1)
	}
	return frame[len(frame)-rest.Len():], nil
}

// DecodeError returns the error in the body of a KindError frame.
func DecodeError(body Raw) error {
	var failure errs.Error
	if err := Unmarshal(body, &failure); err != nil {
		return fmt.Errorf("reading an error frame: %w", err)
	}
	return &failure
}
