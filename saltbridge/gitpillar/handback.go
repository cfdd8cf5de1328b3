package gitpillar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pillard/saltbridge/gitfs"
	"pillard/saltbridge/sls"
	"pillard/saltbridge/value"
)

// Salt reads files from disk, and may not be allowed to read the daemon's. So before work is handed
// back, the shim writes each commit into a directory of its own: see git_checkouts.py. Those
// paths change with each commit, so they are swapped in on the way out, and back on the way in.

func (t *tree) Through(salt sls.Salt) sls.Salt { return &handBack{tree: t, salt: salt} }

type handBack struct {
	tree    *tree
	salt    sls.Salt
	out, in *strings.Replacer
}

func (h *handBack) Ask(ctx context.Context, op string, args value.Value) (value.Value, error) {
	if h.out == nil {
		if err := h.checkOut(ctx); err != nil {
			return nil, fmt.Errorf("checking out a commit for Salt: %w", err)
		}
	}
	answer, err := h.salt.Ask(ctx, op, replaceAll(args, h.out))
	return replaceAll(answer, h.in), err
}

func replaceAll(v value.Value, r *strings.Replacer) value.Value {
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		if text, ok := leaf.(string); ok {
			return r.Replace(text)
		}
		return leaf
	})
}

func (h *handBack) checkOut(ctx context.Context) error {
	var out, in [][]string
	for _, c := range h.tree.roots {
		onDisk, err := h.place(ctx, c)
		if err != nil {
			return err
		}
		out, in = append(out, []string{c.path, onDisk}), append(in, []string{onDisk, c.path})
	}
	h.out, h.in = longestFirst(out), longestFirst(in)
	return nil
}

// longestFirst is needed because one root's path may begin with another's.
func longestFirst(pairs [][]string) *strings.Replacer {
	slices.SortStableFunc(pairs, func(a, b []string) int { return len(b[0]) - len(a[0]) })
	return strings.NewReplacer(slices.Concat(pairs...)...)
}

// Contents are sent in frames of about this size.
const frameBytes = 4 << 20

// place returns the path of c on the master. It sends only the files that the shim lacks.
func (h *handBack) place(ctx context.Context, c *checkout) (string, error) {
	ask := func(key string, v value.Value) (path string, missing []value.Value, err error) {
		answer, err := h.salt.Ask(ctx, "checkout", value.DictOf("commit", c.dir.Commit(), "root", c.dir.Path(), "mountpoint", c.mountpoint, key, v))
		reply, _ := answer.(*value.Dict)
		found, _ := reply.Get("path")
		lacking, _ := reply.Get("missing")
		path, _ = found.(string)
		missing, _ = value.Items(lacking)
		return path, missing, err
	}
	if path, _, err := ask("items", nil); path != "" || err != nil {
		return path, err
	}
	items, err := c.dir.Items()
	if err != nil {
		return "", err
	}
	listed := value.NewList()
	for _, item := range items {
		listed.Items = append(listed.Items, value.NewList(value.Bytes(item.Path), item.ID, value.Bytes(item.Target)))
	}
	path, missing, err := ask("items", listed)
	if path != "" || err != nil {
		return path, err
	}
	files, size := value.NewList(), 0
	for n, index := range missing {
		i, ok := index.(int)
		if !ok || i < 0 || i >= len(items) {
			return "", errors.New("the shim asks for a file that the commit lacks")
		}
		file, err := readItem(c.dir.Top(), items[i])
		if err != nil {
			return "", err
		}
		files.Items = append(files.Items, value.NewList(items[i].ID, items[i].Mode&0o100 != 0, file))
		content, _ := file.(value.Bytes)
		if size += len(content); size >= frameBytes || n == len(missing)-1 {
			if _, _, err := ask("files", files); err != nil {
				return "", err
			}
			files, size = value.NewList(), 0
		}
	}
	if path, _, err = ask("items", listed); path == "" && err == nil {
		err = errors.New("the shim did not keep the files")
	}
	return path, err
}

// readItem gives None for a file that is refused, which the shim leaves out.
func readItem(top gitfs.Dir, item gitfs.Item) (value.Value, error) {
	data, err := top.ReadFile(item.Path)
	if errors.Is(err, sls.ErrRefused) {
		return nil, nil
	}
	return value.Bytes(data), err
}
