package generate

import (
	"math"
	"regexp"
	"testing"
)

func TestMinimumsAreMetInEveryPlace(t *testing.T) {
	var specialAt [6]int
	for range 3000 {
		secret, err := Recipe{Length: 6, Specials: "!", MinLower: 2, MinUpper: 1, MinDigits: 2, MinSpecial: 1}.Make()
		for class, want := range map[string]int{"[a-z]": 2, "[A-Z]": 1, "[0-9]": 2, "!": 1} {
			if found := regexp.MustCompile(class).FindAllStringIndex(secret, -1); len(found) != want || err != nil {
				t.Fatalf("%q, %v", secret, err)
			} else if class == "!" {
				specialAt[found[0][0]]++
			}
		}
	}
	for _, count := range specialAt {
		if count < 350 || count > 650 { // seven standard deviations
			t.Errorf("places of the special character: %v", specialAt)
		}
	}
}

func TestNoBias(t *testing.T) {
	counts := map[rune]float64{}
	for range 100 {
		secret, _ := Recipe{Length: 65 * 50, Specials: "!!!#%"}.Make()
		for _, c := range secret {
			counts[c]++
		}
	}
	for c, count := range counts {
		if len(counts) != 65 || math.Abs(count-5000) > 7*math.Sqrt(5000) {
			t.Errorf("%q, one of %d, came %v times", c, len(counts), count)
		}
	}
}

func TestImpossibleRecipes(t *testing.T) {
	for _, r := range []Recipe{
		{}, {Length: MaxLength + 1}, {Length: 4, MinLower: 3, MinDigits: 2}, {Length: 4, MinUpper: -1}, {Length: 4, MinSpecial: 1},
		{Length: 4, Specials: "a"}, {Length: 4, Specials: "é"}, {Length: 4, MinLower: math.MaxInt, MinUpper: math.MaxInt},
	} {
		if _, err := r.Make(); err == nil {
			t.Errorf("%+v passed", r)
		}
	}
}
