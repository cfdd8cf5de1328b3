package ops

import "iter"

// A Window lets the request for a list ask for a page by its number.
type Window struct {
	// Skip is how many rows to leave out first.
	Skip int `json:"skip,omitempty"`
	// Count asks for the total of rows, which means reading them all.
	Count bool `json:"count,omitempty"`
}

// TakePage passes the wanted rows after w.Skip to add, until add returns false because the
// page is full. It returns the total of wanted rows, or 0 unless w.Count is set.
func TakePage[T any](w Window, rows iter.Seq[T], wanted, add func(T) bool) (total int) {
	full := false
	for row := range rows {
		if !wanted(row) {
			continue
		}
		if total++; total > w.Skip && !full {
			if full = !add(row); full && !w.Count {
				break
			}
		}
	}
	if !w.Count {
		return 0
	}
	return total
}
