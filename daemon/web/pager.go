package web

import (
	"slices"
	"strconv"
	"strings"

	"pillard/daemon/ops"
)

// Rows in one page of a list.
const pageRows = 50

// A pager says which rows of a list a page shows, and links to the pages beside it.
type pager struct {
	First, Last, Total int
	// More says that the counting stopped at Total.
	More           bool
	Previous, Next string
}

// window asks for the page whose number is in the query.
func (v *visit) window(rows int) ops.Window {
	page, _ := strconv.ParseInt(v.Form.Get("page"), 10, 24) // without a number, the first page
	return ops.Window{Skip: (max(int(page), 1) - 1) * rows, Count: true}
}

// paginate gives the page its pager. pairs go into the query of each link.
func (v *visit) paginate(rows, total int, pairs ...string) {
	skip := v.window(rows).Skip
	page := func(row int) string { return v.Here(append(pairs, "page", strconv.Itoa(row/rows+1))...) }
	v.Pager = pager{First: skip + 1, Last: min(skip+rows, total), Total: total}
	if skip > 0 {
		v.Pager.Previous = page(max(min(skip, total)-1, 0))
	}
	if skip+rows < total {
		v.Pager.Next = page(skip + rows)
	}
}

// pastTheEnd reports whether the page has no rows though an earlier one may, as after its last row was deleted.
func (p pager) pastTheEnd() bool { return p.First > 1 && p.First > p.Total }

// pageOf cuts one page out of a list that the API returns whole, after the search in the query.
func pageOf[T any](v *visit, items []T, name func(T) string) []T {
	search := strings.ToLower(v.word("q"))
	items = slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(strings.ToLower(name(item)), search) })
	v.paginate(pageRows, len(items))
	return items[min(v.Pager.First-1, len(items)):v.Pager.Last]
}
