// Package manual writes a program's man page from its help, so that the two can't differ.
package manual

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Command returns a hidden command that prints one page for all of its program's commands.
// The page ends with more, which is roff.
func Command(section int, more string) *cobra.Command {
	return &cobra.Command{
		Use: "manual", Short: "Print the man page", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page strings.Builder
			root := cmd.Root()
			fmt.Fprintf(&page, ".TH %s %d \"\" \"pillard %s\"\n.nh\n.ad l\n", strings.ToUpper(root.Name()), section, escape(root.Version))
			fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B %[1]s\n[COMMAND] [OPTIONS]\n.SH DESCRIPTION\n", root.Name(), escape(root.Short))
			describe(&page, root)
			page.WriteString(".SH COMMANDS\n")
			children(&page, root)
			_, err := io.WriteString(cmd.OutOrStdout(), page.String()+more)
			return err
		},
	}
}

func children(page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			fmt.Fprintf(page, ".SS %s\n", escape(strings.TrimSuffix(cmd.UseLine(), " [flags]")))
			describe(page, cmd)
			children(page, cmd)
		}
	}
}

func describe(page *strings.Builder, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n") {
		fmt.Fprintf(page, ".PP\n%s\n", escape(paragraph))
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		names := "--" + f.Name
		if f.Shorthand != "" {
			names = "-" + f.Shorthand + ", " + names
		}
		argument, usage := pflag.UnquoteUsage(f)
		if f.Value.Type() == "string" && f.DefValue != "" {
			usage += " (default: " + f.DefValue + ")"
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escape(names), escape(argument), escape(usage))
	})
	if cmd.Example != "" {
		fmt.Fprintf(page, ".PP\n.EX\n%s\n.EE\n", escape(cmd.Example))
	}
}

// escape keeps text from being read as roff, and a command fit to be pasted.
func escape(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "\n.", "\n\\&.").Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
