package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

var (
	// A command in a block of code, or in backticks, up to its first comment, pipe or redirection.
	mention = regexp.MustCompile("(?m)(?:^|`|\\$ |\\| |sudo )pillarctl ([^`#|<>\n]*)")
	link    = regexp.MustCompile(`\]\(([^):# ]*)(#[^)]*)?\)`)
)

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob("../../docs/*.md")
	more, _ := filepath.Glob("../../docs/*/*.md")
	for _, path := range slices.Concat(pages, more, []string{"../../README.md", "../../CHANGELOG.md"}) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(strings.TrimPrefix(path, "../../"), func(t *testing.T) { check(t, path, string(text)) })
	}
}

// Commands outside transcripts can't run here, but they and their options must exist.
func TestTheDocsNameRealCommandsAndPages(t *testing.T) {
	program := filepath.Join(livetest.Programs(t), "pillarctl")
	word, option := regexp.MustCompile(`^[a-z]+$`), regexp.MustCompile(`--[a-z][a-z-]*`)
	eachPage(t, func(t *testing.T, path, text string) {
		for _, found := range mention.FindAllStringSubmatch(text, -1) {
			if strings.HasPrefix(text, "<!-- Generated") {
				break
			}
			args := strings.Fields(found[1])
			if len(args) == 0 || !word.MatchString(args[0]) {
				continue
			}
			help, _ := exec.Command(program, append(args[:min(len(args), 2):min(len(args), 2)], "--help")...).Output()
			if len(args) > 1 && !word.MatchString(args[1]) {
				help, _ = exec.Command(program, args[0], "--help").Output()
			}
			for _, want := range append(option.FindAllString(found[1], -1), "pillarctl "+args[0]) {
				if !strings.Contains(string(help), want) {
					t.Errorf("the help does not know %s, from: pillarctl %s", want, found[1])
				}
			}
		}
		for _, found := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			page, err := os.ReadFile(target)
			if err != nil || found[2] != "" && !slices.Contains(anchors(string(page)), found[2]) {
				t.Errorf("the link %s leads nowhere", found[0])
			}
		}
	})
}

// anchors gives a page's headings as links name them.
func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
