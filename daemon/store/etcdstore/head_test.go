package etcdstore

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A history may fork, as when etcd is restored. A process writes only on top of its own writes.
func TestAHeadIncludesItsAncestorsAndNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type node struct {
			*Head
			past []*Head
		}
		nodes, last := []node{{Head: &Head{}}}, map[uint64]*Head{}
		for range rapid.IntRange(1, 80).Draw(t, "writes") {
			base := nodes[max(0, len(nodes)-1-rapid.SampledFrom([]int{0, 0, 0, 0, 2}).Draw(t, "back"))]
			past := append(slices.Clone(base.past), base.Head)
			by := rapid.Uint64Range(1, 2*maxWriters).Draw(t, "writer")
			if own := last[by]; own == nil || slices.Contains(past, own) {
				last[by] = base.successor(base.Head, by)
				nodes = append(nodes, node{last[by], past})
			}
		}
		for _, a := range nodes {
			for _, b := range nodes {
				got, want := a.Includes(b.Head), a.Head == b.Head || slices.Contains(a.past, b.Head)
				if want && !got || got && !want && b.Seq > a.Forgotten {
					t.Fatalf("%+v includes %+v: got %t", a.Head, b.Head, got)
				}
			}
		}
	})
}

func FuzzSpans(f *testing.F) {
	f.Add(encodeSpans([]span{{0, 3}, {7, 1 << 40}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		spans := decodeSpans(data)
		if again := decodeSpans(encodeSpans(spans)); !slices.Equal(spans, again) {
			t.Errorf("%v became %v", spans, again)
		}
	})
}
