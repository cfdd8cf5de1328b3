package main

import (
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

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/wire"
)

func (c *cli) leaksCommand() *cobra.Command {
	return &cobra.Command{
		Use: "leaks [DIR...]", Short: "Search files for the current secrets",
		Long: fmt.Sprintf(`Search files for the current secrets, also in base64 and in escaped forms. Without
a folder, search Salt's cache and logs and the pillar roots. No value is shown.

The exit code is %d if a secret is found, and else %d if a file or secret could not be checked.`, exitFound, exitUnsure),
		Example: "  pillarctl leaks\n  pillarctl leaks /srv/salt /var/backups",
		RunE:    func(_ *cobra.Command, paths []string) error { return c.leaks(paths) },
	}
}

func (c *cli) leaks(paths []string) (err error) {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return wire.Errorf(wire.NotFound, "can't search %s: %v", path, errors.Unwrap(err))
		}
	}
	if len(paths) == 0 {
		if paths, err = c.usualPlaces(); err != nil {
			return err
		}
	}
	report, err := c.findLeaks(paths)
	if err != nil {
		return err
	}
	err = c.print(report, func() {
		if len(report.Leaks) > 0 {
			listing(c, report.Leaks, "", []any{"FILE", "SECRET", "FORM"}, func(l ops.Leak) []any {
				return []any{fmt.Sprintf("%s:%d", l.File, l.Line), l.Secret, l.Form}
			})
		}
		c.say("leaks: %d (secrets: %d, files: %d, in %s)", len(report.Leaks), report.Secrets, report.Files, strings.Join(paths, ", "))
		c.note(report.Unchecked...)
	})
	switch {
	case err != nil:
		return err
	case len(report.Leaks) > 0:
		return exitError(exitFound)
	case len(report.Unchecked) > 0:
		return exitError(exitUnsure)
	}
	return nil
}

func (c *cli) findLeaks(paths []string) (ops.LeakReport, error) {
	client, err := c.connect()
	if err != nil {
		return ops.LeakReport{}, err
	}
	files := &fileSender{}
	next, stop := iter.Pull(files.batches(paths))
	defer stop()
	client.OnAsk = func(string, wire.Raw) (any, error) {
		batch, _ := next()
		if isTerminal(c.errOut) {
			fmt.Fprint(c.errOut, "\r\x1b[K")
			if batch != nil {
				fmt.Fprintf(c.errOut, "searching: %d files, %s", files.count, humanize.IBytes(files.bytes))
			}
		}
		return batch, nil
	}
	report, err := call(c, ops.Leaks, ops.LeaksRequest{Paths: paths})
	if err != nil {
		return ops.LeakReport{}, err
	}
	report.Unchecked = append(report.Unchecked, files.unread...)
	return report, nil
}

// usualPlaces lists those of Salt's default folders and of the pillar roots that exist.
func (c *cli) usualPlaces() ([]string, error) {
	state, err := call(c, ops.Status, ops.None{})
	if err != nil {
		return nil, err
	}
	patterns := []string{"/var/cache/salt", "/var/log/salt"}
	for _, root := range state.Roots {
		patterns = append(patterns, root.Paths...)
	}
	if len(state.Roots) == 0 {
		patterns = append(patterns, "/srv/pillar")
	}
	var paths []string
	escape := strings.NewReplacer("__env__", "*", "*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`)
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(escape.Replace(pattern)) // The pattern is well formed.
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		return nil, wire.Errorf(wire.NotFound, "none of %s exists", strings.Join(patterns, ", ")).WithHint("name the folders to search")
	}
	return paths, nil
}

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
				top += "/" // With it, a link to a folder is followed.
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
