package formats

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/value"
)

func TestValues(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{String, "0644\r\n", `"0644\r\n"`},
		{YAML, "[0644, no, 22:22]", `[644, false, 1342]`},
		{JSON, `{"b": 1.0, "a": 18446744073709551616}`, `{"b": 1.0, "a": 18446744073709551616}`},
		{HCL, `{z = 1, "a b" = [1.0, -2, null], 3 = true}`, `{"z": 1, "a b": [1.0, -2, null], "3": true}`},
		{HCL, "<<-E\n  a\n   $${b}\n  E", `"a\n ${b}\n"`},
		{HCL, `(60 * 60)`, `3600`},
	} {
		if got, err := Value([]byte(c.text), c.format); err != nil || pyjson.Line(got) != c.want {
			t.Errorf("%s: got %s, %v", c.text, pyjson.Line(got), err)
		}
	}
}

var files = map[Format]string{
	YAML: "# note\nz: grüß\n\na: |-\n  x\n  y\n",
	JSON: "// note\n{\"z\": \"grüß\",\n\n\"a\": \"x\\ny\"}\n",
	HCL:  "# note\nz = \"grüß\" // too\n\na = \"x\\ny\"\n",
	Env:  "# note\nexport z = grüß # too\n\n  a='x\ny'\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for format, clean := range files {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for _, text := range []string{clean, "\ufeff" + clean, wide, "\n" + clean + " \n", strings.TrimSpace(clean), strings.ReplaceAll(clean, "\n", "\r\n")} {
			if got, err := File([]byte(text), format); err != nil || pyjson.Line(got) != `{"z": "grüß", "a": "x\ny"}` {
				t.Errorf("%q: got %s, %v", text, pyjson.Line(got), err)
			}
		}
	}
}

func TestEnvQuoting(t *testing.T) {
	got, err := File([]byte("A=a#b\nB= #c\nC=\"\\\"\\n\\d\\${x}\" # c\nD=pa$$w=\nE='${x}\\n'\nF=#f"), Env)
	if want := `{"A": "a#b", "B": "", "C": "\"\n\\d${x}", "D": "pa$$w=", "E": "${x}\\n", "F": "#f"}`; err != nil || pyjson.Line(got) != want {
		t.Errorf("got %s, %v", pyjson.Line(got), err)
	}
}

func TestErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	for format, texts := range map[Format][]string{
		YAML: {"a: 1\nb: *canary", "a: 1\nb: canary\xe9", "canary: 1\ncanary: 2"},
		JSON: {"{\n\"a\": canary}", "{\"canary\": 1,\n\"canary\": 2}", "{\"a\": [{\"canary\": 1,\n\"c\\u0061nary\": 1}]}"},
		HCL: {"\na = canary", "\na = canary()", "\ncanary {}", "\na = \"\\canary\"", "\na = {canary=1, canary=2}", "\na = 1e999999999", "\na = 1e-999999999", "\na = 1/0",
			"\na = [for canary in [1]: 1]", "\na = \"%{canary}\"", "\na = " + strings.Repeat("[", 9999), "\na = " + strings.Repeat("-", 9999) + "1"},
		Env: {"\ncanary", "\na='canary", "\na=\"b\"canary", "canary=1\ncanary=2", "\na=${canary}"},
	} {
		for _, text := range texts {
			if _, err := File([]byte(text), format); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || strings.Contains(err.Error(), "canary") {
				t.Errorf("%.40q: %v", text, err)
			}
		}
	}
}

