package main

import (
	"testing"

	"pillard/cmd/internal/reference"
)

func TestReferenceIsCurrent(t *testing.T) {
	// These would show as the options' defaults.
	for _, name := range []string{"PILLARD_SOCKET", "PILLARD_SERVER", "SALT_CONFIG_DIR"} {
		t.Setenv(name, "")
	}
	reference.Check(t, "../..", "pillarctl.md", reference.Commands(new(cli).root()))
}
