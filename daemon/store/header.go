package store

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// A header is what bbolt calls a meta page. The file has two, which commits overwrite in turn.
// If the newer one is damaged, bbolt silently uses the older, and so drops the last write.
type header struct {
	data   [64]byte
	offset int64
}

// These are offsets in bbolt's page, and in header.data.
const (
	headerAt = 16

	pageSizeAt = 8
	txIDAt     = 48
	checksumAt = 56
)

// readHeaders returns both headers. One that can't be read is not valid.
func readHeaders(file io.ReaderAt) [2]header {
	read := func(page int) header {
		h := header{offset: int64(page) + headerAt}
		_, _ = file.ReadAt(h.data[:], h.offset)
		return h
	}
	first, pageSize := read(0), os.Getpagesize()
	if first.valid() {
		pageSize = int(binary.NativeEndian.Uint32(first.data[pageSizeAt:]))
	}
	return [2]header{first, read(pageSize)}
}

func (h *header) valid() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(h.data[:checksumAt])
	return sum.Sum64() == binary.NativeEndian.Uint64(h.data[checksumAt:])
}

func (h *header) txID() int { return int(binary.NativeEndian.Uint64(h.data[txIDAt:])) }

// lastCommit returns the ID of the commit that bbolt would open, or -1.
func lastCommit(file io.ReaderAt) int {
	last := -1
	for _, h := range readHeaders(file) {
		if h.valid() {
			last = max(last, h.txID())
		}
	}
	return last
}

// repairHeaders undoes a flipped bit in a header, and reports whether there was one.
// It returns an error for worse damage that may have cost the last write.
func repairHeaders(path string) (repaired bool, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	headers := readHeaders(file)
	for i, h := range headers {
		switch other := headers[1-i]; {
		case h.valid(), !other.valid(): // bbolt itself refuses a file with no valid header.
		case flipOneBit(h.data[:], h.valid):
			if _, err := file.WriteAt(h.data[:], h.offset); err != nil {
				return false, err
			}
			return true, file.Sync()
		case h.txID() != other.txID()-1:
			return false, incomplete(path, "one of its two headers is unreadable, so the last write may be lost")
		}
	}
	return false, nil
}
