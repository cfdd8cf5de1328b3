package main

import "github.com/spf13/cobra"

func salvageCommand(configFile *string) *cobra.Command {
	var r rescue
	return r.keyFileFlag(&cobra.Command{
		Use: "salvage", Short: "Keep what can be read of a damaged store", Args: cobra.NoArgs,
		Long: `The daemon refuses to start on a store that may have lost rows or its last write,
since minions would get wrong values. If you have no backup, this makes a new store
of the rows that can be read. The damaged file is kept beside it.`,
		RunE: func(*cobra.Command, []string) error { return r.salvage(*configFile) },
	})
}

func (r *rescue) salvage(configFile string) error {
	if err := r.load(configFile); err != nil {
		return err
	}
	offline, err := r.takeOffline()
	if err != nil {
		return err
	}
	defer offline.Close()
	view, dropped, kept, err := offline.Salvage(r.config.KeyFile)
	if err != nil {
		return err
	}
	for _, name := range dropped {
		say("left out: %s", name)
	}
	say("salvaged %s; others may be missing or old, so review them with pillarctl list before minions apply them", records(view))
	sayKept(kept)
	return nil
}
