package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"pillard/daemon/ops"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/wire"
)

func TestReload(t *testing.T) {
	t.Parallel()
	r := newRig(t, "pillar_roots: {base: [old]}")
	for _, tree := range []string{"old", "new"} {
		r.write(tree+"/top.sls", "base: {'*': [a]}")
		r.write(tree+"/a.sls", "tree: "+tree)
	}
	r.start()
	for config, want := range map[string]string{
		"pillar_roots: {base: [new]}\ncolour: red": `unknown key "colour"`,
		"pillar_roots: {base: [mistyped]}":         "finds no directory",
		"recovery_key: AGE-SECRET-KEY-1":           "must be a public key",
	} {
		r.write("config", leastConfig+config)
		r.expect("pillarctl reload", 2, want)
		r.serves("m", "tree", "old")
	}
	r.expect("pillarctl metrics", 0, "pillard_config_reload_failed 1")

	r.write("config", leastConfig+"pillar_roots: {base: [new]}\nlimits: {depth: 9}")
	r.expect("pillarctl reload", 0, "restart pillard: limits")
	r.serves("m", "tree", "new")
	r.write("new/a.sls", "tree: edited")
	r.serves("m", "tree", "edited")

	r.write("config", leastConfig)
	r.must(r.daemon.Process.Signal(syscall.SIGHUP))
	livetest.WaitFor(t, "SIGHUP to take effect", func() bool { return len(r.pillar("m")) == 0 })
}

func TestAReloadTakesARoleFromAnOpenConnection(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("only root can connect as another user")
	}
	const uid = 4242
	r := newRig(t, fmt.Sprint("master_user: ", uid))
	r.must(os.Chmod(r.dir, 0o755))
	r.start()
	r.must(r.client.Close())
	dialled := make(chan error)
	go func() {
		// Only this thread changes its user, and it ends with the goroutine.
		runtime.LockOSThread()
		_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, uid, uid, uid)
		var err error
		r.client, err = wire.Dial(r.path("s"))
		dialled <- err
	}()
	r.must(<-dialled)
	r.serves("m", "", "")
	r.write("config", leastConfig)
	r.expect("pillarctl reload", 0, "master_user")
	if got := r.pillar("m")["_errors"]; !strings.Contains(got, "is not the Salt master's user") {
		t.Errorf("the old master's user got %q", got)
	}
}

// The test stands in for systemd: it holds the socket, and listens for notices.
func TestUnderAServiceManager(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: r.path("s")})
	r.must(err)
	defer socket.Close()
	notices, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: r.path("notify")})
	r.must(err)
	defer notices.Close()
	await := func(want string, patience time.Duration) bool {
		r.must(notices.SetReadDeadline(time.Now().Add(patience)))
		for buffer := make([]byte, 100); ; {
			if n, err := notices.Read(buffer); err != nil || string(buffer[:n]) == want {
				return err == nil
			}
		}
	}
	r.env = []string{"LISTEN_FDS=1", "NOTIFY_SOCKET=" + r.path("notify"), "WATCHDOG_USEC=100000"}

	for range 2 {
		// This client connects while no daemon runs.
		r.client, err = wire.Dial(r.path("s"))
		r.must(err)
		file, err := socket.File()
		r.must(err)
		daemon := r.command("pillard")
		cmd := exec.Command("sh", append([]string{"-c", `LISTEN_PID=$$ exec "$@"`, "sh"}, daemon.Args...)...)
		cmd.Dir, cmd.Env, cmd.ExtraFiles = daemon.Dir, daemon.Env, []*os.File{file}
		r.spawn(cmd)
		r.must(file.Close())
		do(r, ops.Status, ops.None{})
		if !await("READY=1", time.Minute) || !await("WATCHDOG=1", time.Minute) {
			r.must(errors.New("systemd was not told"))
		}

		r.must(os.Rename(r.path("s"), r.path("moved")))
		livetest.WaitFor(t, "a daemon that no one can reach to stop saying that it is well", func() bool {
			return strings.Contains(r.read("log"), "health check failed") && !await("WATCHDOG=1", 200*time.Millisecond)
		})
		r.must(os.Rename(r.path("moved"), r.path("s")))
		r.stop()
		await("STOPPING=1", 100*time.Millisecond)
	}
}

func TestTheKeyFromACredential(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.start()
	r.setSecret("web1", "password", "hunter2")
	r.stop()
	r.write("config", leastConfig+"key_credential: kek")
	r.env = []string{"CREDENTIALS_DIRECTORY=" + r.path("credentials")}
	r.refuses("pillard", "LoadCredentialEncrypted=kek")
	r.must(os.Rename(r.path("keys"), r.path("credentials")))
	r.start()
	r.serves("web1", "password", "hunter2")
	r.expect("pillarctl key rotate", 2, "systemd credential")
}

func TestMetricsOverHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, "metrics_listen: 127.0.0.1:0")
	r.start()
	r.pillar("web1")
	r.pillar("")
	var url string
	livetest.WaitFor(t, "the port", func() bool {
		url = regexp.MustCompile(`http://\S+`).FindString(r.read("log"))
		return url != ""
	})
	response, err := http.Get(url)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	alerts, err := os.ReadFile("../../contrib/prometheus/alerts.yml")
	r.must(err)
	wanted := regexp.MustCompile(`pillard_\w+`).FindAllString(string(alerts), -1)
	for _, want := range append(wanted, "pillard_requests_total 2\n", "pillard_request_errors_total 1\n") {
		// Those of etcd are checked where there is one.
		if !strings.Contains(string(text), "\n"+want) && !strings.HasPrefix(want, "pillard_etcd_") {
			t.Errorf("the metrics lack %q", want)
		}
	}
}
