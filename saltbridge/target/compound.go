package target

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/budget"
)

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

// A term stands in a compound target's tokens for the next of its tests.
const term = "term"

// compound reads words as Salt does: it runs every test, puts True or False in
// its place, and has Python evaluate the line. A syntax error matches nobody.
func (p *parser) compound(words []string) (test, error) {
	words, err := p.spliceNodegroups(words)
	if err != nil {
		return nil, err
	}
	var tokens []string
	var tests []test
	// These are the terms' results for a minion that no ID names, with the best grains and with none.
	var claimed, unclaimed []bool
	for _, word := range words {
		if !isOperator(word) {
			t, err := p.word(word)
			if err != nil {
				return nil, err
			}
			negated := len(tokens) > 0 && tokens[len(tokens)-1] == "not"
			claimed, unclaimed = append(claimed, p.byGrain && !negated || word == "*"), append(unclaimed, word == "*")
			tests, word = append(tests, t), term
		} else if word == "not" && tokens != nil && !slices.Contains([]string{"and", "or", "("}, tokens[len(tokens)-1]) {
			tokens = append(tokens, "and")
		}
		tokens = append(tokens, word)
	}
	if err := checkParentheses(tokens); err != nil {
		return nil, err
	}
	p.byGrain = evaluate(tokens, claimed) && !evaluate(tokens, unclaimed)
	if len(tokens) == 1 && len(tests) == 1 {
		return tests[0], nil
	}
	return func(m Minion, b *budget.Budget) (bool, error) {
		results := make([]bool, len(tests))
		for i, t := range tests {
			var err error
			if results[i], err = t(m, b); err != nil {
				return false, err
			}
		}
		return evaluate(tokens, results), b.Step(len(tokens))
	}, nil
}

func (p *parser) spliceNodegroups(words []string) ([]string, error) {
	var out []string
	for _, word := range words {
		more := []string{word}
		if name, ok := nodegroupIn(word); ok {
			var err error
			if more, err = p.expandNodegroup(name); err != nil {
				return nil, err
			}
		}
		out = append(out, more...)
		if len(out) > mostWords {
			return nil, errTooManyWords
		}
	}
	return out, nil
}

// Python's parser gives up somewhere past this, depending on its version.
const deepestParentheses = 50

// checkParentheses refuses what Python would read as a call or an empty tuple.
func checkParentheses(tokens []string) error {
	depth, previous := 0, ""
	for _, token := range tokens {
		switch token {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth > deepestParentheses || token == "(" && (previous == term || previous == ")") || token == ")" && previous == "(" {
			return errors.New("a compound target has parentheses that are empty, too deep or follow no operator")
		}
		previous = token
	}
	return nil
}

// word reads a glob, or a word such as G@os:Debian or G|@os|Debian.
func (p *parser) word(word string) (test, error) {
	if word == "" || strings.Contains(word, "\n") {
		return nil, errors.New("a word of a compound target is empty or has a line break")
	}
	matcher := engines[word[0]]
	_, width := utf8.DecodeRuneInString(word[1:])
	delimited, hasDelimiter := strings.CutPrefix(word[1+width:], "@")
	plain, hasEngine := strings.CutPrefix(word[1:], "@")
	switch {
	case hasDelimiter && delimited != "" && strings.ContainsAny(word[:1], "GPIJ"):
		return p.text(matcher, delimited, word[1:1+width])
	case hasEngine && plain != "" && matcher != "":
		return p.text(matcher, plain, "")
	}
	return p.text("glob", word, "")
}

// engines are the matchers that the letter before an @ names.
var engines = map[byte]string{
	'G': "grain", 'P': "grain_pcre", 'I': "pillar", 'J': "pillar_pcre", 'L': "list",
	'S': "ipcidr", 'E': "pcre", 'R': "range", 'T': "resource", 'M': "managing_minion",
}

// An evaluation works through a line of Python's and, or and not.
type evaluation struct {
	tokens  []string
	results []bool
	broken  bool
}

func evaluate(tokens []string, results []bool) bool {
	line := evaluation{tokens: tokens, results: results}
	return line.or() && !line.broken && len(line.tokens) == 0
}

func (e *evaluation) take(token string) bool {
	found := len(e.tokens) > 0 && e.tokens[0] == token
	if found {
		e.tokens = e.tokens[1:]
	}
	return found
}

func (e *evaluation) or() bool {
	result := e.and()
	for e.take("or") {
		result = e.and() || result
	}
	return result
}

func (e *evaluation) and() bool {
	result := e.operand()
	for e.take("and") {
		result = e.operand() && result
	}
	return result
}

func (e *evaluation) operand() (result bool) {
	switch {
	case e.take("not"):
		return !e.operand()
	case e.take(term):
		result, e.results = e.results[0], e.results[1:]
	case e.take("("):
		result = e.or()
		e.broken = !e.take(")") || e.broken
	default:
		e.broken = true
	}
	return result
}
