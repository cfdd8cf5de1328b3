package api

import (
	"crypto/sha256"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// answerKey names all that an answer is made of, so an entry is never stale, only unused.
type answerKey struct {
	base  uint64
	stack [sha256.Size]byte
}

// answers remembers encoded answers within a number of bytes.
type answers struct {
	mu   sync.Mutex
	lru  *simplelru.LRU[answerKey, *answer]
	room int
}

func newAnswers(room int) *answers {
	a := &answers{room: room}
	a.lru, _ = simplelru.NewLRU(math.MaxInt, func(_ answerKey, gone *answer) { a.room += gone.size() })
	return a
}

func (a *answer) size() int {
	const entry, name = 256, 64
	return entry + cap(a.data) + name*len(a.secrets)
}

func (a *answers) get(key answerKey) *answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, _ := a.lru.Get(key)
	return known
}

func (a *answers) add(key answerKey, made *answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lru.Contains(key) {
		return
	}
	a.lru.Add(key, made)
	for a.room -= made.size(); a.room < 0; {
		a.lru.RemoveOldest()
	}
}
