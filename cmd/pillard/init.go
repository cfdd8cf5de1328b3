package main

import (
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"pillard/daemon/envelope"
	"pillard/saltbridge/errs"
)

func initCommand(configFile *string) *cobra.Command {
	var r rescue
	return r.keyFileFlag(&cobra.Command{
		Use: "init", Short: "Make an empty store for a key file that has none", Args: cobra.NoArgs,
		Long: `The daemon refuses to start with a key file and no store, since minions would get
pillars without their stored values. If that is what you want, this makes an empty
store. It never replaces one. A first start, which has no key file either, needs no init.`,
		RunE: func(*cobra.Command, []string) error { return r.initStore(*configFile) },
	})
}

func (r *rescue) initStore(configFile string) error {
	if err := r.load(configFile); err != nil {
		return err
	}
	if r.config.Etcd != nil {
		return errs.Errorf(errs.Invalid, "with etcd, a master gets its store from there").WithHint("start the daemon")
	}
	keys, err := envelope.LoadKeyring(r.config.KeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return errs.Errorf(errs.NotFound, "the key file %s does not exist", r.config.KeyFile).WithHint("start the daemon, which makes both key and store")
	}
	if err != nil {
		return err
	}
	offline, err := r.takeOffline()
	if err != nil {
		return err
	}
	defer offline.Close()
	if err := offline.Init(keys); err != nil {
		return err
	}
	say("made an empty store in %s", r.config.StateDir)
	return nil
}
