package envelope

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"pillard/daemon/formats"
)

// Format is the version of the key file.
const Format = 1

type keyFile struct {
	Format int       `json:"format"`
	Keys   []fileKey `json:"keys"`
}

// ParseKeyring reads the text of a key file. Its errors quote none of it.
func ParseKeyring(data []byte) (*Keyring, error) {
	var file keyFile
	err := json.Unmarshal(formats.Text(data), &file)
	switch {
	case file.Format > Format:
		return nil, fmt.Errorf("it has format %d, from a newer pillard; this one reads format %d", file.Format, Format)
	case err != nil, file.Format != Format, len(file.Keys) == 0,
		slices.ContainsFunc(file.Keys, func(k fileKey) bool { return len(k.Key) != keyLen }):
		return nil, errors.New("it is not a pillard key file, or is damaged")
	}
	return ringOf(file.Keys), nil
}

// LoadKeyring reads a key file.
func LoadKeyring(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	ring, err := ParseKeyring(data)
	if err != nil {
		return nil, fmt.Errorf("can't use the key file %s: %w", path, err)
	}
	return ring, nil
}

// Reveal returns the text of the key file.
func (r *Keyring) Reveal() []byte {
	data, _ := json.MarshalIndent(keyFile{Format, r.keys}, "", "  ")
	return append(data, '\n')
}

// Save replaces the key file in one step, and returns when that is on disk.
func (r *Keyring) Save(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, r.Reveal(), 0o600, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes a rename in dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
