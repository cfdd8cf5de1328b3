package api

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// A sieve finds the few rows of a large table that a filter may pass. It cuts
// the table into blocks, and knows of each block its rows' tags, and a Bloom
// filter of the runs of up to three bytes in their names. It is made when it
// is first needed, and serves until many rows are added or a project or set changes.
type sieve[T any] struct {
	table store.Table[T]
	// tags names what a row belongs to. That may depend on the projects and sets.
	tags func(c *call, key []string, add func(tag))

	mu   sync.Mutex
	made *blocks
}

type tag struct{ kind, name string }

// A mesh says what a row must have. The zero mesh passes all.
type mesh struct {
	// search is a part of the key's last part, in lower case.
	search string
	// The row has one tag of each list.
	tags [][]tag
}

const (
	blockRows = 64
	gramBits  = 13
	// A scan that ends within this many rows needs no blocks.
	plainRows = 128
)

type blocks struct {
	// serial is the table's, and groups those of the projects and sets.
	serial uint64
	groups [3]uint64
	starts [][]string
	grams  []gramSet
	tagged map[tag][]int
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
func (s *sieve[T]) blocks(c *call) (*blocks, [][]string) {
	stats, groups := s.table.Stats(c.view), ownerSerials(c.view)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.made != nil && s.made.groups == groups {
		if added, known := s.table.AddedSince(c.view, s.made.serial); known {
			return s.made, added
		}
	}
	b := &blocks{serial: stats.Serial, groups: groups, grams: make([]gramSet, stats.Rows/blockRows+1), tagged: map[tag][]int{}}
	add := func(t tag) {
		if list, at := b.tagged[t], len(b.starts)-1; len(list) == 0 || list[len(list)-1] != at {
			b.tagged[t] = append(list, at)
		}
	}
	count := 0
	for row := range s.table.Scan(c.view) {
		key := row.Key()
		if count%blockRows == 0 {
			b.starts = append(b.starts, key)
		}
		grams := &b.grams[count/blockRows]
		eachGram(strings.ToLower(row.Last()), func(word int, bit uint64) { grams[word] |= bit })
		s.tags(c, key, add)
		count++
	}
	// The first block also takes any key that is added before it.
	b.starts[0], s.made = nil, b
	return b, nil
}

// of returns the block that holds a key.
func (b *blocks) of(key []string) int {
	return sort.Search(len(b.starts), func(i int) bool { return slices.Compare(b.starts[i], key) > 0 }) - 1
}

// passing returns the blocks from first on that may hold a row that passes m.
func (b *blocks) passing(m mesh, first int) []int {
	met := make([]int, len(b.starts))
	for i, tags := range m.tags {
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
		if met[block] == len(m.tags) {
			found = append(found, block)
		}
	}
	eachGram(m.search, func(word int, bit uint64) {
		found = slices.DeleteFunc(found, func(block int) bool { return b.grams[block][word]&bit == 0 })
	})
	return found
}

// sift is Table.From, less the rows whose names lack m.search and most of those
// that lack its tags. The caller must still check what the tags stand for.
func (s *sieve[T]) sift(c *call, m mesh, from []string, prefix ...string) iter.Seq[store.Row[T]] {
	return func(yield func(store.Row[T]) bool) {
		// run looks at up to n rows. It returns the key of the next, or nil at the end.
		run := func(from []string, n int) []string {
			for row := range s.table.From(c.view, from, prefix...) {
				if n--; n == -1 {
					return row.Key()
				}
				if (m.search == "" || strings.Contains(strings.ToLower(row.Last()), m.search)) && !yield(row) {
					break
				}
			}
			return nil
		}
		if m.search == "" && len(m.tags) == 0 {
			run(from, -1)
			return
		}
		next := run(from, plainRows)
		if next == nil {
			return
		}
		b, added := s.blocks(c)
		first, grown := b.of(next), map[int]int{}
		found := b.passing(m, first)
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

// ownerTags tags a row with the projects whose teams may see its target.
func (c *call) ownerTags(target model.Target, add func(tag)) {
	for _, project := range c.owners(target) {
		add(tag{"project", project})
	}
}

// mesh passes what the caller may see, if its name holds search.
func (c *call) mesh(search string) mesh {
	m := mesh{search: strings.ToLower(search)}
	if !c.Admin {
		var own []tag
		for _, project := range c.projectsWith(model.Read) {
			own = append(own, tag{"project", project})
		}
		m.tags = [][]tag{own}
	}
	return m
}

// with narrows m to rows with a tag, unless name is empty.
func (m mesh) with(kind, name string) mesh {
	if name != "" {
		m.tags = append(m.tags, []tag{{kind, name}})
	}
	return m
}

// sieves are those of the tables that can grow large.
type sieves struct {
	records sieve[model.Record]
	sets    sieve[model.Set]
	minions sieve[model.Minion]
	secrets secretList
	trails  map[string]*trail
}

func newSieves() *sieves {
	trails := map[string]*trail{}
	for _, kind := range eventKinds() {
		trails[kind] = &trail{}
	}
	return &sieves{
		trails: trails,
		records: sieve[model.Record]{table: store.Records(), tags: func(c *call, key []string, add func(tag)) {
			at := model.AddressOf(key)
			c.ownerTags(at.Target, add)
			add(tag{"env", at.Env})
			add(tag{"category", shownAddress(at).Category})
		}},
		sets:    sieve[model.Set]{table: store.Sets(), tags: func(c *call, key []string, add func(tag)) { c.ownerTags(model.InSet(key[0]), add) }},
		minions: sieve[model.Minion]{table: store.Minions(), tags: func(*call, []string, func(tag)) {}},
	}
}
