package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"

	"pillard/daemon/config"
	"pillard/daemon/ops"
	"pillard/daemon/server"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// listen takes over the socket that systemd holds, on which requests wait during a restart, or else makes one.
func listen(path string) (*net.UnixListener, error) {
	passed, err := activation.Listeners()
	if err != nil || len(passed) == 0 {
		return server.Listen(path)
	}
	l, ok := passed[0].(*net.UnixListener)
	if !ok || len(passed) > 1 {
		return nil, errors.New("systemd must pass one socket, a ListenStream= with a path")
	}
	want, _ := os.Stat(path)
	if got, _ := os.Stat(l.Addr().String()); want == nil || !os.SameFile(want, got) {
		return nil, errs.Errorf(errs.Invalid, "the config's socket is %s, but systemd listens on %s", path, l.Addr()).
			WithHint("give pillard.socket's ListenStream= the same path")
	}
	return l, nil
}

// needCredential keeps a missing credential from passing for a first start.
func needCredential(cfg *config.Config) error {
	if _, err := os.Stat(cfg.KeyFile); cfg.KeyCredential == "" || err == nil {
		return nil
	}
	return errs.Errorf(errs.NotFound, "the key is the systemd credential %s, and this process was not given it", cfg.KeyCredential).
		WithHint("add LoadCredentialEncrypted=%s:FILE to pillard.service; init, restore and recover take --key-file", cfg.KeyCredential)
}

func notify(log *slog.Logger, state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		log.Warn("can't notify systemd", "error", err)
	}
}

// keepWatchdog tells systemd that the daemon lives each time that it answers a call on its own socket.
func keepWatchdog(ctx context.Context, socket string, log *slog.Logger) {
	period, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		log.Error("can't read systemd's watchdog settings", "error", err)
	}
	for period > 0 && ctx.Err() == nil {
		if err := probe(socket); err == nil {
			notify(log, systemd.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			log.Error("the health check failed", "error", err)
		}
		select {
		case <-time.After(period / 4):
		case <-ctx.Done():
		}
	}
}

func probe(socket string) error {
	client, err := wire.Dial(socket)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = ops.Health.Call(client, ops.None{})
	return err
}
