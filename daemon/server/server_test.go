package server_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/server"
	"pillard/saltbridge/wire"
)

// serve puts a rig on a socket, and returns its path and what stops it.
func serve(t testing.TB, r *apitest.Rig, stall time.Duration) (string, func()) {
	path := filepath.Join(t.TempDir(), "s")
	l, err := server.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		(&server.Server{API: r.API, Config: r.Config, Log: slog.New(slog.DiscardHandler), Stall: stall}).Serve(ctx, l)
	}()
	stop := func() { cancel(); <-done }
	t.Cleanup(stop)
	return path, stop
}

func dial(t testing.TB, path string) *wire.Client {
	c, err := wire.Dial(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestBadClientsCostOnlyTheirOwnConnection(t *testing.T) {
	path, _ := serve(t, apitest.New(t), 300*time.Millisecond)
	good := dial(t, path)
	for sent, want := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":            "frame_bytes",
		"\x00\x00\x00\x02\xc1\xc1":          "not msgpack",
		"\x00\x00\x00\x05\x93\x09\xa1x\x80": "protocol version 9",
		"\x00\x00\x10\x00half a frame":      "",
		"\x00":                              "",
	} {
		bad, err := net.Dial("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(bad, sent)
		if _, err := ops.Status.Call(good, ops.None{}); err != nil {
			t.Fatalf("beside %q: %v", sent, err)
		}
		_ = bad.SetDeadline(time.Now().Add(time.Minute))
		if reply, err := io.ReadAll(bad); err != nil || !strings.Contains(string(reply), want) {
			t.Errorf("%q got %q, %v; want %q and a closed connection", sent, reply, err, want)
		}
		_ = bad.Close()
	}
	for op, want := range map[string]string{"nothing": "has no operation", "set": "don't fit"} {
		if err := good.Call(op, []int{1}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", op, err)
		}
	}
	if _, err := ops.Status.Call(good, ops.None{}); err != nil {
		t.Errorf("after a refused call: %v", err)
	}
}

func smallFrames(c *config.Config) { c.Limits.FrameBytes = 1 << 20 }

func TestMessagesPastTheLimitAreRefusedByName(t *testing.T) {
	r := apitest.New(t, smallFrames)
	apitest.Do(r, ops.Set, apitest.Plain(model.Root(), "big", strings.Repeat("x", 2<<20)))
	path, _ := serve(t, r, time.Minute)
	c := dial(t, path)
	_, answer := ops.Pillar.Call(c, ops.PillarRequest{Minion: "web1"})
	_, request := ops.Set.Call(c, apitest.Plain(model.Root(), "a", strings.Repeat("x", 2<<20)))
	for _, err := range []error{answer, request} {
		if err == nil || !strings.Contains(err.Error(), "frame_bytes") {
			t.Errorf("got %v", err)
		}
	}
}

// The shim sends a whole request before it reads, and takes a broken pipe for a daemon that is down.
func TestARequestPastTheLimitCanBeSentWhole(t *testing.T) {
	r := apitest.New(t, smallFrames)
	path, _ := serve(t, r, time.Minute)
	c, err := net.Dial("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := io.WriteString(c, "\x00\x80\x00\x00"+strings.Repeat("x", 8<<20)); err != nil {
		t.Fatal(err)
	}
	if reply, err := io.ReadAll(c); err != nil || !strings.Contains(string(reply), "frame_bytes") {
		t.Errorf("got %q, %v", reply, err)
	}
}

func TestWritesAreSeenAtOnceOnAnotherConnection(t *testing.T) {
	r := apitest.New(t, apitest.WithTree)
	r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [a]}"})
	path, _ := serve(t, r, time.Minute)
	writer, reader := dial(t, path), dial(t, path)
	for round := range 1000 {
		stored, filed := fmt.Sprintf("stored-%04d", round), fmt.Sprintf("filed-%04d", round)
		if _, err := ops.Set.Call(writer, apitest.Plain(model.Root(), "s", stored)); err != nil {
			t.Fatal(err)
		}
		r.WriteFiles("pillar", map[string]string{"a.sls": "f: " + filed})
		got, err := ops.Pillar.Call(reader, ops.PillarRequest{Minion: "web1"})
		if err != nil || !strings.Contains(string(got), stored) || !strings.Contains(string(got), filed) {
			t.Fatalf("round %d got %q, %v", round, got, err)
		}
	}
}

func TestListen(t *testing.T) {
	path, stop := serve(t, apitest.New(t), time.Minute)
	if _, err := server.Listen(path); err == nil || !strings.Contains(err.Error(), "another pillard") {
		t.Errorf("a second daemon got %v", err)
	}
	idle := dial(t, path)
	if _, err := ops.Status.Call(idle, ops.None{}); err != nil {
		t.Fatal(err)
	}
	stop()
	if _, err := os.Lstat(path); err == nil {
		t.Error("the socket was left behind")
	}
	for range 2 {
		l, err := server.Listen(path)
		if err != nil {
			t.Fatalf("over a dead socket: %v", err)
		}
		l.SetUnlinkOnClose(false)
		_ = l.Close()
	}
	file := filepath.Join(t.TempDir(), "file")
	_ = os.WriteFile(file, nil, 0o600)
	if _, err := server.Listen(file); err == nil || !strings.Contains(err.Error(), "not a socket") {
		t.Errorf("over a file: %v", err)
	}
}
