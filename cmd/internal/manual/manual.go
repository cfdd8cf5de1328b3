// Package manual writes a program's man page from its help, so that the two can't differ.
package manual

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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
			for _, cmd := range Below(root) {
				fmt.Fprintf(&page, ".SS %s\n", escape(Usage(cmd)))
				describe(&page, cmd)
			}
			_, err := io.WriteString(cmd.OutOrStdout(), page.String()+more)
			return err
		},
	}
}

// Listed reports whether a manual describes cmd: it is a command or a help topic that is not hidden.
func Listed(cmd *cobra.Command) bool {
	return cmd.IsAvailableCommand() || cmd.IsAdditionalHelpTopicCommand()
}

// Below returns the listed commands at all levels below parent, each before its own.
func Below(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if Listed(cmd) {
			all = append(append(all, cmd), Below(cmd)...)
		}
	}
	return all
}

// Usage returns a command with its arguments.
func Usage(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

// Preformatted reports whether a paragraph of help has indented lines, so that its layout matters.
func Preformatted(paragraph string) bool { return strings.Contains("\n"+paragraph, "\n  ") }

// An Option is a flag as a manual shows it.
type Option struct{ Names, Argument, Usage string }

// Options returns the flags that cmd itself defines.
func Options(cmd *cobra.Command) (all []Option) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		option := Option{Names: "--" + f.Name}
		if f.Shorthand != "" {
			option.Names = "-" + f.Shorthand + ", " + option.Names
		}
		option.Argument, option.Usage = pflag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			option.Usage += " (default: " + f.DefValue + ")"
		}
		all = append(all, option)
	})
	return all
}

func describe(page *strings.Builder, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n") {
		if Preformatted(paragraph) {
			fmt.Fprintf(page, ".PP\n.EX\n%s\n.EE\n", escape(paragraph))
		} else {
			fmt.Fprintf(page, ".PP\n%s\n", escape(paragraph))
		}
	}
	for _, option := range Options(cmd) {
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escape(option.Names), escape(option.Argument), escape(option.Usage))
	}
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
