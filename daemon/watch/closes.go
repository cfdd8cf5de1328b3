//go:build linux

package watch

import (
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// closes reports files that were closed after being open for writing. That is the only
// event of a write through mmap, and fsnotify has no way to ask for it. Tree.mu guards it.
type closes struct {
	fd int
	// nodes and watches map inotify's watch descriptors to files, and back.
	nodes   map[int]*node
	watches map[*node]int
}

func newCloses() (*closes, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return &closes{fd, map[int]*node{}, map[*node]int{}}, err
}

func (c *closes) add(n *node) error {
	watch, err := unix.InotifyAddWatch(c.fd, n.path, unix.IN_CLOSE_WRITE|unix.IN_DONT_FOLLOW)
	if err != nil {
		return err
	}
	c.nodes[watch], c.watches[n] = n, watch
	return nil
}

func (c *closes) remove(n *node) {
	watch, watched := c.watches[n]
	delete(c.watches, n)
	// If a rename raced with add, the watch may belong to another node by now.
	if watched && c.nodes[watch] == n {
		delete(c.nodes, watch)
		_, _ = unix.InotifyRmWatch(c.fd, uint32(watch)) // It fails if the file is gone.
	}
}

// take returns the files that were closed since the last call, and whether some may be missing.
func (c *closes) take() (closed []*node, lost bool) {
	// An event on a watched file has no name, so all have the same size.
	buffer := make([]byte, 256*unix.SizeofInotifyEvent)
	for {
		size, err := unix.Read(c.fd, buffer)
		if err != nil {
			return closed, lost || !errors.Is(err, unix.EAGAIN)
		}
		for data := range slices.Chunk(buffer[:size], unix.SizeofInotifyEvent) {
			var event unix.InotifyEvent
			_, _ = binary.Decode(data, binary.NativeEndian, &event) // The kernel returns whole events.
			lost = lost || event.Mask&unix.IN_Q_OVERFLOW != 0
			if n := c.nodes[int(event.Wd)]; n != nil && event.Mask&unix.IN_CLOSE_WRITE != 0 {
				closed = append(closed, n)
			}
		}
	}
}
