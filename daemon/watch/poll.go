//go:build linux

package watch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Two writes this close together may leave the same times on a file.
const timeGrain = 2 * time.Second

type inode struct {
	major, minor uint32
	number       uint64
}

// A stamp is what stat says of a name. That of an absent name is zero.
type stamp struct {
	inode
	mode              uint16
	size              uint64
	modified, changed unix.StatxTimestamp
	// failed says that stat could not tell.
	failed bool
}

func (s stamp) kind() uint16 { return s.mode & unix.S_IFMT }

func stampOf(path string) stamp {
	var s unix.Statx_t
	// FORCE_SYNC makes NFS ask its server, not its cache.
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &s)
	if err != nil {
		return stamp{failed: !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENAMETOOLONG) && !errors.Is(err, unix.EINVAL)}
	}
	return stamp{inode: inode{s.Dev_major, s.Dev_minor, s.Ino}, mode: s.Mode, size: s.Size, modified: s.Mtime, changed: s.Ctime}
}

// poll checks the nodes that the kernel does not report on.
func (t *Tree) poll() {
	now := time.Now()
	// Forgetting the top directory adds a new one, which this round must not meet.
	for _, n := range slices.Collect(maps.Keys(t.polled)) {
		if _, ok := t.polled[n]; !ok {
			continue
		}
		seen := stampOf(n.path)
		switch {
		case seen.failed, seen.inode != n.stamp.inode, seen.mode != n.stamp.mode,
			n.unwatched == linkedTwice && t.watched[seen.inode] == nil:
			t.forget(n)
		case seen.kind() == unix.S_IFLNK:
			// A new link may have the number of the old one.
			if target, _ := os.Readlink(n.path); target != n.target {
				t.forget(n)
			}
		case seen != n.stamp:
			n.stamp, n.stampSeen = seen, time.Now()
			t.newVersion(n)
		case seen.kind() != 0 && !n.stampSeen.IsZero():
			// Our own clock decides, since a file server's may be off.
			if now.Sub(n.stampSeen) > timeGrain {
				n.stampSeen = time.Time{}
			}
			t.newVersion(n)
		}
	}
}

// whyUnwatchable returns "" only for a file system that nothing but this kernel can change.
func whyUnwatchable(path string) string {
	const zfs = 0x2fc12fc1
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil {
		return fmt.Sprintf("can't tell the file system of %s: %v", path, err)
	}
	switch kind := uint32(s.Type); kind { //nolint:gosec // Magic numbers have 32 bits.
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, zfs, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
		unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1:
		return ""
	case unix.NFS_SUPER_MAGIC:
		return "NFS does not report changes made on other machines"
	case unix.FUSE_SUPER_MAGIC:
		return "a FUSE file system may not report changes"
	default:
		return fmt.Sprintf("a file system of type %#x may not report changes", kind)
	}
}
