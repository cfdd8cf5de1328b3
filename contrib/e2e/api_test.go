//go:build long

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
)

func TestSchemathesisFindsNoServerError(t *testing.T) {
	if _, err := exec.LookPath("schemathesis"); err != nil && os.Getenv("CI") == "" {
		t.Skip("schemathesis is not installed")
	}
	address := livetest.FreeAddress(t)
	d := livetest.StartDaemon(t, options{"web": options{"listen": address}})
	token := strings.TrimSpace(d.Ctl(t, "token", "create", "the-fuzzers-own", "--admin"))
	cmd := exec.Command("schemathesis", "run", "http://"+address+"/api/v1/openapi.json", "--header", "Authorization: Bearer "+token,
		"--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing", "--max-examples", "8", "--seed", "1", "--no-color")
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	says(t, d.Ctl(t, "audit"), "token:the-fuzzers-own")
}
