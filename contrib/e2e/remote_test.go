package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/store/etcdtest"
	"pillard/saltbridge/livetest"
)

// ctl runs pillarctl with more environment variables, and returns all that it prints and its exit code.
func ctl(d *livetest.Daemon, env []string, args ...string) string {
	cmd := exec.Command(filepath.Join(d.Bin, "pillarctl"), args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	}
	return fmt.Sprintf("%sexit %d", out, code)
}

func TestPillarctlFromAnotherHost(t *testing.T) {
	t.Parallel()
	address := livetest.FreeAddress(t)
	cert, key := etcdtest.Certificate(t, "pillard")
	dir := livetest.Write(t, t.TempDir(), files{
		"top.sls": "base: {'*': [a]}", "a.sls": "os: {{ grains.get('os') }}",
		"store.yaml": "sets: {s: {attach: {all: true}, values: {odd: {1: !!binary /w==, big: 12345678901234567890123}}}}",
		"next.yaml":  "root: {values: {version: 2}}",
	})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{dir}}, "web": options{"listen": address, "tls_cert": cert, "tls_key": key}})
	livetest.NewMaster(t, d, nil).Compile(t, "web1", nil, nil)
	token := "PILLARD_TOKEN=" + d.Ctl(t, "token", "create", "ci", "--admin", "--ttl", "1d")
	local, absent := []string{"PILLARD_SOCKET=" + d.Socket}, "PILLARD_SOCKET="+filepath.Join(dir, "absent")
	remote := []string{absent, token, "PILLARD_CA_FILE=" + cert, "PILLARD_SERVER=https://" + address}

	says(t, ctl(d, remote, "apply", filepath.Join(dir, "store.yaml")), "applied the file, with 3 changes", "exit 0")
	for command, want := range map[string]string{
		"render web1": "12345678901234567890123", "render stranger": "exit 0", "explain web1 odd --output json": "exit 0", "list": "exit 0",
		"get none": "exit 3", "export --all": "exit 0", "varset create s": "exit 5", "token list": "ci ",
		"apply --dry-run " + dir + "/store.yaml": "exit 0", "apply --dry-run " + dir + "/next.yaml": "exit 10",
	} {
		here, there := ctl(d, local, strings.Fields(command)...), ctl(d, remote, strings.Fields(command)...)
		if says(t, there, want); here != there {
			t.Errorf("%s gave\n%s\nand from another host\n%s", command, here, there)
		}
	}
	fleet := filepath.Join(dir, "fleet")
	says(t, ctl(d, remote, "minions", "export", fleet), "exit 0")
	says(t, ctl(d, []string{absent}, "render", "web1", "--roots", dir, "--fleet", fleet), "12345678901234567890123")

	says(t, ctl(d, remote, "token", "create", "more", "--admin"), "no token may use", "exit 4")
	says(t, ctl(d, remote, "doctor", "--salt-config", dir), "run it there", "exit 2")
	says(t, ctl(d, []string{absent, token}, "--server", "https://"+address, "status"), "certificate", "exit 6")
	says(t, ctl(d, append(remote, "PILLARD_TOKEN=wrong"), "status"), "not known", "exit 4")
	says(t, ctl(d, remote, "--server", "http://salt.invalid", "status"), "on loopback", "exit 2")
}
