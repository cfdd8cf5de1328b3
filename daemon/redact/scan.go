package redact

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// A Find is the first place where a stream holds one secret.
type Find struct {
	Secret string
	Form   Form
	Line   int
}

// A Scanner searches streams, one at a time, in bounded memory.
type Scanner struct {
	set    *Set
	buffer []byte
}

// Scanner returns a scanner for the set's secrets.
func (s *Set) Scanner() *Scanner { return &Scanner{s, make([]byte, 1<<20)} }

// Scan returns what it found, even with an error. Secrets under 4 bytes are not looked for.
func (s *Scanner) Scan(ctx context.Context, r io.Reader) ([]Find, error) {
	var finds []Find
	seen := map[int]bool{}
	// The buffer is searched from the place from on, which is on line number line.
	for kept, from, line := 0, 0, 1; ; {
		n, err := io.ReadFull(r, s.buffer[kept:])
		text := s.buffer[:kept+n]
		until := len(text)
		if err == nil {
			until -= maxPattern + maxIndent
		}
		for at := s.set.next(text, from); at >= 0 && at < until; at = s.set.next(text, at+1) {
			for p := range s.set.startingAt(text, at, true) {
				if !seen[p.owner] {
					seen[p.owner] = true
					line, from = line+bytes.Count(text[from:at], []byte{'\n'}), at
					finds = append(finds, Find{s.set.names[p.owner], p.form, line})
				}
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return finds, nil
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return finds, err
		}
		line += bytes.Count(text[from:until], []byte{'\n'})
		kept, from = copy(s.buffer, text[until-maxIndent:]), maxIndent
	}
}
