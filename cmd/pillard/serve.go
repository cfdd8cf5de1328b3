package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"pillard/daemon/api"
	"pillard/daemon/api/admin"
	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/server"
	"pillard/daemon/store"
	"pillard/daemon/web"
)

func serve(ctx context.Context, configFile, version string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer paceCollector()()

	cfg, err := admin.LoadConfig(configFile)
	if err != nil {
		return err
	}
	level := new(slog.LevelVar)
	level.Set(slog.Level(cfg.LogLevel))
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	// The socket comes first, so that a daemon that is refused makes no key.
	listener, err := listen(cfg.Socket)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	st, err := openStore(ctx, cfg, log, version)
	if err != nil {
		return err
	}
	service := api.New(cfg, st, log, version)
	service.Admin.OnReload = func(next *config.Config) { level.Set(slog.Level(next.LogLevel)) }
	pages, err := web.Start(service, cfg, log)
	if err != nil {
		service.Close()
		return errors.Join(err, st.Close())
	}
	if cfg.MetricsListen != "" {
		go serveMetrics(ctx, service, cfg.MetricsListen, log)
	}
	go reloadOn(ctx, hangUps, service)
	go keepWatchdog(ctx, listener.Addr().String(), log)

	log.Info("ready", "version", version, "socket", listener.Addr().String())
	notify(log, systemd.SdNotifyReady)
	context.AfterFunc(ctx, func() { notify(log, systemd.SdNotifyStopping) })
	(&server.Server{API: service, Config: cfg, Log: log, Stall: 30 * time.Second}).Serve(ctx, listener)
	pages.Close()
	service.Close()
	log.Info("stopped")
	return st.Close()
}

func openStore(ctx context.Context, cfg *config.Config, log *slog.Logger, version string) (*store.Store, error) {
	recovery, err := envelope.ParseRecovery(cfg.RecoveryKey)
	if err != nil {
		return nil, err
	}
	if err := needCredential(cfg); err != nil {
		return nil, err
	}
	st, err := store.Join(ctx, cfg, log, version)
	if err != nil {
		return nil, err
	}
	switch {
	case st.NewKey:
		log.Warn("made a new key and store; back up the key file now, since nothing stored can be read without it", "key_file", cfg.KeyFile)
	case st.NewStore:
		log.Warn("etcd had no store, so this made an empty one; if there was a store, restore its backup")
	}
	// A full disk must not keep the daemon from serving what it has.
	if err := st.KeepEscrow(cfg.StateDir, recovery); errors.Is(err, syscall.ENOSPC) {
		log.Error("the recovery copy of the keys may be out of date", "error", err)
	} else if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return st, nil
}

// serveMetrics fails alone: minions get their pillars even if the port is taken.
func serveMetrics(ctx context.Context, service *api.API, address string, log *slog.Logger) {
	l, err := net.Listen("tcp", address)
	if err == nil {
		log.Info("serving metrics", "url", fmt.Sprintf("http://%s/metrics", l.Addr()))
		err = service.Stats.Serve(ctx, l)
	}
	if err != nil {
		log.Error("can't serve the metrics", "error", err)
	}
}

func reloadOn(ctx context.Context, hangUps <-chan os.Signal, service *api.API) {
	for {
		select {
		case <-hangUps:
			_, _ = service.Admin.Reload() // It logs the outcome.
		case <-ctx.Done():
			return
		}
	}
}
