package jinja_test

import (
	"strings"
	"testing"
	"unicode"

	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

// Every letter that has a case, and a sample of all other characters.
func TestCharactersAgreeWithSalt(t *testing.T) {
	oracle, _ := startSalt(t)
	var chars []rune
	for c := rune(1); c <= unicode.MaxRune; c++ {
		cased := unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
		if (cased || c < 0x3100 || c%97 == 0) && !unicode.Is(unicode.Cs, c) && pystr.KnownCase(string(c)) {
			chars = append(chars, c)
		}
	}
	j := newJob(t, `{% for c in chars %}{{ [c, c.lower(), c.upper(), c.title(), c.swapcase(), (c ~ c ~ 'a').title(), (c ~ c)|title,
		c.islower(), c.isupper(), c.istitle(), c.isspace(), c|wordcount, (c ~ c).splitlines()] }}{{ '\n' }}{% endfor %}`)
	j.vars = value.DictOf("chars", string(chars))
	out, err := j.render(t, j.env())
	want, raised := oracle.Ask(j.forSalt())
	if err != nil || raised != nil {
		t.Fatal(err, raised)
	}
	got := strings.Split(out.Text, "\n")
	for i, line := range strings.Split(want.(string), "\n") {
		if got[i] != line {
			t.Errorf("%U:\n  Go: %s\nSalt: %s", chars[i], got[i], line)
		}
	}
}
