package gpg

import (
	"errors"
	"iter"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"pillard/saltbridge/value"
)

const (
	// Begin opens an armored message.
	Begin = "-----BEGIN PGP MESSAGE-----"
	end   = "-----END PGP MESSAGE-----"
)

// The reasons for which Salt must do the work.
var (
	ErrNotImported = errors.New("no GPG keys are imported")
	ErrUndecided   = errors.New("a GPG message is for another key, damaged or unusual")
)

// Keys decrypt one armored message, or say that Salt must try.
type Keys interface {
	Decrypt(message string) (string, bool)
}

// Render is Salt's gpg renderer. Like it, it changes v's lists and dicts in
// place, though only on success, and leaves keys and tuples alone. Each string
// that held a message becomes a value.Secret. The plaintexts are returned too,
// for a caller that parses the result as text. Keys may be nil.
func Render(keys Keys, v value.Value) (result value.Value, plaintexts []string, err error) {
	w := walk{seen: map[value.Value]bool{}, index: map[string]int{}}
	w.visit(&v)
	if len(w.messages) > 0 && keys == nil {
		return nil, nil, ErrNotImported
	}
	if plaintexts = decryptAll(keys, w.messages); len(plaintexts) < len(w.messages) || w.undecided {
		return nil, nil, ErrUndecided
	}
	for _, slot := range w.slots {
		*slot = w.replace(*slot, plaintexts)
	}
	return v, plaintexts, nil
}

// Messages yields where each armored message in text starts and ends.
func Messages(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for from := 0; ; {
			before, rest, _ := strings.Cut(text[from:], Begin)
			body, _, found := strings.Cut(rest, end)
			start := from + len(before)
			from = start + len(Begin) + len(body) + len(end)
			if !found || !yield(start, from) {
				return
			}
		}
	}
}

type walk struct {
	seen      map[value.Value]bool
	slots     []*value.Value
	messages  []string
	index     map[string]int
	undecided bool
}

func (w *walk) visit(slot *value.Value) {
	switch v := (*slot).(type) {
	case *value.Dict:
		if w.first(v) {
			for i, entries := 0, v.Entries(); i < len(entries); i++ {
				w.visit(&entries[i].Value)
			}
		}
	case *value.List:
		if w.first(v) {
			for i := range v.Items {
				w.visit(&v.Items[i])
			}
		}
	case string:
		if w.collect(v) {
			w.slots = append(w.slots, slot)
		}
	case value.Bytes:
		// Salt turns bytes into text where it can, with or without a message.
		w.collect(string(v))
		w.slots = append(w.slots, slot)
	case value.Secret:
		inner, hidden := len(w.slots), v.Reveal()
		w.visit(&hidden)
		w.undecided = w.undecided || len(w.slots) > inner
	}
}

func (w *walk) first(container value.Value) bool {
	seen := w.seen[container]
	w.seen[container] = true
	return !seen
}

func (w *walk) collect(text string) (found bool) {
	for from, to := range Messages(text) {
		found = true
		if _, ok := w.index[text[from:to]]; !ok {
			w.index[text[from:to]] = len(w.messages)
			w.messages = append(w.messages, text[from:to])
		}
	}
	return found
}

func (w *walk) replace(v value.Value, plaintexts []string) value.Value {
	text, ok := v.(string)
	if !ok {
		text = string(v.(value.Bytes))
	}
	var out strings.Builder
	done := 0
	for from, to := range Messages(text) {
		out.WriteString(text[done:from])
		out.WriteString(plaintexts[w.index[text[from:to]]])
		done = to
	}
	if done == 0 {
		return textOrBytes(text)
	}
	out.WriteString(text[done:])
	return value.Conceal(textOrBytes(strings.TrimRight(out.String(), "\n")))
}

func textOrBytes(s string) value.Value {
	if utf8.ValidString(s) {
		return s
	}
	return value.Bytes(s)
}

// decryptAll returns nil unless it is sure of every message.
func decryptAll(keys Keys, messages []string) []string {
	plaintexts := make([]string, len(messages))
	var next atomic.Int64
	var failed atomic.Bool
	var group sync.WaitGroup
	for range min(len(messages), runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(messages) && !failed.Load(); i = int(next.Add(1)) - 1 {
				plain, ok := keys.Decrypt(messages[i])
				// Salt decrypts a message within a message once more for each alias.
				if plaintexts[i] = plain; !ok || strings.Contains(plain, Begin) {
					failed.Store(true)
				}
			}
		})
	}
	if group.Wait(); failed.Load() {
		return nil
	}
	return plaintexts
}
