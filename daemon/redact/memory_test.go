package redact

import (
	"fmt"
	"testing"

	"pillard/saltbridge/value"
)

func TestMemory(t *testing.T) {
	secret := func(text string) Secret { return Secret{Value: value.Conceal(text)} }
	m := NewMemory(2000)
	m.Pin([]Secret{secret("first!")})
	set := m.Set()
	m.Note(secret("first!"))
	if m.Pin([]Secret{secret("first!")}); m.Set() != set {
		t.Error("the set was made again for no new secret")
	}
	m.Pin([]Secret{secret("second")})
	m.Note(secret("third!"))
	if got := m.Set().maskString("first! second third!"); got != "******* ******* *******" {
		t.Error(got)
	}
	for i := range 100 {
		m.Note(secret(fmt.Sprint("flood-", i)))
	}
	if got := m.Set().maskString("first! second flood-99"); got != "first! ******* *******" || len(m.Secrets()) > 10 {
		t.Errorf("%s, with %d secrets kept", got, len(m.Secrets()))
	}
}
