package manual_test

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"pillard/cmd/internal/manual"
)

func TestHelpStaysText(t *testing.T) {
	root := &cobra.Command{Use: "tool", Short: "Do things"}
	child := &cobra.Command{Use: "run NAME", Long: ".env files are\n.read as 'C:\\x'", Run: func(*cobra.Command, []string) {}}
	child.Flags().StringP("dry-run", "n", "no", "pretend (`HOW`)")
	root.AddCommand(child, manual.Command(1, ".SH END\n"))
	var page strings.Builder
	root.SetOut(&page)
	root.SetArgs([]string{"manual"})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	const want = `.SS tool run NAME
.PP
\&.env files are
\&.read as \(aqC:\ex\(aq
.TP
\fB\-n, \-\-dry\-run\fR \fIHOW\fR
pretend (HOW) (default: no)
.SH END
`
	if !strings.HasSuffix(page.String(), want) {
		t.Errorf("the page is:\n%s", &page)
	}
}
