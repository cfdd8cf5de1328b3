// Package generate makes random secrets. Each character is drawn without bias
// from crypto/rand, and so is its place.
package generate

import (
	"crypto/rand"
	"crypto/sha3"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// DefaultLength gives about 190 bits.
	DefaultLength = 32
	// MaxLength bounds a recipe's length.
	MaxLength = 4096
	// DefaultSpecials need no escaping in a URL, a shell or a quoted string.
	DefaultSpecials = "-._"

	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

// A Recipe says what a secret is made of. It is stored, so its tags never change.
type Recipe struct {
	Length int `json:"length"`
	// Specials may appear beside letters and digits.
	Specials   string `json:"specials,omitempty"`
	MinLower   int    `json:"min_lower,omitempty"`
	MinUpper   int    `json:"min_upper,omitempty"`
	MinDigits  int    `json:"min_digits,omitempty"`
	MinSpecial int    `json:"min_special,omitempty"`
}

// Check refuses a recipe that no secret can meet.
func (r Recipe) Check() error {
	minimums := []int{r.MinLower, r.MinUpper, r.MinDigits, r.MinSpecial}
	switch sum := r.MinLower + r.MinUpper + r.MinDigits + r.MinSpecial; {
	case r.Length < 1 || r.Length > MaxLength:
		return fmt.Errorf("the length must be from 1 to %d", MaxLength)
	case slices.Min(minimums) < 0:
		return errors.New("a minimum count can't be negative")
	case slices.Max(minimums) > r.Length || sum > r.Length:
		return fmt.Errorf("the minimum counts add up to more than the length, %d", r.Length)
	case r.MinSpecial > 0 && r.Specials == "":
		return errors.New("special characters are required, but none are allowed")
	case strings.ContainsFunc(r.Specials, func(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(lower+upper+digits, c) }):
		return errors.New("special characters must be ASCII punctuation or the space")
	}
	return nil
}

// Make returns a new secret.
func (r Recipe) Make() (string, error) { return r.draw(rand.Reader) }

// Derive returns the secret that a seed and some names determine. Without the seed it can't be
// told from a random one. Stores rely on it, so the result for the same arguments never changes.
func (r Recipe) Derive(seed string, names ...string) (string, error) {
	stream := sha3.NewCSHAKE256(nil, []byte("pillard per-minion secret"))
	for _, part := range append([]string{seed}, names...) {
		fmt.Fprintf(stream, "%d:%s", len(part), part)
	}
	return r.draw(stream)
}

func (r Recipe) draw(random io.Reader) (string, error) {
	if err := r.Check(); err != nil {
		return "", err
	}
	// A character that is named twice must not be twice as likely.
	specials := string(slices.Compact(slices.Sorted(slices.Values([]byte(r.Specials)))))
	out := make([]byte, 0, r.Length)
	draw := func(count int, from string) {
		for range count {
			out = append(out, from[below(random, len(from))])
			last := len(out) - 1
			other := below(random, len(out))
			out[last], out[other] = out[other], out[last]
		}
	}
	draw(r.MinLower, lower)
	draw(r.MinUpper, upper)
	draw(r.MinDigits, digits)
	draw(r.MinSpecial, specials)
	draw(r.Length-len(out), lower+upper+digits+specials)
	return string(out), nil
}

// below draws a number under n. It is not rand.Int, whose use of the bytes may change.
func below(random io.Reader, n int) int {
	const all = 1 << 16
	for {
		var two [2]byte
		_, _ = io.ReadFull(random, two[:]) // Neither source ever fails.
		if drawn := int(binary.BigEndian.Uint16(two[:])); drawn < all-all%n {
			return drawn % n
		}
	}
}
