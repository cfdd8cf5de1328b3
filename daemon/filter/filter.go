// Package filter finds the few rows of a large table that a search or a team's list
// may want, without reading the rest. It may yield rows that lack a tag, and never
// misses one that has it. So it only saves time: rights are for its caller to check.
package filter

import (
	"iter"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"

	"pillard/daemon/store"
)

// An Index cuts a table into blocks. It knows of each block its rows' tags, and a Bloom
// filter of the runs of up to three bytes in their names. The blocks are made when they
// are first needed, and serve until many rows are added or the Tagging changes.
type Index[T any] struct {
	table store.Table[T]

	mu   sync.Mutex
	made *blocks
}

// NewIndex returns an index that is safe for concurrent use.
func NewIndex[T any](table store.Table[T]) *Index[T] { return &Index[T]{table: table} }

// A Tag is something that a row belongs to, such as a project.
type Tag struct{ Kind, Name string }

// A Tagging gives rows their tags. The zero Tagging gives none.
type Tagging struct {
	Of func(key []string, add func(Tag))
	// Serials are those of the other tables that Of reads.
	Serials store.Serials
}

// A Query says what a row must have. The zero Query passes all.
type Query struct {
	// Search is a part of the key's last part, in any letter case.
	Search string
	// The row has one tag of each list.
	Tags [][]Tag
}

// With narrows q to rows with a tag, unless that has no name.
func (q Query) With(tag Tag) Query {
	if tag.Name != "" {
		q.Tags = append(q.Tags, []Tag{tag})
	}
	return q
}

const (
	blockRows = 64
	gramBits  = 13
	// PlainRows is how many rows a scan reads before it needs the blocks.
	PlainRows = 128
)

type blocks struct {
	// serial is the table's, and tagging the Tagging's.
	serial  uint64
	tagging store.Serials
	starts  [][]string
	grams   []gramSet
	tagged  map[Tag][]int
}

type gramSet [1 << gramBits / 64]uint64

// eachGram gives the bit of each run of one, two and three bytes.
func eachGram(text string, use func(word int, bit uint64)) {
	var run uint32
	for i := range len(text) {
		run = run<<8 | uint32(text[i])
		for n := range min(i+1, 3) {
			hash := (run & (1<<(8*n+8) - 1)) * 0x9e3779b1 >> (32 - gramBits)
			use(int(hash/64), 1<<(hash%64))
		}
	}
}

// blocks also returns the keys that were added since they were made.
func (x *Index[T]) blocks(view *store.View, tagging Tagging) (*blocks, [][]string) {
	stats := x.table.Stats(view)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.made != nil && x.made.tagging == tagging.Serials {
		if added, known := x.table.AddedSince(view, x.made.serial); known {
			return x.made, added
		}
	}
	b := &blocks{serial: stats.Serial, tagging: tagging.Serials, grams: make([]gramSet, stats.Rows/blockRows+1), tagged: map[Tag][]int{}}
	add := func(t Tag) {
		if list, at := b.tagged[t], len(b.starts)-1; len(list) == 0 || list[len(list)-1] != at {
			b.tagged[t] = append(list, at)
		}
	}
	count := 0
	for row := range x.table.Scan(view) {
		key := row.Key()
		if count%blockRows == 0 {
			b.starts = append(b.starts, key)
		}
		grams := &b.grams[count/blockRows]
		eachGram(strings.ToLower(row.Last()), func(word int, bit uint64) { grams[word] |= bit })
		if tagging.Of != nil {
			tagging.Of(key, add)
		}
		count++
	}
	// The first block also takes any key that is added before it.
	b.starts[0], x.made = nil, b
	return b, nil
}

// of returns the block that holds a key.
func (b *blocks) of(key []string) int {
	return sort.Search(len(b.starts), func(i int) bool { return slices.Compare(b.starts[i], key) > 0 }) - 1
}

// passing returns the blocks from first on that may hold a row that passes q.
func (b *blocks) passing(q Query, first int) []int {
	met := make([]int, len(b.starts))
	for i, tags := range q.Tags {
		for _, t := range tags {
			for _, block := range b.tagged[t] {
				if met[block] == i {
					met[block]++
				}
			}
		}
	}
	var found []int
	for block := first; block < len(met); block++ {
		if met[block] == len(q.Tags) {
			found = append(found, block)
		}
	}
	eachGram(q.Search, func(word int, bit uint64) {
		found = slices.DeleteFunc(found, func(block int) bool { return b.grams[block][word]&bit == 0 })
	})
	return found
}

// Scan is Table.From, less the rows whose names lack q.Search and most of those
// that lack its tags. The caller must still check what the tags stand for.
func (x *Index[T]) Scan(view *store.View, tagging Tagging, q Query, from []string, prefix ...string) iter.Seq[store.Row[T]] {
	q.Search = strings.ToLower(q.Search)
	return func(yield func(store.Row[T]) bool) {
		// run looks at up to n rows. It returns the key of the next, or nil at the end.
		run := func(from []string, n int) []string {
			for row := range x.table.From(view, from, prefix...) {
				if n == 0 {
					return row.Key()
				}
				n--
				if (q.Search == "" || strings.Contains(strings.ToLower(row.Last()), q.Search)) && !yield(row) {
					break
				}
			}
			return nil
		}
		if q.Search == "" && len(q.Tags) == 0 {
			run(from, math.MaxInt)
			return
		}
		next := run(from, PlainRows)
		if next == nil {
			return
		}
		b, added := x.blocks(view, tagging)
		first, grown := b.of(next), map[int]int{}
		found := b.passing(q, first)
		for _, key := range added {
			if block := b.of(key); block >= first {
				found = append(found, block)
				grown[block]++
			}
		}
		slices.Sort(found)
		for _, block := range slices.Compact(found) {
			// A run may reach into the block after it, so none starts before the last one's end.
			if slices.Compare(b.starts[block], next) > 0 {
				next = b.starts[block]
			}
			if next = run(next, blockRows+grown[block]); next == nil {
				return
			}
		}
	}
}
