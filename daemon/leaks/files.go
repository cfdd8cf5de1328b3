package leaks

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"pillard/daemon/ops"
)

const (
	batchBytes = 1 << 20
	// The daemon does not wait long for an answer.
	batchTime = time.Second
)

// A fileSender cuts files into the answers to ops.AskPieces.
type fileSender struct {
	count  int
	bytes  uint64
	unread []string
}

func (s *fileSender) batches(paths []string) iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		var batch []any
		size, began := 0, time.Now()
		for name, data := range s.pieces(paths) {
			batch, size = append(batch, strings.ToValidUTF8(name, "?"), data), size+len(name)+len(data)
			if size >= batchBytes || time.Since(began) > batchTime {
				if !yield(batch) {
					return
				}
				batch, size, began = nil, 0, time.Now()
			}
		}
		yield(batch)
	}
}

// pieces yields the files' bytes, with a file's name beside its first piece.
func (s *fileSender) pieces(paths []string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		buffer, more := make([]byte, batchBytes), true
		for path := range s.files(paths) {
			name := path
			s.report(readPieces(path, buffer, func(data []byte) bool {
				s.bytes += uint64(len(data))
				more, name = yield(name, append([]byte{}, data...)), ""
				return more
			}))
			if s.count++; !more {
				return
			}
		}
	}
}

// report passes over what has gone meanwhile, as Salt's jobs do.
func (s *fileSender) report(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.unread = append(s.unread, "not searched: "+err.Error())
	}
}

// files yields the regular files under paths, and the links to such files.
func (s *fileSender) files(paths []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		seen, more := map[string]bool{}, true
		for _, top := range paths {
			if info, err := os.Stat(top); err == nil && info.IsDir() && !strings.HasSuffix(top, "/") {
				top += "/" // With it, a link to a directory is followed.
			}
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if s.report(err); err == nil && !seen[path] && isRegular(path, entry) {
					seen[path], more = true, more && yield(path)
				}
				if !more {
					return fs.SkipAll
				}
				return nil
			})
		}
	}
}

func isRegular(path string, entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.Type().IsRegular()
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func readPieces(path string, buffer []byte, send func([]byte) bool) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var r io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if unpacked, err := gzip.NewReader(file); err == nil {
			r = unpacked
		} else {
			r = io.NewSectionReader(file, 0, math.MaxInt64)
		}
	}
	for {
		n, err := r.Read(buffer)
		if n > 0 && !send(buffer[:n]) || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the rest of %s: %w", path, err)
		}
	}
}

// encrypted returns the text of the files under roots that hold a GPG message, by their paths.
func (s *fileSender) encrypted(roots []string) map[string]ops.Input {
	// Far more than any tree's encrypted files, and well within one request.
	room := int64(32 << 20)
	texts := map[string]ops.Input{}
	for path := range s.files(roots) {
		if info, err := os.Stat(path); err != nil || info.Size() > room {
			s.report(cmp.Or(err, fmt.Errorf("the GPG messages in %s, for its size", path)))
			continue
		}
		text, err := os.ReadFile(path)
		if s.report(err); bytes.Contains(text, []byte("-----BEGIN PGP MESSAGE-----")) {
			texts[strings.ToValidUTF8(path, "?")], room = text, room-int64(len(text))
		}
	}
	return texts
}
