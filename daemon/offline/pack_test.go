package offline

import (
	"testing"

	"pillard/saltbridge/py/pyjson"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

func TestPackedJSONIsTheSameValue(t *testing.T) {
	d := salttest.NewDice()
	for range salttest.Cases(2000) {
		text := pyjson.Line(d.Value(3))
		want, err := pyjson.Load(text, newBudget())
		if err != nil {
			continue
		}
		packed, err := packJSON(text)
		if got, _ := wire.Decode(packed, value.MaxDepth); err != nil || !salttest.Same(got, want) {
			t.Fatalf("%s gave %s, %v", text, salttest.Show(got), err)
		}
	}
}
