package gpg

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

const (
	curve = "future-default" // cv25519

	renderer = `
import sys
import salt.renderers.gpg as gpg
gpg.__salt__ = {}
gpg.__opts__ = {"gpg_keydir": sys.argv[1], "conf_file": "", "gpg_decrypt_must_succeed": True}
answer = gpg.render
`
)

func keyring(t testing.TB, home gpgtest.Home) *Keyring {
	keys, err := NewKeyring([]byte(home.Run("", "--export-secret-keys")))
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestSameAsSalt(t *testing.T) {
	home := gpgtest.New(t, curve)
	home.Run("", "--passphrase", "", "--quick-generate-key", "rsa3072", "rsa3072", "encr", "never")
	keys, oracle := keyring(t, home), salttest.Start(t, renderer, home.Dir)
	tally := oracle.Tally(t, 0.3)
	check := func(c value.Value) error {
		got, _, err := Render(keys, value.DeepCopy(c))
		tally.Check(c, value.Revealed(got), err)
		return err
	}

	m := home.Encrypt("one", curve, "--comment", "a note")
	shared := value.NewList(m)
	decided := []value.Value{
		"plain\n", Begin, value.Bytes("text"), value.Bytes("\xff"), value.Bytes(m), 7,
		"a " + m + m + "z\n\n", strings.ReplaceAll(m, "\n", `\n`), strings.ReplaceAll(m, "\n", "\r\n"),
		"key: |\n  " + strings.ReplaceAll(home.Encrypt("indented", curve), "\n", "\n  "),
		value.DictOf(m, value.Tuple{m}, "a", shared, "b", shared),
		home.Encrypt("a\r\nb\rc\n", curve, "--textmode"), home.Encrypt("signed", curve, "--sign"),
		home.Encrypt("hidden", curve, "--throw-keyids"), home.Encrypt("both", curve, "-r", "rsa3072"),
		home.Encrypt(strings.Repeat("bzip", 9000), curve, "--compress-algo", "bzip2"),
	}
	for _, plain := range []string{"pw", "pw\n\n", "\n", "a\r\n", "\xff\x00\n", "grüß", `a\nb`} {
		decided = append(decided, home.Encrypt(plain, curve), home.Encrypt(plain, "rsa3072"))
	}
	for _, c := range decided {
		if err := check(c); err != nil {
			t.Errorf("%s: %v", salttest.Show(c), err)
		}
	}
	for _, c := range []string{
		home.Encrypt("", curve), home.Encrypt(m, curve), gpgtest.New(t, curve).Encrypt("other", curve),
		home.Run("stored", "--armor", "--store"), strings.ReplaceAll(m, "\n", " "),
	} {
		if check(c) == nil {
			t.Errorf("Go decided %q", c)
		}
	}

	random := rand.New(rand.NewPCG(salttest.Seed(), 0))
	pieces := []string{"", " ", "\t", "\n", "\r", "=", "A", "-", `\n`, "  "}
	for range salttest.Cases(150) {
		text := []string{m, decided[len(decided)-1].(string), decided[9].(string)}[random.IntN(3)]
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			if random.IntN(4) > 0 {
				at = min(strings.LastIndexByte(text[:at], '\n')+random.IntN(2), at)
			}
			at = max(at, 0)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[at+random.IntN(4)/3:]
		}
		_ = check(text)
	}
}

func TestSecretsAndFailures(t *testing.T) {
	home := gpgtest.New(t, curve)
	keys, m := keyring(t, home), home.Encrypt("hunter2", curve)
	got, plaintexts, err := Render(keys, value.NewList(m, "open", m))
	if shown := fmt.Sprint(got.(*value.List).Items); err != nil || shown != "[******* open *******]" || len(plaintexts) != 1 {
		t.Errorf("got %s, %v", shown, err)
	}
	list := value.NewList(m, Begin+end)
	if _, _, err := Render(keys, list); !errors.Is(err, ErrUndecided) || list.Items[0] != m {
		t.Errorf("a failure must change nothing: %v", err)
	}
	if _, _, err := Render(nil, m); !errors.Is(err, ErrNotImported) {
		t.Error(err)
	}
	if _, err := NewKeyring([]byte(home.Run("", "--export"))); !errors.Is(err, ErrNoKeys) {
		t.Errorf("public keys: %v", err)
	}
}

func TestOncePerMessage(t *testing.T) {
	home := gpgtest.New(t, curve)
	keys, m := keyring(t, home), home.Encrypt("once", curve)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { keys.Decrypt(m) })
	}
	group.Wait()
	keys.entities = nil
	if plain, _ := keys.Decrypt(m); plain != "once" || len(keys.known.Values()) != 1 {
		t.Errorf("got %q, with %d plaintexts cached", plain, len(keys.known.Values()))
	}
}

func FuzzDecrypt(f *testing.F) {
	home := gpgtest.New(f, curve)
	keys := keyring(f, home)
	f.Add(home.Encrypt("seed", curve))
	f.Fuzz(func(t *testing.T, text string) {
		_, plaintexts, _ := Render(keys, text)
		for _, plain := range plaintexts {
			if plain != "seed" {
				t.Errorf("a changed message gave %q", plain)
			}
		}
	})
}
