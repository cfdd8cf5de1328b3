package redact

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	pemformat "encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func setOf(values ...value.Value) *Set {
	return New(value.Conceal(value.NewList(values...)))
}

const pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\nBKc=\n-----END PRIVATE KEY-----\n"

func TestTheRules(t *testing.T) {
	set := setOf("hunter2", "er2go!", "abcd", "no", "", pem, value.DictOf("user", value.NewList("nested", true)))
	for text, want := range map[string]string{
		"xhunter2x hunter2go! hunter": "x*x * hunter",
		"abcd=abcd abcde 1abcd":       "*=* abcde 1abcd",
		"no":                          "*",
		"no, not":                     "no, not",
		"":                            "",
		"user nested true":            "user * true",
		"key: " + pem:                 "key: *\n",
		"+-----BEGIN PRIVATE KEY-----\n+MIIEvQIBADANBgkq\n-  BKc=\r\n BKc= 1": "+-----BEGIN PRIVATE KEY-----\n+*\n-  *\r\n BKc= 1",
	} {
		if got := strings.ReplaceAll(set.maskString(text), value.Mask, "*"); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFormsThatPythonWrites(t *testing.T) {
	oracle := salttest.Start(t, `
import base64, json, shlex, urllib.parse
def answer(s):
    b = s.encode()
    return ([f(t) for t in (s, '"' + s) for f in (repr, json.dumps, shlex.quote, urllib.parse.quote, urllib.parse.quote_plus)]
        + [repr(b), json.dumps(s, ensure_ascii=False), base64.encodebytes(b).decode()]
        + [f(b"xyz"[:i] + b + b"tail").decode() for i in range(3) for f in (base64.b64encode, base64.urlsafe_b64encode)])
`)
	for _, secret := range []string{"simple", "it's/a\\b c", "q\"uo'te\tü😀", "b???>>>~~~", pem, strings.Repeat("lö\"ng", 200)} {
		forms, err := oracle.Ask(secret)
		if err != nil {
			t.Fatal(err)
		}
		for _, form := range forms.(*value.List).Items {
			masked := setOf(secret).maskString(form.(string))
			if left := strings.Fields(strings.ReplaceAll(masked, value.Mask, " ")); !strings.Contains(masked, value.Mask) || len(strings.Join(left, "")) > 16 {
				t.Errorf("%q became %q", form, masked)
			}
		}
	}
}

func TestAgainstANaiveSearch(t *testing.T) {
	letters := rapid.SampledFrom([]rune("ab"))
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringOfN(letters, 6, 20, -1), 1, 20).Draw(t, "secrets")
		parts := rapid.OneOf(rapid.StringOfN(letters, 0, 20, -1), rapid.SampledFrom(secrets))
		text := strings.Join(rapid.SliceOfN(parts, 0, 6).Draw(t, "text"), "")
		hidden := make([]bool, len(text))
		var values []value.Value
		for _, secret := range secrets {
			values = append(values, secret)
			for at := range text {
				for i := 0; strings.HasPrefix(text[at:], secret) && i < len(secret); i++ {
					hidden[at+i] = true
				}
			}
		}
		want := ""
		for i := range text {
			if !hidden[i] {
				want += text[i : i+1]
			} else if i == 0 || !hidden[i-1] {
				want += value.Mask
			}
		}
		if got := setOf(values...).maskString(text); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestPacked(t *testing.T) {
	set := setOf("hunter2", "hunter3", "4711", "0")
	data, _, _ := wire.Revealed(value.DictOf("run hunter2", value.NewList(4711, 47110, 0, "0", 1.5, nil), "run hunter3", value.Bytes("a hunter2"), "0", true))
	masked, err := set.MaskPacked(data)
	got, _ := wire.Decode(masked, 9)
	want := value.DictOf("run *******", value.NewList(value.Mask, 47110, 0, value.Mask, 1.5, nil), "run *******#2", value.Bytes("a *******"), "0", true)
	if err != nil || !value.Identical(got, want) {
		t.Errorf("got %s, %v", pyjson.Line(got), err)
	}
	if again, err := set.MaskPacked(masked); again != nil || err != nil {
		t.Errorf("clean data gave %q, %v", again, err)
	}
	for _, bad := range [][]byte{nil, data[:20], append(data, 0), bytes.Repeat([]byte{0x91}, 1<<20)} {
		if _, err := set.MaskPacked(bad); err == nil {
			t.Errorf("%.20q passed", bad)
		}
	}
}

func TestScanAcrossReads(t *testing.T) {
	scanner := NewScanner()
	for i, secret := range []string{"hunter2", "hunter2", "absent"} {
		scanner.Add(fmt.Sprint("s", i), FingerprintOf(value.Conceal(secret)))
	}
	for _, back := range []int{-1, 0, 3, maxPattern + maxIndent - 1, maxPattern + maxIndent, maxPattern + maxIndent + 1} {
		lines := len(scanner.buffer) - back
		text := strings.Repeat("\n", lines) + base64.StdEncoding.EncodeToString([]byte("hunter2")) + strings.Repeat(" hunter2", 99)
		got, err := scanner.Scan(t.Context(), strings.NewReader(text))
		if want := []Find{{"s0", Base64, lines + 1}, {"s1", Base64, lines + 1}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%d: got %v, %v", back, got, err)
		}
	}
}

// Fingerprints are stored, so one made by an earlier release must keep finding its secret.
func TestAStoredFingerprintStillMatches(t *testing.T) {
	stored, err := hex.DecodeString("08334adcde650d61f5bd166a03001283536f35c81da1328de5b88f180001")
	set := New()
	set.Add(stored)
	if got := set.maskString("4711, a-password-of-some-length."); err != nil || got != "*******, *******." {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSecretsAreFoundAsTheSetGrows(t *testing.T) {
	set, secrets := New(), manySecrets()[:2000]
	for _, secret := range secrets {
		set.Add(FingerprintOf(value.Conceal(value.NewList(secret, secret.(string)[9:18]))))
	}
	for _, secret := range secrets {
		if got := set.maskString(fmt.Sprint(secret, " ", secret.(string)[9:18])); got != "******* *******" {
			t.Fatal(got)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2", "a hunter2")
	f.Add("\xbcnter22", "hünter22")
	f.Fuzz(func(t *testing.T, secret, text string) {
		set := setOf(secret)
		_, _ = set.MaskPacked([]byte(text))
		damaged := New()
		damaged.Add(Fingerprint(secret))
		damaged.Mask([]byte(text))
		masked, secret := set.maskString(text), strings.TrimSpace(secret)
		if len(secret) >= minAnywhere && !strings.Contains(secret, "*") && strings.Contains(masked, secret) || utf8.ValidString(text) && !utf8.ValidString(masked) {
			t.Errorf("got %q", masked)
		}
	})
}

func manySecrets() []value.Value {
	values := make([]value.Value, 10_000)
	for i := range values {
		values[i] = rand.Text()
	}
	return values
}

func BenchmarkNew(b *testing.B) {
	for values := manySecrets(); b.Loop(); {
		setOf(values...)
	}
}

func BenchmarkMaskHighstate(b *testing.B) {
	set, states := setOf(manySecrets()...), map[string]any{}
	for i := range 200 {
		name := fmt.Sprintf("/etc/app/conf.d/%d.conf", i)
		states["file_|-"+name+"_|-managed"] = map[string]any{"name": name, "result": true, "duration": 1.234, "__run_num__": i,
			"comment": "File " + name + " is in the correct state", "changes": map[string]any{}, "start_time": "10:00:00.123456"}
	}
	data, _ := msgpack.Marshal(states)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, _ = set.MaskPacked(data)
	}
}

func (s *Set) maskString(text string) string {
	masked, _ := s.Mask([]byte(text))
	return string(masked)
}

func BenchmarkFingerprintOfAKey(b *testing.B) {
	der := make([]byte, 1218)
	_, _ = rand.Read(der)
	key := value.Conceal(string(pemformat.EncodeToMemory(&pemformat.Block{Type: "PRIVATE KEY", Bytes: der})))
	for b.Loop() {
		FingerprintOf(key)
	}
}
