package verify

import (
	"context"
	"fmt"
	"slices"

	"pillard/saltbridge/crossref"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// pillar answers the shim's request, which docs/dev/protocol.md describes. It renders the files
// itself, since the daemon may not have them yet, and asks the daemon for the stored values.
func (s *Server) pillar(ctx context.Context, salt shim, raw wire.Raw) (wire.Raw, error) {
	args, err := decodeDict(raw)
	if err != nil {
		return nil, err
	}
	packed := func(name string) []byte { return []byte(get[value.Bytes](args, name)) }
	req := sls.Request{Minion: get[string](args, "minion"), Grains: packed("grains"), Pillar: packed("pillar"), Options: packed("options"), Salt: salt}
	if hasStep(args, "roots") {
		req.Tree = s.handler.Tree()
	}
	if req.Git, err = s.git(args); err != nil {
		return nil, err
	}
	result, err := s.handler.Compile(ctx, req)
	if err != nil {
		return nil, err
	}
	pillar, failures := result.Pillar, listOf(result.Errors, text)
	last := hasStep(args, "values") || hasStep(args, "references")
	if socket := s.handler.Store(); last && socket == "" {
		filled := crossref.Fill(crossref.Input{Refs: result.References, Pillar: pillar, Files: pillar, InSet: func(set, key string) (value.Value, bool, error) {
			return "the value of " + key + " in set " + set, true, nil
		}})
		pillar, failures = filled.Pillar, listOf(slices.Concat(result.Errors, filled.Errors), text)
	} else if last {
		stored, err := addValues(ctx, socket, salt, args, result)
		if err != nil {
			return nil, err
		}
		more, _ := value.Items(get[value.Value](stored, "errors"))
		for _, message := range more {
			// verify.py shows only the errors that begin so, which never quote a value.
			failures.Items = append(failures.Items, fmt.Sprint("pillard: ", message))
		}
		pillar = get[*value.Dict](stored, "pillar")
	}
	aliases := listOf(result.Aliases, func(paths []wire.Path) value.Value {
		// A place that a stored value has changed no longer shares its object.
		paths = slices.DeleteFunc(slices.Clone(paths), func(path wire.Path) bool { return !value.Equal(path.In(pillar), path.In(result.Pillar)) })
		return listOf(paths, func(path wire.Path) value.Value { return value.NewList(path...) })
	})
	aliases.Items = slices.DeleteFunc(aliases.Items, func(paths value.Value) bool { return len(paths.(*value.List).Items) < 2 })
	reply := value.DictOf("pillar", pillar, "twins", aliases, "errors", failures, "secrets", nil)
	if !last && len(result.References) > 0 {
		reply.Set("references", crossref.Encode(result.References))
	}
	answer, _, err := wire.Revealed(reply)
	return answer, err
}

func hasStep(args *value.Dict, kind string) bool {
	steps, _ := value.Items(get[value.Value](args, "steps"))
	return slices.ContainsFunc(steps, func(step value.Value) bool {
		d, _ := step.(*value.Dict)
		return get[string](d, "kind") == kind
	})
}

// addValues has the daemon at socket put its stored values over a result, and fill in its references. The request says nothing
// of the master's config, which is only on trial, and does not count as the minion's own.
func addValues(ctx context.Context, socket string, salt shim, asked *value.Dict, result *sls.Result) (*value.Dict, error) {
	soFar, _, err := wire.Revealed(result.Pillar)
	if err != nil {
		return nil, err
	}
	step := "references"
	if hasStep(asked, "values") {
		step = "values"
	}
	args := value.DictOf("steps", value.NewList(value.DictOf("kind", step)), "pillar", value.Bytes(soFar), "purpose", "inspect", "continues", true)
	for _, name := range []string{"minion", "options", "env"} {
		if v, ok := asked.Get(name); ok {
			args.Set(name, v)
		}
	}
	if len(result.References) > 0 {
		options, err := decodeDict(wire.Raw(get[value.Bytes](asked, "options")))
		if err != nil {
			return nil, err
		}
		options.Set("references", crossref.Encode(result.References))
		packed, _, _ := wire.Revealed(options) // All of it was decoded from the same form.
		args.Set("options", value.Bytes(packed))
	}
	request, _, err := wire.Revealed(args)
	if err != nil {
		return nil, err
	}
	daemon, err := wire.Dial(socket)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	defer context.AfterFunc(ctx, func() { _ = daemon.Close() })()
	daemon.OnAsk = func(op string, args wire.Raw) (any, error) { return salt.ask(op, args) }
	var answer wire.Raw
	if err := daemon.Call("pillar", wire.Raw(request), &answer); err != nil {
		return nil, err
	}
	return decodeDict(answer)
}

// shim hands work back over the connection of a request.
type shim struct{ conn *wire.Conn }

func (s shim) Ask(_ context.Context, op string, args value.Value) (value.Value, error) {
	body, _, err := wire.Revealed(args)
	if err != nil {
		return nil, err
	}
	answer, err := s.ask(op, body)
	if err != nil {
		return nil, err
	}
	return decodeDict(answer)
}

func (s shim) ask(op string, args wire.Raw) (wire.Raw, error) {
	if err := s.conn.Send(wire.KindAsk, []any{op, args}); err != nil {
		return nil, err
	}
	kind, answer, err := s.conn.Receive()
	if err == nil && kind != wire.KindOK {
		err = wire.DecodeError(answer)
	}
	return answer, err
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

func text(s string) value.Value { return s }

func listOf[T any](items []T, convert func(T) value.Value) *value.List {
	list := value.NewList()
	for _, item := range items {
		list.Items = append(list.Items, convert(item))
	}
	return list
}
