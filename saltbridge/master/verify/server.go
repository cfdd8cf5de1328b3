package verify

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"

	"pillard/saltbridge/errs"
	"pillard/saltbridge/python"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/wire"
)

// A Handler answers the calls that a Server gets.
type Handler interface {
	// Tree returns the roots to render, or nil.
	Tree() sls.Tree
	// Compile answers a request of the shim, in which only the keys are missing.
	Compile(ctx context.Context, req sls.Request) (*sls.Result, error)
	// Store returns the socket of a daemon that adds its stored values, or "" for none.
	Store() string
	// Call answers any other operation.
	Call(op string, args wire.Raw) (any, error)
}

// A Server answers the real shim in place of a daemon, from a private directory
// that holds the Python modules and the socket.
type Server struct {
	Dir string

	handler  Handler
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

const maxFrame = 1 << 30

// NewServer starts to serve.
func NewServer(ctx context.Context, h Handler) (*Server, error) {
	dir, err := os.MkdirTemp("", "pillard-verify")
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: dir, handler: h}
	if err = os.CopyFS(dir, python.Modules); err == nil {
		s.listener, err = net.Listen("unix", filepath.Join(dir, "socket"))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	ctx, s.stop = context.WithCancel(ctx)
	s.serving.Go(func() {
		for c, err := s.listener.Accept(); err == nil; c, err = s.listener.Accept() {
			context.AfterFunc(ctx, func() { _ = c.Close() })
			s.serving.Go(func() { s.serve(ctx, wire.NewConn(c, maxFrame, 0)) })
		}
	})
	return s, nil
}

// Close stops serving, and removes the directory.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.stop()
	s.serving.Wait()
	return errors.Join(err, os.RemoveAll(s.Dir))
}

func (s *Server) serve(ctx context.Context, conn *wire.Conn) {
	defer conn.Close()
	for {
		op, args, err := conn.ReceiveRequest()
		if err != nil {
			return
		}
		var result any
		switch op {
		case "pillar":
			result, err = s.pillar(ctx, shim{conn}, args)
		case "pillar.roots":
			result = s.roots()
		default:
			result, err = s.handler.Call(op, args)
		}
		if err != nil {
			err = conn.Send(wire.KindError, errs.From(err))
		} else {
			err = conn.Send(wire.KindOK, result)
		}
		if err != nil {
			return
		}
	}
}

func (s *Server) roots() (envs []map[string]any) {
	if tree := s.handler.Tree(); tree != nil {
		for _, env := range tree.Envs() {
			envs = append(envs, map[string]any{"env": env.Name, "paths": env.Paths})
		}
	}
	return envs
}
