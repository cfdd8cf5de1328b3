package jinja_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/jinja"
	"pillard/saltbridge/salttest"
)

// A grammar lists the choices for each kind of thing in a template.
type grammar map[string][]string

var (
	heading     = regexp.MustCompile(`^\[([a-z]+)\]$`)
	placeholder = regexp.MustCompile(`\$[a-z]+;`)
	invisible   = strings.NewReplacer("␤", "\n", "␍", "\r", "␉", "\t")
)

func newRand() *rand.Rand { return rand.New(rand.NewPCG(salttest.Seed(), 0)) }

func readGrammar(t testing.TB) grammar {
	t.Helper()
	text, err := os.ReadFile("testdata/grammar.txt")
	if err != nil {
		t.Fatal(err)
	}
	g, kind := grammar{}, ""
	for line := range strings.SplitSeq(string(text), "\n") {
		if m := heading.FindStringSubmatch(line); m != nil {
			kind = m[1]
		} else if kind != "" && line != "" {
			g[kind] = append(g[kind], strings.Split(invisible.Replace(line), " ¦ ")...)
		}
	}
	return g
}

func (g grammar) expand(rng *rand.Rand, kind string, depth int) string {
	choices := g[kind]
	choice := choices[rng.IntN(len(choices))]
	for tries := 0; depth < 0 && placeholder.MatchString(choice) && tries < 4; tries++ {
		choice = choices[rng.IntN(len(choices))]
	}
	if depth < -1 && placeholder.MatchString(choice) {
		choice = choices[0]
	}
	return placeholder.ReplaceAllStringFunc(choice, func(p string) string {
		kind := p[1 : len(p)-1]
		// Now and then an operand has the wrong type.
		if rng.IntN(25) == 0 && slices.Contains([]string{"str", "num", "small", "list", "dict", "bool", "sep", "key"}, kind) {
			kind = [...]string{"any", "odd"}[rng.IntN(2)]
		}
		return g.expand(rng, kind, depth-1)
	})
}

// mistype drops, doubles or replaces one character.
func mistype(rng *rand.Rand, template string) string {
	const keys = `{}%#-+'"\()[],.:|~=*_ 0e` + "\n"
	chars := []rune(template)
	if len(chars) == 0 {
		return template
	}
	i := rng.IntN(len(chars))
	with := [][]rune{nil, {chars[i], chars[i]}, {rune(keys[rng.IntN(len(keys))])}, {rune(keys[rng.IntN(len(keys))]), chars[i]}}[rng.IntN(4)]
	return string(slices.Replace(chars, i, i+1, with...))
}

var optionSets = []string{
	`{"trim_blocks": true}`, `{"lstrip_blocks": true}`, `{"trim_blocks": true, "lstrip_blocks": true}`,
	`{"keep_trailing_newline": true, "newline_sequence": "\r\n", "unknown": 1}`,
	`{"line_statement_prefix": "%", "line_comment_prefix": "##"}`,
	`{"line_statement_prefix": "%", "line_comment_prefix": "##", "lstrip_blocks": true, "trim_blocks": true}`,
	`{"block_start_string": "<%", "block_end_string": "%>", "variable_start_string": "<<", "variable_end_string": ">>",
		"comment_start_string": "<#", "comment_end_string": "#>", "lstrip_blocks": true}`,
}

func (g grammar) job(t testing.TB, rng *rand.Rand) job {
	t.Helper()
	j := newJob(t, g.expand(rng, "template", 1+rng.IntN(4)))
	if rng.IntN(8) == 0 {
		j.template = mistype(rng, j.template)
	}
	if strings.Contains(j.template, "\n") && rng.IntN(3) > 0 {
		j.options = fromJSON(t, optionSets[rng.IntN(len(optionSets))])
	}
	j.lenient = rng.IntN(8) == 0
	return j
}

// Set PILLARD_CASES and PILLARD_SEED for a long run. With -v it lists why cases were left to Salt.
func TestGeneratedTemplatesAgreeWithSalt(t *testing.T) {
	oracle, release := startSalt(t)
	tally := oracle.Tally(t, 0.9)
	g, rng := readGrammar(t), newRand()
	refused := map[string][]string{}
	for range salttest.Cases(800) {
		j := g.job(t, rng)
		env := j.env()
		env.Salt = release
		// Salt is not asked about what would take it very long.
		env.Budget.Steps, env.Budget.Bytes = 100_000, 1<<20
		out, err := j.render(t, env)
		if exceeded(err) != "" {
			continue
		}
		if tally.Check(j.forSalt(), out.Text, err) {
			cause := err
			if placed, ok := errors.AsType[*jinja.Error](err); ok {
				cause = placed.Err
			}
			refused[cause.Error()] = append(refused[cause.Error()], j.template)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(refused)) {
		shortest := slices.MinFunc(refused[cause], func(a, b string) int { return len(a) - len(b) })
		t.Logf("%5d %s: %.150q", len(refused[cause]), cause, shortest)
	}
}
