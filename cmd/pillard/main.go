// Command pillard is the daemon that serves pillar to a Salt master.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"pillard/cmd/internal/manual"
	"pillard/cmd/internal/release"
	"pillard/daemon/config"
	"pillard/daemon/nodump"
	"pillard/saltbridge/errs"
)

// version is set by the linker.
var version string

func main() {
	if err := rootCommand().ExecuteContext(context.Background()); err != nil {
		fmt.Fprint(os.Stderr, errs.From(err).Report("pillard"))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	var configFile string
	root := &cobra.Command{
		Use:   "pillard",
		Short: "Serve pillar to a Salt master",
		Long: `pillard renders a Salt master's pillar tree, and adds values and secrets from its
encrypted store. It runs in the foreground until SIGTERM or SIGINT. SIGHUP makes it
read its config again.`,
		Version: release.Of(version), Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
		PersistentPreRunE: func(*cobra.Command, []string) error { return nodump.Protect() },
		RunE:              func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), configFile, cmd.Version) },
	}
	root.PersistentFlags().StringVar(&configFile, "config", config.DefaultFile, "the config `FILE`")
	root.AddCommand(initCommand(&configFile), restoreCommand(&configFile), recoverCommand(&configFile), salvageCommand(&configFile),
		etcdCommand(&configFile), manual.Command(8, manualEnd))
	return root
}

const manualEnd = `.SH FILES
.TP
/etc/pillard/pillard.yaml
The config.
.TP
/etc/pillard/keys/kek
The key file. Nothing stored can be read without it, so keep a copy in another place.
.TP
/var/lib/pillard/pillard.db
The store.
.TP
/run/pillard/pillard.sock
The socket.
.SH SEE ALSO
.BR pillarctl (1),
and the manual in /usr/share/doc/pillard.
`
