package syntax

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/value"
)

type kind uint8

const (
	endOfFile kind = iota
	text
	printStart
	printEnd
	tagStart
	tagEnd
	name
	operator
	str
	integer
	float
	comment
	lineComment
	lineStatement
)

type token struct {
	kind kind
	line int
	text string
}

// A scanner splits a template into text and tags, one tag at a time.
type scanner struct {
	Options
	src       string
	pos, line int
	firsts    string // the characters that a tag can start with
	tokens    []token
	open      []byte // the brackets that are still to close
	budget    *budget.Budget
	unpaid    int
}

func newScanner(src string, o Options, b *budget.Budget) scanner {
	o = o.withDefaults()
	switch {
	case !utf8.ValidString(src):
		Refuse(1, "the text is not UTF-8")
	case o.BlockStart == o.VariableStart || o.VariableStart == o.CommentStart || o.BlockStart == o.CommentStart:
		Refuse(1, "the delimiters of tags must differ")
	}
	if strings.Contains(src, "\r") {
		src = strings.ReplaceAll(strings.ReplaceAll(src, "\r\n", "\n"), "\r", "\n")
	}
	if !o.KeepTrailingNewline {
		src = strings.TrimSuffix(src, "\n")
	}
	s := scanner{Options: o, src: src, line: 1, budget: b}
	for _, start := range [...]string{o.BlockStart, o.VariableStart, o.CommentStart, o.LineStatement, o.LineComment} {
		if _, size := utf8.DecodeRuneInString(start); !strings.Contains(s.firsts, start[:size]) {
			s.firsts += start[:size]
		}
	}
	return s
}

const (
	// Scanning a token takes about this many bytes, and so does parsing it.
	tokenBytes = 64
	// Work reaches the shared budget in batches of this size.
	batch = 256
)

// pay counts one piece of work: a token that is scanned, or one that is parsed.
func (s *scanner) pay() {
	s.unpaid++
	if s.unpaid < batch {
		return
	}
	s.unpaid = 0
	if err := cmp.Or(s.budget.Step(batch), s.budget.Grow(batch*tokenBytes)); err != nil {
		panic(&Error{s.line, err})
	}
}

func (s *scanner) emit(k kind, text string) {
	s.pay()
	if n := len(s.tokens); n == cap(s.tokens) {
		// One tag may be huge, and append would then copy it far more often.
		s.tokens = slices.Grow(s.tokens, n)
	}
	s.tokens = append(s.tokens, token{k, s.line, text})
}

func (s *scanner) moveTo(pos int) {
	s.line += strings.Count(s.src[s.pos:pos], "\n")
	s.pos = pos
}

func (s *scanner) at(pos int, prefix string) bool { return strings.HasPrefix(s.src[pos:], prefix) }

func (s *scanner) afterSpace(pos int) int {
	return len(s.src) - len(strings.TrimLeftFunc(s.src[pos:], value.IsSpace))
}

// sign reads the + or - that may follow an opening delimiter.
func (s *scanner) sign(pos int) (sign byte, after int) {
	if pos < len(s.src) && (s.src[pos] == '-' || s.src[pos] == '+') {
		return s.src[pos], pos + 1
	}
	return 0, pos
}

// fill replaces the tokens by at least one more.
func (s *scanner) fill() {
	for s.tokens = s.tokens[:0]; len(s.tokens) == 0; {
		k, start, after := s.nextTag()
		if k == endOfFile {
			s.text(len(s.src), '+')
			s.emit(endOfFile, "")
			return
		}
		sign, after := s.sign(after)
		if k == printStart && sign == 0 {
			sign = '+'
		}
		s.text(start, sign)
		s.moveTo(after)
		switch k {
		case comment:
			s.comment()
		case lineComment:
			line, _, _ := strings.Cut(s.src[s.pos:], "\n")
			s.pos += len(line)
		default:
			if k != tagStart || !s.raw() {
				s.tag(k)
			}
		}
	}
}

