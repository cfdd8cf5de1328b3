// Package reference generates the pages of docs/reference that describe commands and config keys.
// The programs' tests call it, and fail when a page is out of date. "make reference" rewrites the pages.
package reference

import (
	"os"
	"path/filepath"
	"testing"
)

const notice = "<!-- Generated from the code by \"make reference\". Don't edit. -->\n\n"

// Check compares a page of docs/reference with text, or writes it if PILLARD_UPDATE is set.
// root is the path from the test's package to the top of the project.
func Check(t *testing.T, root, name, text string) {
	t.Helper()
	path, want := filepath.Join(root, "docs", "reference", name), notice+text
	if os.Getenv("PILLARD_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("docs/reference/%s is out of date; run: make reference", name)
	}
}
