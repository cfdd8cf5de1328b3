//go:build linux

package watch

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

const (
	maxQueued    = 1 << 16
	flushTimeout = 2 * time.Second
)

// A feed collects the kernel's events. Once it has lost any, it is replaced.
type feed struct {
	// broken says why there are no events at all.
	broken  error
	watcher *fsnotify.Watcher
	// marker is a watched file that nobody else can reach. The kernel keeps
	// events in order, so when a write to it is reported, so is all before it.
	marker *os.File
	marked chan struct{}
	// mounts is the mount table, since mounting over a directory makes no event.
	mounts int
	closes *closes

	mu     sync.Mutex
	events []fsnotify.Event
	lost   bool
}

func newFeed(private string, wake chan struct{}) *feed {
	f := &feed{marked: make(chan struct{}, 1)}
	// Not os.Open: the runtime's poller would use up the notices. Without
	// /proc this is -1, which poll ignores.
	f.mounts, _ = unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if f.broken = f.open(private); f.broken == nil {
		go f.collect(wake)
	}
	return f
}

func (f *feed) open(private string) (err error) {
	if f.closes, err = newCloses(); err != nil {
		return err
	}
	if f.watcher, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	if f.marker, err = os.CreateTemp(private, ".barrier"); err != nil {
		return err
	}
	// The first write takes the disk block that later ones reuse.
	_, err = f.marker.Write([]byte{0})
	return errors.Join(err, f.watcher.Add(f.marker.Name()), os.Remove(f.marker.Name()))
}

// collect never waits for the tree's lock, whose holder may be waiting for fsnotify's.
func (f *feed) collect(wake chan struct{}) {
	defer close(f.marked)
	for {
		select {
		case event, ok := <-f.watcher.Events:
			switch {
			case !ok:
				return
			case event.Name != f.marker.Name():
				f.queue(event)
				signal(wake)
			case event.Has(fsnotify.Write):
				signal(f.marked)
			}
		case _, ok := <-f.watcher.Errors:
			if !ok {
				return
			}
			f.lose()
			signal(f.marked)
			signal(wake)
		}
	}
}

func (f *feed) queue(event fsnotify.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lost = f.lost || len(f.events) >= maxQueued; !f.lost {
		f.events = append(f.events, event)
	}
}

func (f *feed) lose() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost = true
}

func (f *feed) take() (events []fsnotify.Event, lost bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	events, f.events = f.events, nil
	return events, f.lost
}

// flush returns when all earlier events are queued, or known to be lost.
func (f *feed) flush() {
	if f.broken != nil {
		return
	}
	if _, err := f.marker.WriteAt([]byte{0}, 0); err != nil {
		f.lose()
		return
	}
	select {
	case <-f.marked:
	case <-time.After(flushTimeout):
		f.lose()
	}
}

// pending asks, in one system call, about the changes that fsnotify does not report.
func (f *feed) pending() (mounted, closed bool) {
	fds := []unix.PollFd{{Fd: int32(f.mounts), Events: unix.POLLPRI}, {Fd: int32(f.closes.fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents != 0, fds[1].Revents != 0
		}
	}
}

func (f *feed) add(n *node) error {
	if f.broken != nil {
		return fmt.Errorf("no file events: %w", f.broken)
	}
	err := f.watcher.Add(n.path)
	if err == nil && n.stamp.kind() == unix.S_IFREG {
		if err = f.closes.add(n); err != nil {
			f.remove(n)
		}
	}
	switch {
	case errors.Is(err, unix.ENOSPC):
		return errors.New("out of inotify watches: raise fs.inotify.max_user_watches")
	case err != nil:
		return fmt.Errorf("can't watch %s: %w", n.path, err)
	}
	return nil
}

// remove can only fail if the kernel has dropped the watch already.
func (f *feed) remove(n *node) {
	_ = f.watcher.Remove(n.path)
	f.closes.remove(n)
}

func (f *feed) close() {
	if f.watcher != nil {
		_ = f.watcher.Close()
	}
	_ = f.marker.Close()
	_ = unix.Close(f.mounts)
	_ = unix.Close(f.closes.fd)
	f.closes.fd = -1 // A late event must not reach a descriptor that was reused.
}
