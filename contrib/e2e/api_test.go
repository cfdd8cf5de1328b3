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
	address := freeAddress(t)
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

func TestAPipelineSetsAValueAndRunsATask(t *testing.T) {
	address := freeAddress(t)
	d := livetest.StartDaemon(t, options{"web": options{"listen": address}})
	d.Pipe(t, "projects: {shop: {match: 'web*', teams: {devs: [write, run]}}}\ntemplates: {deploy: {state: deploy, projects: shop}}", "apply", "-")
	m := livetest.NewMaster(t, d, nil)
	livetest.Write(t, m.States, files{"deploy.sls": "deploy {{ pillar.version }}: test.succeed_with_changes"})
	m.Start(t)
	m.StartMinions(t, nil, "web1")
	remote := []string{"PILLARD_SERVER=http://" + address, "PILLARD_TOKEN=" + d.Ctl(t, "token", "create", "ci", "--team", "devs")}
	says(t, ctl(d, remote, "set", "version", "1.4", "--minion", "web1"), "exit 0")
	says(t, ctl(d, remote, "task", "run", "deploy", "--project", "shop", "--output", "json"), "deploy 1.4", "token:ci", "exit 0")
}
