package main

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/ops"
	"pillard/saltbridge/master"
)

const restartMaster = "systemctl restart salt-master"

// masterFlags adds the options that say where the master is. Salt's own commands read SALT_CONFIG_DIR too.
func masterFlags(cmd *cobra.Command, configDir, python *string) {
	cmd.Flags().StringVar(configDir, "salt-config", cmp.Or(os.Getenv("SALT_CONFIG_DIR"), "/etc/salt"), "the `DIR` of the master's config, also read from SALT_CONFIG_DIR")
	cmd.Flags().StringVar(python, "python", "", "the `PATH` of the Python that has Salt, if not the one that runs salt-master")
}

// awaitEngine reports whether the master's engine is connected, and waits for that of a master that has
// only just started. The daemon learns of that a few seconds later, and may not see others' processes.
func (c *cli) awaitEngine() bool {
	const within = time.Minute
	for {
		if state, err := call(c, ops.Status, ops.None{}); err != nil || state.Engine || !master.Starting(c.socket, within) {
			return state.Engine
		}
		time.Sleep(200 * time.Millisecond)
	}
}
