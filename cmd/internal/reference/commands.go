package reference

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pillard/cmd/internal/manual"
)

// Commands returns the help of all of a program's commands as Markdown.
func Commands(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n", root.Name())
	describe(&page, root)
	page.WriteString("\n| Command | Does |\n|---|---|\n")
	for _, cmd := range root.Commands() {
		if manual.Listed(cmd) {
			fmt.Fprintf(&page, "| [`%s`](#%s-%[1]s) | %[3]s |\n", cmd.Name(), root.Name(), cell(cmd.Short))
		}
	}
	for _, cmd := range manual.Below(root) {
		fmt.Fprintf(&page, "\n## %s\n", cmd.CommandPath())
		if usage := manual.Usage(cmd); usage != cmd.CommandPath() {
			fmt.Fprintf(&page, "\n`%s`\n", usage)
		}
		describe(&page, cmd)
	}
	return page.String()
}

func describe(page *strings.Builder, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n") {
		if manual.Preformatted(paragraph) {
			fmt.Fprintf(page, "\n```text\n%s\n```\n", paragraph)
		} else {
			fmt.Fprintf(page, "\n%s\n", escape(paragraph))
		}
	}
	for i, option := range manual.Options(cmd) {
		if i == 0 {
			page.WriteString("\n| Option | Meaning |\n|---|---|\n")
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.TrimSpace(option.Names+" "+option.Argument), cell(option.Usage))
	}
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.TrimPrefix(strings.ReplaceAll(cmd.Example, "\n  ", "\n"), "  "))
	}
}

// escape keeps text from being read as Markdown or HTML.
func escape(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "`", "\\`", "[", `\[`, "__", `\_\_`, "\n#", "\n\\#").Replace(text)
}

func cell(text string) string { return strings.ReplaceAll(escape(text), "|", `\|`) }
