package main

import (
	"context"

	"github.com/spf13/cobra"

	"pillard/daemon/audit"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

func etcdCommand(configFile *string) *cobra.Command {
	var (
		r     rescue
		force bool
	)
	command := func(cmd *cobra.Command, needsEtcd bool, run func(context.Context, *store.Offline) error) *cobra.Command {
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			if err := r.load(*configFile); err != nil {
				return err
			}
			if needsEtcd && r.config.Etcd == nil {
				return errs.Errorf(errs.Invalid, "%s has no etcd", r.config.File).WithHint("add it, as in etcd: {endpoints: [https://etcd1.example.com:2379]}")
			}
			offline, err := r.takeOffline()
			if err != nil {
				return err
			}
			defer offline.Close()
			return run(cmd.Context(), offline)
		}
		return r.keyFileFlag(cmd)
	}
	push := command(&cobra.Command{
		Use: "push", Short: "Put this master's store in etcd",
		Long: `Put this master's store in etcd, in one step: to move a single master's store into an
empty etcd, or to heal an etcd that was wiped, or restored from a snapshot. This daemon
must be stopped. Other masters may be running, and follow.`,
		Example: "  systemctl stop pillard.socket pillard.service\n  pillard etcd push\n  systemctl start pillard",
	}, true, func(ctx context.Context, offline *store.Offline) error {
		view, err := offline.Push(ctx, r.config, force, audit.Offline(r.config, operator(), "etcd.push", "put this master's store in etcd"))
		if err == nil {
			say("etcd has this master's store now: %s, encrypted with key %s", records(view), view.KeyID())
			say("each other master needs a copy of %s, and the same etcd in its config", r.config.KeyFile)
		}
		return err
	})
	push.Flags().BoolVar(&force, "force", false, "replace even writes that this master lacks")
	pull := command(&cobra.Command{
		Use: "pull", Short: "Replace this master's store with the one in etcd",
		Long: "Make a new replica of the store in etcd. This daemon must be stopped. The store that it\nreplaces is kept beside it.",
	}, true, func(ctx context.Context, offline *store.Offline) error {
		view, kept, err := offline.Pull(ctx, r.config)
		if err == nil {
			say("this master has etcd's store now: %s", records(view))
			sayKept(kept)
		}
		return err
	})
	leave := command(&cobra.Command{
		Use: "leave", Short: "Make this master's replica a store of its own",
		Long: "Make the replica a single master's store, as it was when the daemon stopped. etcd is\nneither asked nor changed.",
	}, false, func(_ context.Context, offline *store.Offline) error {
		view, err := offline.Leave(r.config.KeyFile)
		if err == nil {
			say("this master has a store of its own now: %s; start it without etcd in the config", records(view))
		}
		return err
	})
	etcd := &cobra.Command{
		Use: "etcd", Short: "Move the store into etcd, or out of it", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	etcd.AddCommand(push, pull, leave)
	return etcd
}
