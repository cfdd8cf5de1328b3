package resolve

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"

	"pillard/daemon/model"
	"pillard/daemon/store"
)

// layerForMinion returns l with one minion's own records in place of those that differ by minion.
func (x *Index) layerForMinion(l *layer, minion string) *layer {
	if !l.perMinion {
		return l
	}
	own := *l
	own.parts = slices.Clone(l.parts)
	host, err := HostOf(x.view, minion)
	if err != nil {
		own.parts, own.damaged = nil, append(slices.Clip(l.damaged), err.Error())
	}
	for i, p := range own.parts {
		if r := p.from.Record; r.PerMinion() {
			own.parts[i] = partOf(r.ForMinion(minion, host), p.from.Rank)
		}
	}
	own.digest = sha256.Sum256(fmt.Appendf(l.digest[:], "%q %q %v %v", minion, host.Salt, host.Rotated, err))
	return &own
}

// HostOf returns a minion's host, which is the zero one if it has no row or a damaged one.
func HostOf(view *store.View, minion string) (*model.Host, error) {
	host, err := store.Hosts().Get(view, minion)
	return cmp.Or(host, &model.Host{}), err
}

// Instances yields the records that minions get of r. That is r itself, unless it differs by minion.
// Then it is each known minion's own, since a file may refer to it for any of them.
func Instances(view *store.View, r *model.Record) iter.Seq2[string, *model.Record] {
	return func(yield func(minion string, own *model.Record) bool) {
		if !r.PerMinion() {
			yield("", r)
			return
		}
		for row := range store.Minions().Scan(view) {
			if host, err := HostOf(view, row.Last()); err == nil && !yield(row.Last(), r.ForMinion(row.Last(), host)) {
				return
			}
		}
	}
}
