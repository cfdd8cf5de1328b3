package secrets

import (
	"io"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
)

// An upload reads the caller's files in turn, asking for their pieces as it needs them.
type upload struct {
	*gate.Call
	pieces []value.Value
	ended  bool
}

// peek returns the next piece's name, which is empty within a file.
func (u *upload) peek() (string, error) {
	if len(u.pieces) == 0 && !u.ended {
		answer, err := u.Peer.Ask(u.Ctx, ops.AskPieces, nil)
		if err != nil {
			// Not wrapped: a caller that hangs up must not look like the end of a file.
			return "", errs.Errorf(errs.Unavailable, "can't get the files to search: %v", err)
		}
		if list, ok := answer.(*value.List); ok {
			u.pieces = list.Items
		}
		u.ended = len(u.pieces) == 0
	}
	if u.ended {
		return "", io.EOF
	}
	if len(u.pieces) >= 2 {
		name, named := u.pieces[0].(string)
		if _, hasBytes := u.pieces[1].(value.Bytes); named && hasBytes {
			return name, nil
		}
	}
	return "", errs.Errorf(errs.Protocol, "a piece of a file is not a name and bytes")
}

// next starts the next file.
func (u *upload) next() (string, error) {
	name, err := u.peek()
	if err == nil {
		u.pieces[0] = ""
	}
	return name, err
}

func (u *upload) Read(p []byte) (int, error) {
	name, err := u.peek()
	if err != nil {
		return 0, err
	}
	if name != "" {
		return 0, io.EOF
	}
	data := u.pieces[1].(value.Bytes)
	n := copy(p, data)
	if u.pieces[1] = data[n:]; n == len(data) {
		u.pieces = u.pieces[2:]
	}
	return n, nil
}
