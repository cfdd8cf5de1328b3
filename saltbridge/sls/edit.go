package sls

import (
	"crypto/sha256"
	"sync/atomic"
)

// An Edit replaces the text of a file. The file is known by that text, so an
// edit can be made in a working copy, and tried out on a commit.
type Edit struct {
	Before, After string
	// Met is set once a compile has read such a file.
	Met atomic.Bool
}

func (e *Edit) apply(f *file) *file {
	if e == nil || f.text != e.Before {
		return f
	}
	e.Met.Store(true)
	edited := *f
	edited.text, edited.sum = e.After, sha256.Sum256([]byte(e.After))
	return &edited
}
