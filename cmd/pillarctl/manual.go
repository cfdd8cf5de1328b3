package main

import "github.com/spf13/cobra"

const rootHelp = `Manage the values and secrets that pillard serves to Salt.

Results go to standard output, and notes, progress and errors to standard error.
Control characters in them are escaped. Put -- before a value that begins with a dash.
"pillarctl completion SHELL" prints the completions for bash, zsh or fish.`

func exitCodesTopic() *cobra.Command {
	return &cobra.Command{
		Use: "exit-codes", Short: "What pillarctl's exit codes mean",
		Long: `Every command exits with one of these codes:

  0   success
  1   any other failure
  2   a wrong command line or value, or input past a limit
  3   no such value, set, project or task
  4   not allowed
  5   a conflict: a secret can't be edited, a version differs, a name is taken
  6   the daemon, or something that it needs, can't be reached
  7   etcd went away during a write, which was made whole or not at all
  10  the command found what it looks for: changes, differences, leaks, damage
  11  it could not rule that out`,
	}
}

func environmentTopic() *cobra.Command {
	return &cobra.Command{
		Use: "environment", Short: "The environment variables that pillarctl reads",
		Long: `An option on the command line wins over its variable.

  PILLARD_SOCKET    the daemon's socket, as --socket
  PILLARD_SERVER    the URL of a daemon's HTTP API, as --server
  PILLARD_TOKEN     the token for that API
  PILLARD_CA_FILE   the CA that signed that API's certificate
  PILLARD_VAR_KEY   the parameter KEY of a task, as --var
  SALT_CONFIG_DIR   the directory of the master's config, as --salt-config`,
	}
}

// manualEnd is the part of the man page that no command's help has.
const manualEnd = `.SH SEE ALSO
.BR pillard (8),
and the manual in /usr/share/doc/pillard.
`