// nextTag finds the first opening delimiter, and of two in one place the longer.
func (s *scanner) nextTag() (k kind, start, after int) {
	for pos := s.pos; ; pos++ {
		i := strings.IndexAny(s.src[pos:], s.firsts)
		if i < 0 {
			return endOfFile, 0, 0
		}
		pos += i
		try := func(which kind, delimiter string, from int) {
			end := pos + len(delimiter)
			if s.at(pos, delimiter) && (k == endOfFile || from < start || from == start && end > after) {
				k, start, after = which, from, end
			}
		}
		try(printStart, s.VariableStart, pos)
		if s.LineStatement != "" && s.at(pos, s.LineStatement) {
			if from := s.before(pos, func(c rune) bool { return c == ' ' || c == '\t' || c == '\v' }); s.startsLine(from) {
				try(lineStatement, s.LineStatement, from)
			}
		}
		if s.LineComment != "" && s.at(pos, s.LineComment) {
			from := s.before(pos, func(c rune) bool { return c != '\n' && value.IsSpace(c) })
			if last, _ := utf8.DecodeLastRuneInString(s.src[:from]); last == '\n' || !value.IsSpace(last) {
				try(lineComment, s.LineComment, from)
			}
		}
		try(comment, s.CommentStart, pos)
		try(tagStart, s.BlockStart, pos)
		if k != endOfFile {
			return k, start, after
		}
	}
}

// before steps back from pos over unread characters that match.
func (s *scanner) before(pos int, match func(rune) bool) int {
	return s.pos + len(strings.TrimRightFunc(s.src[s.pos:pos], match))
}

func (s *scanner) startsLine(pos int) bool { return pos == 0 || s.src[pos-1] == '\n' }

// text emits what lies before a tag, less the space that the tag's sign removes.
func (s *scanner) text(end int, sign byte) {
	keep := end
	switch {
	case sign == '-':
		keep = s.before(end, value.IsSpace)
	case sign != '+' && s.LstripBlocks:
		if from := s.before(end, func(c rune) bool { return c != '\n' && value.IsSpace(c) }); s.startsLine(from) {
			keep = from
		}
	}
	if keep > s.pos {
		s.emit(text, s.newlines(s.src[s.pos:keep]))
	}
	s.moveTo(end)
}

func (s *scanner) newlines(text string) string { return strings.ReplaceAll(text, "\n", s.Newline) }

// closes returns the end of the closing delimiter at pos and of the space that it removes, or -1.
func (s *scanner) closes(pos int, delimiter string, block bool) int {
	sign, after := s.sign(pos)
	switch {
	case sign == '+' && block && s.at(after, delimiter):
		return after + len(delimiter)
	case sign == '-' && s.at(after, delimiter):
		return s.afterSpace(after + len(delimiter))
	case !s.at(pos, delimiter):
		return -1
	case block && s.TrimBlocks && s.at(pos+len(delimiter), "\n"):
		return pos + len(delimiter) + 1
	}
	return pos + len(delimiter)
}

func (s *scanner) comment() {
	i := strings.Index(s.src[s.pos:], s.CommentEnd)
	if i < 0 {
		Fail(s.line, "a comment is not closed")
	}
	end := s.closes(s.pos+max(i-1, 0), s.CommentEnd, true)
	if end < 0 {
		end = s.closes(s.pos+i, s.CommentEnd, true)
	}
	s.moveTo(end)
}

// word returns the position after the word at pos and the space around it, or -1.
func (s *scanner) word(pos int, word string) int {
	pos = s.afterSpace(pos)
	if s.at(pos, word) {
		return s.afterSpace(pos + len(word))
	}
	return -1
}

