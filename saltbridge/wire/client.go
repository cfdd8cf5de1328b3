package wire

import (
	"errors"
	"math"
	"net"

	"pillard/saltbridge/errs"
)

// DefaultSocket is where the daemon listens unless its config says otherwise.
const DefaultSocket = "/run/pillard/pillard.sock"

// A Client makes calls on one connection, one at a time.
type Client struct {
	// OnNote, if set, receives the notes that come before a result.
	OnNote func(note Raw) error
	// OnAsk, if set, answers hand-backs.
	OnAsk     func(op string, args Raw) (any, error)
	conn      *Conn
	transport Transport
}

// Dial connects to the daemon's socket.
func Dial(socket string) (*Client, error) {
	c, err := net.Dial("unix", socket)
	if err != nil {
		return nil, errs.Errorf(errs.Unavailable, "can't reach pillard at %s: %v", socket, errors.Unwrap(err)).
			WithHint("start it (systemctl start pillard), or name its socket with --socket or PILLARD_SOCKET")
	}
	return &Client{conn: NewConn(c, math.MaxUint32, 0)}, nil
}

// A Transport makes one call in another way than over the socket. It carries no hand-backs.
type Transport func(op string, args Raw) (notes []Raw, result Raw, err error)

// Over returns a client that calls through transport.
func Over(transport Transport) *Client { return &Client{transport: transport} }

// Close ends the connection.
func (c *Client) Close() error {
	if c.conn == nil {
		return nil
	}
	return c.conn.Close()
}

func (c *Client) callOver(op string, args, result any) error {
	packed, err := Marshal(args)
	if err != nil {
		return err
	}
	notes, body, err := c.transport(op, packed)
	for _, note := range notes {
		if err == nil && c.OnNote != nil {
			err = c.OnNote(note)
		}
	}
	if err != nil {
		return err
	}
	return Unmarshal(body, result)
}

// Call runs an operation and decodes its result into result.
func (c *Client) Call(op string, args, result any) error {
	if c.transport != nil {
		return c.callOver(op, args, result)
	}
	// A daemon that refuses a request may hang up before reading it all, and its reason is the better error.
	if err := c.conn.write(args, Version, op); err != nil {
		if _, hungUp := errors.AsType[*net.OpError](err); !hungUp {
			return err
		}
	}
	for {
		kind, body, err := c.conn.Receive()
		if err != nil {
			return errs.Errorf(errs.Unavailable, "pillard hung up before it answered: %v", err).
				WithHint("see its log; a write may or may not have been made")
		}
		switch kind {
		case KindOK:
			return Unmarshal(body, result)
		case KindError:
			return DecodeError(body)
		case KindAsk:
			err = c.answer(body)
		case KindNote:
			if c.OnNote != nil {
				err = c.OnNote(body)
			}
		default:
			err = errs.Errorf(errs.Protocol, "pillard sent a frame of the unknown kind %q", kind)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) answer(ask Raw) error {
	op, args, err := Split(ask)
	if err != nil {
		return err
	}
	if c.OnAsk == nil {
		return c.conn.Send(KindError, errs.Errorf(errs.Unavailable, "this client is not Salt"))
	}
	answer, err := c.OnAsk(op, args)
	if err != nil {
		return c.conn.Send(KindError, errs.From(err))
	}
	return c.conn.Send(KindOK, answer)
}
