package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"pillard/daemon/setup"
	"pillard/saltbridge/master/probe"
)

// masterFlags adds the options that say where the master is.
func masterFlags(cmd *cobra.Command, salt *probe.Salt) {
	saltConfigFlag(cmd, &salt.ConfigDir)
	cmd.Flags().StringVar(&salt.Python, "python", "", "the `PATH` of the Python that has Salt, if not the one that runs salt-master")
}

// saltConfigFlag defaults to SALT_CONFIG_DIR, as Salt's own commands do.
func saltConfigFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "salt-config", cmp.Or(os.Getenv("SALT_CONFIG_DIR"), "/etc/salt"), "the `DIR` of the master's config, also read from SALT_CONFIG_DIR")
}

// host pairs a master with this run's daemon.
func (c *cli) host(salt probe.Salt) setup.Host {
	return setup.Host{Salt: salt, Socket: c.socket, Dial: c.connect, Note: c.note}
}

func (c *cli) awaitEngine() bool { return c.host(probe.Salt{}).AwaitEngine() }
