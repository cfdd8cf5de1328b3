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

// A Scanner searches streams for named secrets, one stream at a time, in bounded memory.
type Scanner struct {
	set *Set
	// owners holds the secrets that have a pattern, by its sum.
	owners map[uint64][]owner
	buffer []byte
}

type owner struct {
	name  string
	form  Form
	scope scope
}

// NewScanner returns a scanner that has no secret to look for yet.
func NewScanner() *Scanner { return &Scanner{New(), map[uint64][]owner{}, make([]byte, 1<<20)} }

// Add makes the scanner look for a secret. Several may have one name.
func (s *Scanner) Add(name string, f Fingerprint) {
	s.set.Add(f)
	for p := range f.patterns() {
		s.owners[p.sum] = append(s.owners[p.sum], owner{name, p.form, p.scope})
	}
}

// Scan returns what it found, even with an error. Secrets under 4 bytes are not looked for.
func (s *Scanner) Scan(ctx context.Context, r io.Reader) ([]Find, error) {
	var finds []Find
	seen := map[string]bool{}
	// The buffer is searched from the place from on, which is on line number line.
	for kept, from, line := 0, 0, 1; ; {
		n, err := io.ReadFull(r, s.buffer[kept:])
		text := s.buffer[:kept+n]
		until := len(text)
		if err == nil {
			until -= maxPattern + maxIndent
		}
		for at := s.set.next(text, from); at >= 0 && at < until; at = s.set.next(text, at+1) {
			for length, sum := range s.set.startingAt(text, at) {
				for _, o := range s.owners[sum] {
					if !seen[o.name] && o.scope.holds(text[:at], text[at+length:]) {
						seen[o.name] = true
						line, from = line+bytes.Count(text[from:at], []byte{'\n'}), at
						finds = append(finds, Find{o.name, o.form, line})
					}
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
