package salttest

import (
	"context"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

// Budget returns a fresh budget with the default limits.
func Budget() *budget.Budget { return budget.New(context.Background(), budget.Defaults()) }

// Dice make cases that depend on Seed alone.
type Dice struct{ *rand.Rand }

// NewDice starts at the beginning of the seed's sequence.
func NewDice() Dice { return Dice{rand.New(rand.NewPCG(Seed(), 0))} } //nolint:gosec // Cases must repeat.

// Pick returns one of choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// OneIn is true once in n times.
func (d Dice) OneIn(n int) bool { return d.IntN(n) == 0 }

// Word returns one of the words, which spaces separate.
func (d Dice) Word(words string) string { return Pick(d, strings.Split(words, " ")...) }

// Join strings together up to most of the pieces.
func (d Dice) Join(most int, pieces ...string) string {
	var out strings.Builder
	for range d.IntN(most + 1) {
		out.WriteString(Pick(d, pieces...))
	}
	return out.String()
}

// Mutate puts one of the pieces, or nothing, in place of up to two characters of s.
func (d Dice) Mutate(s string, pieces ...string) string {
	chars := []rune(s)
	at := d.IntN(len(chars) + 1)
	return string(chars[:at]) + d.Join(1, pieces...) + string(chars[min(at+d.IntN(5)/2, len(chars)):])
}

// Text returns a string that is hard to quote.
func (d Dice) Text() string {
	switch d.IntN(4) {
	case 0:
		return d.Word("a b key Name 1 0644 089 1e3 1.5 22:22 yes No null ~ << = 2024-01-02 - --- ... ? : é ")
	case 1:
		return d.Join(60, "word", "longer-word", " ", " ", " ", "é", Pick(d, "", "\n", "'", "\t", "  ", ": ", ","))
	}
	return d.Join(5, strings.Split("a|b|1|.| | |\n|\r|\t|'|\"|\\|/|:|#|-|?|,|[|}|&|*|!|%|@|<|é|日|😀|\x00|\x1b|\x7f|\u0085|\u00a0|\u2028|\ufeff|\ufffd", "|")...)
}

// Scalar returns any value that is no container.
func (d Dice) Scalar() value.Value {
	if d.IntN(3) > 0 {
		return d.Text()
	}
	return Pick[value.Value](d, nil, true, false, 0, -7, d.Int(), new(big.Int).Lsh(big.NewInt(3), 80),
		1.0, 1e16, 1e-7, d.NormFloat64(), math.Inf(-1), math.NaN(), value.Bytes(d.Text()))
}

// Value returns any value that nests up to depth.
func (d Dice) Value(depth int) value.Value {
	if depth == 0 || d.OneIn(3) {
		return d.Scalar()
	}
	items, dict := []value.Value{}, &value.Dict{}
	for range d.IntN(6) {
		items = append(items, d.Value(depth-1))
		dict.Set(Pick[value.Value](d, d.Text(), d.Text(), d.Word("a b c"), d.Word("d e f"), d.Scalar()), items[len(items)-1])
	}
	return Pick[value.Value](d, dict, dict, dict, dict, value.NewList(items...), value.NewList(items...), value.Tuple(items))
}
