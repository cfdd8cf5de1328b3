package gitfs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// An Item is a file, directory or symbolic link of a commit.
type Item struct {
	// Path is from the top of the commit.
	Path string
	Mode fs.FileMode
	// ID is equal for two files only if their mode and content are. Target is a link's.
	ID, Target string
}

// A few tree objects can spell out billions of paths.
const maxItems = 1_000_000

// Items lists the whole commit, each directory before what it holds, apart from the links that lead out of it.
func (d Dir) Items() (items []Item, err error) {
	var walk func(t trail, dir string) error
	walk = func(t trail, dir string) error {
		l, err := d.repo.list(t.last())
		for i := 0; err == nil && i < len(l); i++ {
			if len(items) == maxItems {
				return fmt.Errorf("commit %s has more than %d files", d.commit, maxItems)
			}
			e := l[i]
			item := Item{Path: path.Join(dir, e.name), Mode: e.mode}
			switch {
			case e.mode.IsDir():
				items = append(items, item)
				err = walk(append(t, e), item.Path)
				continue
			case e.mode.IsRegular():
				item.ID, err = d.contentID(append(t, e))
				sum := sha256.Sum256([]byte(item.ID))
				item.ID = hex.EncodeToString(sum[:20])
			default:
				if _, err := d.follow(item.Path); errors.Is(err, ErrOutside) {
					continue
				} else if err != nil && !IsAbsent(err) {
					return err
				}
				item.Target, err = d.repo.linkTarget(e)
			}
			items = append(items, item)
		}
		return err
	}
	top, err := d.follow(".")
	if err == nil {
		err = walk(top, ".")
	}
	return items, err
}

// Top returns the top directory of d's commit.
func (d Dir) Top() Dir { return d.repo.Commit(d.commit) }
