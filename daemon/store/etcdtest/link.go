package etcdtest

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"
)

// A Link passes TCP connections on. When cut it holds their data back without
// a word, as a network does, and delivers it late once it is restored.
type Link struct {
	URL string

	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	closed  bool
}

type linkState struct {
	requests, replies bool
	// only limits the cut to the connections whose first bytes hold it.
	only string
}

// NewLink returns a link to a URL, which ends with the test.
func NewLink(t testing.TB, to string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &Link{URL: "http://" + listener.Addr().String()}
	l.changed = sync.NewCond(&l.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		l.set(func(*linkState) { l.closed = true })
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(to, "http://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			var opening []byte
			go l.pass(far, near, &opening, true)
			go l.pass(near, far, &opening, false)
		}
	}()
	return l
}

// Cut holds back requests, replies, both or, to restore the link, neither.
func (l *Link) Cut(requests, replies bool) {
	l.set(func(s *linkState) { *s = linkState{requests: requests, replies: replies} })
}

func (l *Link) set(change func(*linkState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.state)
	l.changed.Broadcast()
}

func (l *Link) pass(to, from net.Conn, opening *[]byte, requests bool) {
	defer to.Close()
	held := func() bool {
		return (requests && l.state.requests || !requests && l.state.replies) && bytes.Contains(*opening, []byte(l.state.only))
	}
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		if requests && *opening == nil {
			*opening = bytes.Clone(buffer[:n])
		}
		for held() && !l.closed {
			l.changed.Wait()
		}
		closed := l.closed
		l.mu.Unlock()
		if closed || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
