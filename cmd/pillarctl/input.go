package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"pillard/daemon/formats"
	"pillard/saltbridge/errs"
)

// No more is read than the daemon takes in one frame, unless its limits were raised.
const maxInput = 128 << 20

// readFile reads a file, or standard input for "-".
func (c *cli) readFile(path string) ([]byte, error) { return c.readFileUpTo(path, maxInput) }

func (c *cli) readFileUpTo(path string, limit int64) ([]byte, error) {
	f := c.in
	if path != "-" {
		var err error
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, errs.Errorf(errs.TooLarge, "the input is larger than the limit of %d MiB", limit>>20)
	}
	return data, err
}

// readValue reads standard input. Unless exact is set, it treats text as formats.TrimSecret does.
func (c *cli) readValue(exact bool) ([]byte, error) {
	data, err := c.readFile("-")
	if exact || err != nil {
		return data, err
	}
	return c.trimValue(data), nil
}

// trimValue warns of binary data, which may be text in an encoding that can't be recognised.
func (c *cli) trimValue(data []byte) []byte {
	if data = formats.TrimSecret(data); !formats.IsText(data) {
		c.note("the input is not UTF-8 text, so its bytes are kept as they are: if it is text, save it as UTF-8; if not, --exact hides this note")
	}
	return data
}

// readSecret is readValue, but at a terminal it asks twice without echo.
func (c *cli) readSecret(name string, exact bool) ([]byte, error) {
	if !isTerminal(c.in) {
		return c.readValue(exact)
	}
	var typed [2][]byte
	for i, prompt := range []string{"Value of " + errs.Printable(name), "Again"} {
		fmt.Fprintf(c.errOut, "%s: ", prompt)
		var err error
		typed[i], err = term.ReadPassword(int(c.in.Fd()))
		if fmt.Fprintln(c.errOut); err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(typed[0], typed[1]) {
		return nil, errs.Errorf(errs.Invalid, "the two entries differ, so nothing was stored").WithHint("a secret of several lines must come from a file: < FILE")
	}
	return typed[0], nil
}