// raw emits a raw block as text, if one starts here.
func (s *scanner) raw() bool {
	pos := s.word(s.pos, "raw")
	if pos >= 0 {
		pos = s.closes(pos, s.BlockEnd, false)
	}
	if pos < 0 {
		return false
	}
	for s.moveTo(pos); ; pos++ {
		i := strings.Index(s.src[pos:], s.BlockStart)
		if i < 0 {
			Fail(s.line, "a raw block is not closed")
		}
		pos += i
		sign, after := s.sign(pos + len(s.BlockStart))
		after = s.word(after, "endraw")
		if after < 0 {
			continue
		}
		after = s.closes(after, s.BlockEnd, true)
		if after >= 0 {
			s.text(pos, sign)
			s.moveTo(after)
			return true
		}
	}
}

// endsLine returns the end of a line statement at pos and of the blank lines after it, or -1.
func (s *scanner) endsLine(pos int) int {
	end := s.afterSpace(pos)
	if end == len(s.src) {
		return end
	}
	if i := strings.LastIndexByte(s.src[pos:end], '\n'); i >= 0 {
		return pos + i + 1
	}
	return -1
}

func (s *scanner) tag(k kind) {
	first, last, delimiter := tagStart, tagEnd, s.BlockEnd
	if k == printStart {
		first, last, delimiter = printStart, printEnd, s.VariableEnd
	}
	for s.emit(first, ""); ; s.token() {
		end := -1
		switch {
		case len(s.open) > 0:
			// Within brackets, a delimiter is only operators.
		case k == lineStatement:
			end = s.endsLine(s.pos)
		case s.mayClose(delimiter):
			end = s.closes(s.pos, delimiter, k == tagStart)
		}
		if end >= 0 {
			s.emit(last, "")
			s.moveTo(end)
			return
		}
	}
}

// mayClose spares most tokens a call of closes.
func (s *scanner) mayClose(delimiter string) bool {
	if s.pos == len(s.src) {
		return false
	}
	c := s.src[s.pos]
	return c == delimiter[0] || c == '-' || c == '+'
}

// token reads a token inside a tag, or a run of space.
func (s *scanner) token() {
	if s.pos == len(s.src) {
		Fail(s.line, "a tag is not closed")
	}
	rest := s.src[s.pos:]
	switch c := rest[0]; {
	case c == ' ' && len(rest) > 1 && rest[1] > ' ' && rest[1] < utf8.RuneSelf:
		s.pos++
	case isDigit(c):
		k, size := scanNumber(rest, s.pos > 0 && s.src[s.pos-1] == '.')
		s.emit(k, rest[:size])
		s.pos += size
	case isLetter(c):
		size := 1
		for size < len(rest) && (isLetter(rest[size]) || isDigit(rest[size])) {
			size++
		}
		s.emit(name, rest[:size])
		s.pos += size
	case c == '"' || c == '\'':
		s.quoted(rest)
	case c > ' ' && c < utf8.RuneSelf:
		s.operator(rest)
	default:
		end := s.afterSpace(s.pos)
		if end == s.pos {
			Refuse(s.line, "unexpected character in a tag")
		}
		s.moveTo(end)
	}
}

func (s *scanner) quoted(rest string) {
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			s.emit(str, unescape(s.newlines(rest[1:i]), s.line))
			s.moveTo(s.pos + i + 1)
			return
		}
	}
	Fail(s.line, "a string is not closed")
}

func (s *scanner) operator(rest string) {
	size := 1
	switch c := rest[0]; c {
	case '(', '[', '{':
		s.open = append(s.open, ")]}"[strings.IndexByte("([{", c)])
		if len(s.open) > maxNesting {
			Refuse(s.line, "an expression is nested too deeply")
		}
	case ')', ']', '}':
		if len(s.open) == 0 || s.open[len(s.open)-1] != c {
			Fail(s.line, "unexpected %q", c)
		}
		s.open = s.open[:len(s.open)-1]
	case '*', '/':
		if len(rest) > 1 && rest[1] == c {
			size = 2
		}
	case '=', '!', '<', '>':
		if len(rest) > 1 && rest[1] == '=' {
			size = 2
		}
	case '+', '-', '%', '~', '.', ':', '|', ',':
	default:
		Refuse(s.line, "unexpected character in a tag")
	}
	s.emit(operator, rest[:size])
	s.pos += size
}
