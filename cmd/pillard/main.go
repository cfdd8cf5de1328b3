// Command pillard is the daemon that serves pillar to a Salt master.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/daemon/nodump"
	"pillard/daemon/refs"
	"pillard/daemon/server"
	"pillard/daemon/store"
	"pillard/saltbridge/wire"
)

// version is set by the linker.
var version = "dev"

func main() {
	var configFile string
	root := &cobra.Command{
		Use:     "pillard",
		Short:   "Serve pillar to a Salt master",
		Long:    "pillard renders a Salt master's pillar tree, and adds values and secrets from its encrypted store.\nIt runs in the foreground until SIGTERM or SIGINT.",
		Version: version, Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), configFile) },
	}
	root.PersistentFlags().StringVar(&configFile, "config", config.DefaultFile, "the config `FILE`")

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprint(os.Stderr, wire.AsError(err).Report("pillard"))
		os.Exit(1)
	}
}

func serve(ctx context.Context, configFile string) error {
	cfg, err := config.Load(configFile)
	if err != nil {
		return err
	}
	if err := cmp.Or(nodump.Protect(), refs.Validate(cfg)); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: cfg.LogLevel}))
	// The socket comes first, so that a daemon that is refused makes no key.
	listener, err := server.Listen(cfg.Socket)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	st, err := store.Open(cfg.StateDir, cfg.KeyFile)
	if err != nil {
		return err
	}
	switch {
	case st.NewKey:
		log.Warn("made a new key and store; back up the key file now, since nothing stored can be read without it", "key_file", cfg.KeyFile)
	case st.NewStore:
		log.Warn("found a key but no store, and made an empty one; if there was a store, restore its backup", "state_dir", cfg.StateDir)
	}
	service := api.New(cfg, st, log, version)

	log.Info("ready", "version", version, "socket", cfg.Socket)
	notify := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			log.Warn("can't notify systemd", "error", err)
		}
	}
	notify(systemd.SdNotifyReady)
	context.AfterFunc(ctx, func() { notify(systemd.SdNotifyStopping) })
	(&server.Server{API: service, Config: cfg, Log: log, Stall: 30 * time.Second}).Serve(ctx, listener)
	service.Close()
	log.Info("stopped")
	return st.Close()
}
