package refs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"pillard/daemon/config"
	"pillard/daemon/formats"
)

// files is one directory. Links that lead out of it are refused.
type files struct {
	dir      string
	maxBytes int64
	// own are the daemon's key and tokens, which may be among its systemd credentials.
	own []string
}

func newFiles(s *config.Source, c *config.Config) (*files, error) {
	f := &files{dir: s.Dir, maxBytes: int64(c.Limits.ValueBytes), own: c.SecretFiles()}
	if s.Type == "systemd" {
		f.dir = os.Getenv("CREDENTIALS_DIRECTORY")
	} else if f.dir == "" {
		return nil, errors.New("it needs a dir")
	}
	return f, nil
}

func (*files) check(location) error { return nil }

func (f *files) fetch(_ context.Context, at location) (fetched, error) {
	data, err := f.read(at.path)
	if err != nil {
		return fetched{}, err
	}
	content, err := formats.Value(formats.TrimSecret(data), formats.String)
	if content == "" {
		err = fmt.Errorf("%s is empty", at.path)
	}
	return fetched{content: content}, err
}

func (f *files) read(path string) ([]byte, error) {
	if f.dir == "" {
		return nil, errors.New("systemd gave the daemon no credentials: add LoadCredential= to its unit")
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a named pipe would block.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	for _, own := range f.own {
		if other, err := os.Stat(own); err == nil && os.SameFile(info, other) {
			return nil, fmt.Errorf("%s is the daemon's own key or token", path)
		}
	}
	data, err := io.ReadAll(io.LimitReader(file, f.maxBytes+1))
	if int64(len(data)) > f.maxBytes {
		return nil, fmt.Errorf("%s is past the limit value_bytes (%d)", path, f.maxBytes)
	}
	return data, err
}
