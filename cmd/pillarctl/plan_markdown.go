package main

import (
	"fmt"
	"strings"

	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
)

// GitHub refuses a comment of more than 65,536 characters.
const maxComment = 60_000

// markdownPlan gives a comment for a merge request. What comes from the files or the minions
// is in a code block, after a sign, so that it can't be markup, a mention or a quick action.
func markdownPlan(plan ops.Plan) string {
	var out strings.Builder
	fmt.Fprintf(&out, "### Pillar plan\n\n%s\n", planSummary(plan))
	blocks := planBlocks(plan)
	if len(plan.Assumed) > 0 {
		blocks = append(blocks, planBlock{heading: assumedHeading})
		for _, place := range plan.Assumed {
			blocks[len(blocks)-1].lines = append(blocks[len(blocks)-1].lines, planLine{' ', place})
		}
	}
	for i, block := range blocks {
		if out.Len() > maxComment {
			fmt.Fprintf(&out, "\nGroups left out: %d. The job's `--output json` has them all.\n", len(blocks)-i)
			break
		}
		fmt.Fprintf(&out, "\n```diff\n@@ %.1000s @@\n", errs.Printable(block.heading))
		for j, line := range block.lines {
			if out.Len() > maxComment {
				fmt.Fprintf(&out, "# and %d more\n", len(block.lines)-j)
				break
			}
			switch text := fmt.Sprintf("%.1000s", errs.Printable(line.text)); line.sign {
			case '+', '-':
				fmt.Fprintf(&out, "%c %s\n", line.sign, text)
			case ' ':
				fmt.Fprintf(&out, "# %s\n", text)
			default:
				fmt.Fprintf(&out, "! %s\n", text)
			}
		}
		out.WriteString("```\n")
	}
	return out.String()
}
