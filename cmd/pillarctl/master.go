package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"pillard/daemon/setup"
	"pillard/saltbridge/master/probe"
)

// masterFlags adds the options that say where the master is. Salt's own commands read SALT_CONFIG_DIR too.
func masterFlags(cmd *cobra.Command, salt *probe.Salt) {
	cmd.Flags().StringVar(&salt.ConfigDir, "salt-config", cmp.Or(os.Getenv("SALT_CONFIG_DIR"), "/etc/salt"), "the `DIR` of the master's config, also read from SALT_CONFIG_DIR")
	cmd.Flags().StringVar(&salt.Python, "python", "", "the `PATH` of the Python that has Salt, if not the one that runs salt-master")
}

// host pairs a master with this run's daemon.
func (c *cli) host(salt probe.Salt) setup.Host {
	return setup.Host{Salt: salt, Socket: c.socket, Dial: c.connect, Note: c.note}
}

func (c *cli) awaitEngine() bool { return c.host(probe.Salt{}).AwaitEngine() }
