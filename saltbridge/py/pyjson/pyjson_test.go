package pyjson_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
)

const script = `
import json

def answer(case):
    if isinstance(case, str):
        return json.loads(case)
    v, sort_keys, ascii, indent, separators = case
    return json.dumps(v, sort_keys=sort_keys, ensure_ascii=ascii, indent=indent, separators=separators)
`

var signs = strings.Split(`{|}|[|]|,|:|"|"a"|\|\u00e9|\ud83d|\ude00|\/|0|1|-|+|.|e|E5|1e999|NaN|Infinity|null|true|é| |`+"\r\n|\t|\f|\ufeff", "|")

func TestAgreesWithPython(t *testing.T) {
	tally, d := salttest.Start(t, script).Tally(t, 0.95), salttest.NewDice()
	for range salttest.Cases(300) {
		v, o := d.Value(3), pyjson.Options{SortKeys: d.OneIn(3), ASCII: d.OneIn(2)}
		var indent, separators value.Value
		if d.OneIn(2) {
			o.Indent = new(salttest.Pick(d, "", "  ", "\t"))
			indent = *o.Indent
		}
		if d.OneIn(4) {
			o.Separators, separators = []string{",", ":"}, value.Tuple{",", ":"}
		}
		text, err := pyjson.Dump(v, o, salttest.Budget())
		tally.Check(value.NewList(v, o.SortKeys, o.ASCII, indent, separators), text, err)
		for _, text := range []string{text, d.Mutate(text, signs...), d.Join(4, signs...)} {
			v, err := pyjson.Load(text, salttest.Budget())
			tally.Check(text, v, err)
		}
	}
}

func TestPrintIsAlwaysJSON(t *testing.T) {
	v := value.DictOf(1, value.Bytes("\xff"), value.Tuple{1}, math.NaN(), "pw", value.Conceal("hunter2"), nil, "\x1b\u009bé")
	if got, want := pyjson.Line(v), `{"1": "/w==", "(1,)": "NaN", "pw": "*******", "null": "\u001b\u009bé"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	d := salttest.NewDice()
	for range salttest.Cases(500) {
		if text := pyjson.Print(d.Value(3)); !json.Valid([]byte(text)) {
			t.Fatalf("not JSON: %s", text)
		}
	}
}

func TestLines(t *testing.T) {
	v, err := pyjson.Load("{\r\n\"a\": 1,\r\n\"b\": 2}", salttest.Budget())
	if err != nil || v.(*value.Dict).Entries()[1].Line != 3 {
		t.Errorf("got %v, %v", v, err)
	}
	_, err = pyjson.Load("{\n\"a\": hunter2}", salttest.Budget())
	if err == nil || err.Error() != "line 2: expected a value" {
		t.Errorf("got %v", err)
	}
}

func TestDepthIsLimited(t *testing.T) {
	cycle := &value.List{}
	cycle.Items = []value.Value{cycle}
	_, dumping := pyjson.Dump(cycle, pyjson.Options{}, salttest.Budget())
	_, loading := pyjson.Load(strings.Repeat("[", 1<<20), salttest.Budget())
	for _, err := range []error{dumping, loading} {
		if _, ok := errors.AsType[*budget.ExceededError](err); !ok {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, NaN, null, "\ud83d\ude00\n"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := pyjson.Load(text, salttest.Budget())
		if err != nil {
			return
		}
		text, _ = pyjson.Dump(v, pyjson.Options{}, salttest.Budget())
		if again, err := pyjson.Load(text, salttest.Budget()); err != nil || !salttest.Same(v, again) {
			t.Fatalf("%s does not read back: %v", text, err)
		}
	})
}
