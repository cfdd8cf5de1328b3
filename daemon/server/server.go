// Package server is the Unix socket: it names each caller by the kernel's word,
// and passes its requests to package api. A client that is malformed, oversized
// or stalled loses its own connection and nothing else.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

const (
	// A user who is neither admin nor master may hold this many connections.
	maxPerUser = 64
	// At shutdown, calls in progress get this long to finish.
	grace       = 5 * time.Second
	firstCall   = 500 * time.Millisecond
	acceptPause = 50 * time.Millisecond
)

// A Server serves one listener.
type Server struct {
	API    *api.API
	Config *config.Config
	Log    *slog.Logger
	// Stall is how long a frame may take once it has begun.
	Stall time.Duration

	mu   sync.Mutex
	open map[string]int
}

// Serve answers until ctx ends. Then it closes l, and waits for the calls in progress.
func (s *Server) Serve(ctx context.Context, l *net.UnixListener) {
	s.open = map[string]int{}
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() {
		_ = l.Close()
		s.API.Drain()
		time.AfterFunc(grace, cancel)
	})
	var connections sync.WaitGroup
	for {
		c, err := l.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			s.Log.Error("can't accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		connections.Go(func() {
			defer func() { _ = c.Close() }()
			defer context.AfterFunc(calls, func() { _ = c.Close() })()
			s.serve(calls, ctx, c)
		})
	}
	connections.Wait()
}

// serve runs one connection's calls under ctx, until accepting ends.
func (s *Server) serve(ctx, accepting context.Context, c *net.UnixConn) {
	p := &peer{Conn: wire.NewConn(c, int(s.Config.Limits.FrameBytes), s.Stall), limits: s.Config.Limits, fresh: true}
	roles := s.API.Admin.Config()
	who, err := identify(c, roles)
	if err == nil {
		err = s.API.Gate.Admit(ctx, who)
	}
	if err == nil && !who.Admin && !who.Master {
		defer s.count(who.Name, -1)
		if s.count(who.Name, 1) > maxPerUser {
			err = errs.Errorf(errs.Unavailable, "%s has more than %d connections open", who.Name, maxPerUser)
		}
	}
	who.Peer = p
	defer context.AfterFunc(accepting, p.stopWaiting)()
	for err == nil && p.awaitRequest(accepting) {
		var (
			op   string
			args wire.Raw
		)
		op, args, err = p.ReceiveRequest()
		// A role that a reload took away is gone from connections that are open, too.
		if latest := s.API.Admin.Config(); err == nil && latest != roles {
			roles = latest
			who, err = identify(c, roles)
			who.Peer = p
		}
		if err == nil {
			err = p.reply(s.API.Gate.Serve(ctx, who, op, args))
		}
	}
	if err != nil {
		s.Log.Debug("closing a connection", "caller", who.Name, "error", err)
		if refusal, ok := errors.AsType[*errs.Error](err); ok {
			_ = p.Send(wire.KindError, refusal)
			p.SkipRefused()
		}
	}
}

func (s *Server) count(user string, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[user] += change
	return s.open[user]
}

// A peer is one connection, as an operation talks back over it.
type peer struct {
	*wire.Conn
	limits config.Limits

	// talking is held for one exchange. After one fails, the frames are out of step for good.
	talking sync.Mutex
	broken  error

	state   sync.Mutex
	waiting bool
	// fresh says that no request has begun yet.
	fresh bool
}

// awaitRequest reports whether a request has begun.
func (p *peer) awaitRequest(accepting context.Context) bool {
	p.setWaiting(true)
	defer p.setWaiting(false)
	if accepting.Err() != nil {
		if !p.fresh {
			return false
		}
		p.stopWaiting()
	}
	return p.Await() == nil
}

func (p *peer) setWaiting(waiting bool) {
	p.state.Lock()
	defer p.state.Unlock()
	p.waiting, p.fresh = waiting, p.fresh && waiting
}

// stopWaiting ends an idle connection, and leaves a call in progress alone. A client
// that has only just connected gets to make its call, as the next in the queue would.
func (p *peer) stopWaiting() {
	p.state.Lock()
	defer p.state.Unlock()
	if p.waiting && p.fresh {
		_ = p.SetReadDeadline(time.Now().Add(firstCall))
	} else if p.waiting {
		_ = p.SetReadDeadline(time.Now())
	}
}

func (p *peer) reply(result any, err error) error {
	p.talking.Lock()
	defer p.talking.Unlock()
	if p.broken != nil {
		return p.broken
	}
	if err == nil {
		err = p.Send(wire.KindOK, result)
		if _, lost := errors.AsType[*net.OpError](err); err == nil || lost {
			return err
		}
	}
	return p.Send(wire.KindError, errs.From(err))
}

// Note implements gate.Peer.
func (p *peer) Note(body any) error {
	p.talking.Lock()
	defer p.talking.Unlock()
	if p.broken == nil {
		p.broken = p.Send(wire.KindNote, body)
	}
	return p.broken
}

// Ask implements sls.Salt.
func (p *peer) Ask(ctx context.Context, op string, args value.Value) (value.Value, error) {
	data, _, err := wire.Revealed(args)
	if err != nil {
		return nil, err
	}
	p.talking.Lock()
	defer p.talking.Unlock()
	var (
		kind string
		body wire.Raw
	)
	if p.broken == nil {
		kind, body, p.broken = p.exchange(ctx, []any{op, wire.Raw(data)})
	}
	switch {
	case p.broken != nil:
		return nil, p.broken
	case kind == wire.KindOK:
		// An answer wraps the value that it carries.
		return wire.Decode(body, p.limits.Depth+8)
	}
	return nil, wire.DecodeError(body)
}

func (p *peer) exchange(ctx context.Context, ask any) (string, wire.Raw, error) {
	if err := p.Send(wire.KindAsk, ask); err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.limits.RenderTime)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = p.SetReadDeadline(time.Now()) })
	err := p.Await()
	if !stop() {
		return "", nil, errs.Errorf(errs.Unavailable, "Salt did not finish what was handed back within the limit render_time (%s)", p.limits.RenderTime)
	}
	if err != nil {
		return "", nil, err
	}
	return p.Receive()
}
