package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

var (
	transcript = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A command in a block of code, or in backticks, up to its first comment, pipe or redirection.
	mention = regexp.MustCompile("(?m)(?:^|`|\\$ |\\| |sudo )pillarctl ([^`#|<>\n]*)")
	link    = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
)

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(pages, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, string(text)) })
	}
}

// A page's console blocks run in order on one new daemon. Each line of output
// that the page shows must be printed, with "…" standing for any text.
func TestTheDocsTranscriptsRun(t *testing.T) {
	ran := 0
	eachPage(t, func(t *testing.T, _, text string) {
		blocks := transcript.FindAllStringSubmatch(text, -1)
		if len(blocks) == 0 {
			return
		}
		d := livetest.StartDaemon(t, nil)
		for _, block := range blocks {
			for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				cmd := exec.Command("sh", "-c", command)
				cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PILLARD_SOCKET="+d.Socket, "PATH="+d.Bin+":"+os.Getenv("PATH"))
				out, err := cmd.CombinedOutput()
				if ran++; err != nil {
					t.Fatalf("%s: %v\n%s", command, err, out)
				}
				for line := range strings.Lines(shown) {
					pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), "…", ".*")
					if !regexp.MustCompile("(?m)^" + pattern + "$").Match(out) {
						t.Errorf("%s does not print %q, but:\n%s", command, line, out)
					}
				}
			}
		}
	})
	if ran == 0 {
		t.Error("no page has a transcript")
	}
}

// Commands that need a master or a vault can't run here, but they and their options must exist.
func TestTheDocsNameRealCommandsAndPages(t *testing.T) {
	program := filepath.Join(livetest.Programs(t), "pillarctl")
	word, option := regexp.MustCompile(`^[a-z]+$`), regexp.MustCompile(`--[a-z][a-z-]*`)
	eachPage(t, func(t *testing.T, path, text string) {
		for _, found := range mention.FindAllStringSubmatch(text, -1) {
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
			heading := "(?im)^#+ " + strings.ReplaceAll(strings.TrimPrefix(found[2], "#"), "-", `\W+`) + `\W*$`
			if err != nil || found[2] != "" && !regexp.MustCompile(heading).Match(page) {
				t.Errorf("the link %s leads nowhere", found[0])
			}
		}
	})
}
