package main

import (
	"bytes"
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"pillard/daemon/inspect"
	"pillard/daemon/offline"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A siteFlags says which checkout a command works on, with no daemon.
type siteFlags struct {
	roots []string
	fleet string
}

func (f *siteFlags) addFleet(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.fleet, "fleet", "", "the `FILE` that minions export wrote, with the minions, the master's options and the stored values")
}

func (f *siteFlags) addRoots(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVar(&f.roots, "roots", nil, usage+"; may be repeated (`[ENV=]DIR`)")
	f.addFleet(cmd)
}

func (f *siteFlags) given() bool { return len(f.roots) > 0 || f.fleet != "" }

// dirs groups the directories by environment.
func (f *siteFlags) dirs() map[string][]string {
	dirs := map[string][]string{}
	for _, root := range f.roots {
		env, dir, named := strings.Cut(root, "=")
		if !named || strings.Contains(env, "/") {
			env, dir = "", root
		}
		dirs[env] = append(dirs[env], dir)
	}
	return dirs
}

func (c *cli) openSite(f *siteFlags) (*offline.Site, error) {
	if len(f.roots) == 0 {
		return nil, errs.Invalidf("--fleet is for a checkout").WithHint("name its directory with --roots DIR")
	}
	var fleet *offline.Fleet
	if f.fleet != "" {
		data, err := c.readFileUpTo(f.fleet, maxFleetFile)
		if err != nil {
			return nil, err
		}
		if fleet, err = offline.ReadFleet(data); err != nil {
			return nil, err
		}
	}
	return offline.Open(fleet, f.dirs())
}

func (c *cli) offlineSubject(ctx context.Context, flags *siteFlags, req ops.MinionRequest, trace bool) (*inspect.Subject, []string, error) {
	site, err := c.openSite(flags)
	if err != nil {
		return nil, nil, err
	}
	return site.Subject(ctx, req, trace)
}

// printOffline prints a result as the daemon would have sent it, which takes the secrets out of it.
func printOffline[Res any](c *cli, result Res, err error, human func(Res)) error {
	var sent Res
	var data []byte
	if err == nil {
		data, err = wire.Marshal(result)
	}
	if err == nil {
		err = wire.Unmarshal(data, &sent)
	}
	if err != nil {
		return err
	}
	return c.print(sent, func() { human(sent) })
}

// That is room for 100,000 minions with large grains.
const maxFleetFile = 2 << 30

func (c *cli) fleetExportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export FILE", Short: "Write the fleet file, with which plan, lint, render and explain need no daemon", Args: takes(1, 1),
		Long: `Write each minion's grains and pillarenv, the master's options and the stored values to a
file, or with - to standard output. It has one JSON object on each line.

The file holds no secret, and nothing that Salt fetched from other external pillars. Of a
stored secret it has only the name. Grains and plain values are there in clear.`,
		Example: "  pillarctl minions export fleet.jsonl",
		RunE: func(_ *cobra.Command, args []string) error {
			var text bytes.Buffer
			summary, err := receive(c, ops.MinionsExport, &text)
			path := args[0]
			switch {
			case err != nil:
			case path == "-":
				_, err = text.WriteTo(c.out)
				c.out, path = c.errOut, "standard output"
			default:
				err = renameio.WriteFile(path, text.Bytes(), 0o600)
			}
			if err != nil {
				return err
			}
			return c.print(summary, func() {
				c.say("wrote %s and %s to %s", english.Plural(summary.Minions, "minion", ""), english.Plural(summary.Records, "record", ""), path)
				c.noteSome("a secret was found and masked, so offline answers that depend on it will differ, in", summary.Masked)
				if summary.Minions == 0 {
					c.note("no minion is known yet: one becomes known when it asks for its pillar")
				}
			})
		},
	}
}
