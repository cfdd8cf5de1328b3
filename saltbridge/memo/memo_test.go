package memo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeepsTheMostRecentlyUsedThatFit(t *testing.T) {
	const limit = 20 * overhead
	type entry struct{ key, size int }
	dice, c := rand.New(rand.NewPCG(1, 2)), New[int, entry](limit)
	// want has the least recently used first.
	var want []entry
	cost := func() (total int) {
		for _, e := range want {
			total += min(e.size+overhead, limit)
		}
		return total
	}
	for step := range 5000 {
		key, was, had := dice.IntN(30), entry{}, false
		if i := slices.IndexFunc(want, func(e entry) bool { return e.key == key }); i >= 0 {
			was, had = want[i], true
			want = slices.Delete(want, i, i+1)
		}
		switch dice.IntN(4) {
		case 0:
			if got, ok := c.Get(key); got != was || ok != had {
				t.Fatalf("step %d: got %v, %v; want %v, %v", step, got, ok, was, had)
			} else if ok {
				want = append(want, was)
			}
		case 1:
			if c.Remove(key) != had {
				t.Fatalf("step %d: Remove did not say %v", step, had)
			}
		default:
			e := entry{key, []int{0, 100, 1000, 0, 100, 1000, limit, limit + 1}[dice.IntN(8)]}
			if c.Put(key, e, e.size); e.size <= limit {
				want = append(want, e)
			}
			for cost() > limit {
				want = want[1:]
			}
		}
		if !slices.Equal(c.Values(), want) || c.Size() != cost() {
			t.Fatalf("step %d: holds %v in %d bytes; want %v in %d", step, c.Values(), c.Size(), want, cost())
		}
	}
}
