// Command pillarctl manages a running pillard.
//
// Results go to standard output, and notes, progress and errors to standard
// error. An error is one line, then a hint, and is printed only by run. Text
// from the daemon reaches a terminal only through errs.Printable. A secret is
// never read from the command line.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pillard/cmd/internal/manual"
	"pillard/cmd/internal/release"
	"pillard/daemon/nodump"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// version is set by the linker.
var version string

func main() { os.Exit(run(os.Args[1:])) }

// The exit codes, which exitCodesTopic describes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitNotFound    = 3
	exitDenied      = 4
	exitConflict    = 5
	exitUnavailable = 6
	exitUncertain   = 7
	// exitFound means that a command did its work, and found what it looks for.
	exitFound = 10
	// exitUnsure means that it could not rule that out.
	exitUnsure = 11
)

// exitError ends the program with a code, once the command has said all there is to say.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// verdict ends a command that looks for something, once printing its result has returned err.
func verdict(err error, found, unsure bool) error {
	switch {
	case err != nil:
		return err
	case found:
		return exitError(exitFound)
	case unsure:
		return exitError(exitUnsure)
	}
	return nil
}

// A cli is one run of the program.
type cli struct {
	in          *os.File
	out, errOut io.Writer
	socket      string
	server      string
	output      string
	client      *wire.Client
	// started is set once the command line has been accepted.
	started bool
}

func run(args []string) int {
	c := &cli{in: os.Stdin, out: os.Stdout, errOut: os.Stderr}
	root := c.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if code, said := errors.AsType[exitError](err); said || err == nil {
		return int(code)
	}
	failure := errs.From(err)
	if !c.started {
		failure = usageError(cmd, failure)
	} else if errors.Is(err, fs.ErrPermission) && failure.Hint == "" && os.Geteuid() != 0 {
		failure.Hint = "run it as root, with sudo"
	}
	fmt.Fprint(c.errOut, failure.Report("pillarctl"))
	return cmp.Or(map[errs.Code]int{
		errs.Invalid: exitUsage, errs.TooLarge: exitUsage, errs.NotFound: exitNotFound, errs.Denied: exitDenied,
		errs.Conflict: exitConflict, errs.Unavailable: exitUnavailable, errs.Uncertain: exitUncertain,
	}[failure.Code], exitFailed)
}

func (c *cli) root() *cobra.Command {
	root := parent("pillarctl", "Manage the values and secrets that pillard serves to Salt")
	root.Long = rootHelp
	root.Version, root.SilenceErrors, root.SilenceUsage = release.Of(version), true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if !slices.Contains(outputs(), c.output) && c.output != cmp.Or(cmd.Annotations[extraOutput], "table") {
			return fmt.Errorf("--output is table, json or yaml, not %q", c.output)
		}
		err := cmp.Or(checkFlags(cmd), refuseEmpty(cmd), c.refuseRemote(cmd), nodump.Protect())
		c.started = err == nil
		return err
	}
	root.PersistentFlags().StringVar(&c.socket, "socket", cmp.Or(os.Getenv("PILLARD_SOCKET"), wire.DefaultSocket), "the `PATH` of the daemon's socket, also read from PILLARD_SOCKET")
	root.PersistentFlags().StringVar(&c.server, "server", os.Getenv("PILLARD_SERVER"), "the `URL` of a daemon's HTTP API, also read from PILLARD_SERVER; needs PILLARD_TOKEN, and PILLARD_CA_FILE for a private CA")
	root.PersistentFlags().StringVarP(&c.output, "output", "o", "table", "the `FORMAT` to print in: table, json or yaml; also markdown for plan, and sarif for lint")
	completeFlag(root, "output", outputs()...)

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Values and secrets",
		c.setCommand(),
		c.getCommand(),
		c.listCommand(),
		c.removeCommand(),
		c.rotateCommand(),
		c.sealCommand(),
		c.adoptCommand(),
		c.revealCommand(),
		c.leaksCommand(),
		c.historyCommand(),
		c.rollbackCommand(),
		c.importCommand(),
		c.exportCommand(),
		c.applyCommand(),
	)
	section("Minions",
		c.renderCommand(),
		c.explainCommand(),
		c.queryCommand(),
		c.whereCommand(),
		c.changesCommand(),
		c.planCommand(),
		c.lintCommand(),
		c.minionsCommand(),
		c.refreshCommand(),
	)
	section("Sets, projects and declarations",
		c.varsetCommand(),
		c.projectCommand(),
		c.declareCommand(),
		c.undeclareCommand(),
		c.declarationsCommand(),
	)
	section("Tasks",
		c.templateCommand(),
		c.taskCommand(),
	)
	section("The daemon and the master",
		c.tokenCommand(),
		c.statusCommand(),
		c.statsCommand(),
		c.metricsCommand(),
		c.verifyCommand(),
		c.setupCommand(),
		c.doctorCommand(),
		c.auditCommand(),
		c.uiCommand(),
		c.reloadCommand(),
		c.keyCommand(),
		c.backupCommand(),
		c.checkCommand(),
		c.gpgCommand(),
		c.gitCommand(),
	)
	root.AddCommand(exitCodesTopic(), environmentTopic(), manual.Command(1, manualEnd))
	return root
}

// connect returns the one connection of this run.
func (c *cli) connect() (*wire.Client, error) {
	if c.client == nil {
		dial, address := wire.Dial, c.socket
		if c.server != "" {
			dial, address = dialServer, c.server
		}
		client, err := dial(address)
		if err != nil {
			return nil, err
		}
		c.client, client.OnNote = client, c.showNote
	}
	return c.client, nil
}

// call runs an operation on the daemon.
func call[Req, Res any](c *cli, op ops.Op[Req, Res], req Req) (res Res, err error) {
	client, err := c.connect()
	if err != nil {
		return res, err
	}
	return op.Call(client, req)
}

// query runs an operation and prints its result, for people through human.
func query[Req, Res any](c *cli, op ops.Op[Req, Res], req Req, human func(Res)) error {
	res, err := call(c, op, req)
	if err != nil {
		return err
	}
	return c.print(res, func() { human(res) })
}

// change runs a write and reports it.
func change[Req any](c *cli, op ops.Op[Req, ops.Change], req Req) error {
	return query(c, op, req, c.showChange)
}

// named makes cmd a write whose one argument is a name. complete may be nil.
func named[Req any](c *cli, cmd *cobra.Command, op ops.Op[Req, ops.Change], req *Req, name *string, complete cobra.CompletionFunc) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 1), complete
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		*name = args[0]
		return change(c, op, *req)
	}
	return cmd
}

// remover returns the command that removes something by its name.
func (c *cli) remover(use, short string, op ops.Op[ops.Removal, ops.Change], complete cobra.CompletionFunc) *cobra.Command {
	var req ops.Removal
	return writer(named(c, &cobra.Command{Use: use, Short: short}, op, &req, &req.Name, complete), &req.Write)
}

// writer gives a command that changes the store its --dry-run.
func writer(cmd *cobra.Command, w *ops.Write) *cobra.Command {
	cmd.Flags().BoolVar(&w.DryRun, "dry-run", false, "change nothing, and show what would be stored and which minions would change")
	return cmd
}

func (c *cli) disconnect() {
	if c.client != nil {
		_ = c.client.Close()
		c.client = nil
	}
}