func TestWhatIsWrittenReadsTheSame(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"a", "no", "1", " ", "\n", "\r", "\t", "'", `"`, `\`, "${", "%{", "#", "`", "é", "\b", "b", "😀", "\x7f", ": ", "for"})),
		func(parts []string) string { return strings.Join(parts, "") })
	var tree func(t *rapid.T, depth int) value.Value
	tree = func(t *rapid.T, depth int) value.Value {
		switch kind := rapid.IntRange(0, 3+min(depth, 2)).Draw(t, "kind"); kind {
		case 0:
			return text.Draw(t, "text")
		case 1:
			return rapid.Int().Draw(t, "int")
		case 2:
			return rapid.SampledFrom([]value.Value{nil, true, 1.0, -0.1, 1e300, 1e-9}).Draw(t, "scalar")
		case 3:
			return value.NewDict(0)
		case 4:
			return value.NewList(tree(t, depth-1), tree(t, depth-1))
		}
		return value.DictOf(text.Draw(t, "key"), tree(t, depth-1), "b", tree(t, depth-1))
	}
	rapid.Check(t, func(t *rapid.T) {
		for format := range files {
			d := value.DictOf("z", text.Draw(t, "z"), "a", "")
			if format != Env {
				d.Set("m", tree(t, 3))
			}
			data, err := Write(d, format)
			if again, _ := File(data, format); err != nil || !value.Identical(d, again) {
				t.Fatalf("%s: %v\n%s", format, err, pyjson.Line(d))
			}
		}
	})
}

func TestWriteRefuses(t *testing.T) {
	for format, v := range map[Format]value.Value{YAML: value.Conceal("x"), JSON: value.DictOf(1, 2), HCL: value.Bytes("\xff"), Env: 1} {
		if _, err := Write(value.DictOf("fine", "x", "odd", v), format); err == nil || !strings.Contains(err.Error(), `"odd"`) {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(files[Env] + `B="a\"\n"`)
	f.Add(files[HCL] + `b = {c = [1 + 2.5, true ? "${1}x" : null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = File([]byte(text), HCL)
		_, _ = File([]byte("#!"+text), SLS)
		if d, err := File([]byte(text), Env); err == nil {
			if _, err := Write(d, Env); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestTrimSecret(t *testing.T) {
	for text, want := range map[string]string{"pw\n": "pw", "pw\r\n": "pw", "pw \n": "pw ", "a\nb\n": "a\nb\n", "\xff\n": "\xff\n", "\x00\n": "\x00\n"} {
		if got := TrimSecret([]byte(text)); string(got) != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestASecretAsWindowsSavesIt(t *testing.T) {
	for text, want := range map[string]string{"pw\r\n": "pw", "pässwörd😀": "pässwörd😀", "密码\r\n": "密码", "a\r\nb\r\n": "a\r\nb\r\n", "": ""} {
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{"\ufeff" + text, little, big} {
			if got := TrimSecret([]byte(saved)); string(got) != want {
				t.Errorf("%q became %q", saved, got)
			}
		}
	}
}

func TestARandomKeyThatBeginsLikeTextIsKeptWhole(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for range 100 {
		for _, mark := range []string{"\xff\xfe", "\xfe\xff", "\ufeff"} {
			key := make([]byte, 32)
			_, _ = random.Read(key)
			if copy(key, mark); !bytes.Equal(TrimSecret(key), key) {
				t.Errorf("%q was changed", key)
			}
		}
	}
}

func TestAFileForSaltsRenderers(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1":                        `{"a": 1}`,
		"#!/bin/sh\na: 1":             `{"a": 1}`,
		"#!jinja|yaml\na: 1":          `{"a": 1}`,
		"#!yaml\na: '{{ b }}'":        `{"a": "{{ b }}"}`,
		"#!json\n{\"a\": 1e3}":        `{"a": 1000.0}`,
		"\na: '{{ b }}'":              "line 2: the file has Jinja",
		"#!yaml_jinja\n#{% b %}":      "line 2: the file has Jinja",
		"\ufeff#! yaml | gpg\r\na: 1": "gpg renderer",
		"#!jinja|yaml|gpg\na: 1":      "gpg renderer",
		"#!gpg|yaml\na: 1":            "not run here",
		"#!yaml|nacl\na: NACL[b]":     "not run here",
		"#!jinja\na: 1":               "not run here",
		"#!py\n":                      "not run here",
	} {
		if d, err := File([]byte(text), SLS); err == nil && pyjson.Line(d) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want %s", text, d, err, want)
		}
	}
	if d, err := File([]byte("a: '{{ b }}'"), YAML); err != nil || pyjson.Line(d) != `{"a": "{{ b }}"}` {
		t.Errorf("braces in a plain YAML file gave %v, %v", d, err)
	}
}
