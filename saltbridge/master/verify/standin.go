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
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// A Handler answers the calls that a StandIn gets.
type Handler interface {
	// Tree returns the roots to render, or nil.
	Tree() sls.Tree
	// Compile answers a request of the shim, in which only the keys are missing.
	Compile(ctx context.Context, req sls.Request) (*sls.Result, error)
	// Call answers any other operation.
	Call(op string, args wire.Raw) (any, error)
}

// A StandIn serves the real shim in place of a daemon, from a private folder
// that holds the Python modules and the socket. It has no stored values.
type StandIn struct {
	Dir string

	handler  Handler
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
}

const maxFrame = 1 << 30

// NewStandIn starts to serve.
func NewStandIn(ctx context.Context, h Handler) (*StandIn, error) {
	dir, err := os.MkdirTemp("", "pillard-verify")
	if err != nil {
		return nil, err
	}
	s := &StandIn{Dir: dir, handler: h}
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

// Close stops serving, and removes the folder.
func (s *StandIn) Close() error {
	err := s.listener.Close()
	s.stop()
	s.serving.Wait()
	return errors.Join(err, os.RemoveAll(s.Dir))
}

func (s *StandIn) serve(ctx context.Context, conn *wire.Conn) {
	defer conn.Close()
	for {
		op, args, err := conn.ReceiveRequest()
		if err != nil {
			return
		}
		var result any
		switch op {
		case "pillar":
			result, err = s.pillar(ctx, conn, args)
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

func (s *StandIn) roots() (envs []map[string]any) {
	if tree := s.handler.Tree(); tree != nil {
		for _, env := range tree.Envs() {
			envs = append(envs, map[string]any{"env": env.Name, "paths": env.Paths})
		}
	}
	return envs
}

func (s *StandIn) pillar(ctx context.Context, conn *wire.Conn, raw wire.Raw) (wire.Raw, error) {
	args, err := decodeDict(raw)
	if err != nil {
		return nil, err
	}
	packed := func(name string) []byte { return []byte(get[value.Bytes](args, name)) }
	var tree sls.Tree
	if first, _ := get[*value.List](args, "steps").Items[0].(*value.Dict); get[string](first, "kind") == "roots" {
		tree = s.handler.Tree()
	}
	result, err := s.handler.Compile(ctx, sls.Request{
		Tree:   tree,
		Minion: get[string](args, "minion"), Grains: packed("grains"), Pillar: packed("pillar"), Options: packed("options"), Salt: shim{conn},
	})
	if err != nil {
		return nil, err
	}
	twins := listOf(result.Twins, func(paths []wire.Path) value.Value {
		return listOf(paths, func(path wire.Path) value.Value { return value.NewList(path...) })
	})
	failures := listOf(result.Errors, func(message string) value.Value { return message })
	answer, _, err := wire.Revealed(value.DictOf("pillar", result.Pillar, "twins", twins, "errors", failures, "secrets", nil))
	return answer, err
}

// shim hands work back over the connection of a request.
type shim struct{ conn *wire.Conn }

func (s shim) Ask(_ context.Context, op string, args value.Value) (value.Value, error) {
	body, _, err := wire.Revealed(value.NewList(op, args))
	if err == nil {
		err = s.conn.Send(wire.KindAsk, wire.Raw(body))
	}
	if err != nil {
		return nil, err
	}
	kind, answer, err := s.conn.Receive()
	switch {
	case err != nil:
		return nil, err
	case kind != wire.KindOK:
		return nil, wire.DecodeError(answer)
	}
	return decodeDict(answer)
}

func decodeDict(raw wire.Raw) (*value.Dict, error) {
	v, err := wire.Decode(raw, 2*value.MaxDepth)
	d, _ := v.(*value.Dict)
	return d, err
}

func get[T any](d *value.Dict, name string) T {
	v, _ := d.Get(name)
	typed, _ := v.(T)
	return typed
}

func listOf[T any](items []T, convert func(T) value.Value) *value.List {
	list := value.NewList()
	for _, item := range items {
		list.Items = append(list.Items, convert(item))
	}
	return list
}
