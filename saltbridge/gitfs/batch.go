package gitfs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
)

// A batch is a running "git cat-file", which answers one question at a time.
type batch struct {
	repo *Repo
	flag string

	mu  sync.Mutex
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// An object's data is nil if only its size was asked for.
type object struct {
	id   string
	size int64
	data []byte
}

// No object larger than this is read.
const maxObject = 256 << 20

// get returns the object that name stands for.
func (b *batch) get(name string) (object, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	running := b.cmd != nil
	o, err := b.ask(name)
	if err != nil && running {
		// The process may have been killed since the last question.
		b.stop()
		o, err = b.ask(name)
	}
	if err != nil {
		b.stop()
		return o, fmt.Errorf("reading %s from the repository at %s: %w", name, b.repo.dir, err)
	}
	return o, nil
}

func (b *batch) ask(name string) (o object, err error) {
	if b.cmd == nil {
		if err := b.start(); err != nil {
			return o, err
		}
	}
	if _, err := io.WriteString(b.in, name+"\n"); err != nil {
		return o, err
	}
	header, err := b.out.ReadString('\n')
	if err != nil {
		return o, err
	}
	var kind string
	if _, err := fmt.Sscan(header, &o.id, &kind, &o.size); err != nil {
		return o, fmt.Errorf("git says that it is %s", kind)
	}
	if b == &b.repo.sizes {
		return o, nil
	}
	if o.size > maxObject {
		return o, fmt.Errorf("it is larger than %d MiB", maxObject>>20)
	}
	o.data = make([]byte, o.size+1)
	_, err = io.ReadFull(b.out, o.data)
	o.data = o.data[:o.size]
	return o, err
}

func (b *batch) start() error {
	cmd := b.repo.Command(context.Background(), nil, "cat-file", b.flag)
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.cmd, b.in, b.out = cmd, in, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (b *batch) stop() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}

func (b *batch) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stop()
}
