//go:build long

package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pillard/daemon/apitest"
	"pillard/daemon/model"
	"pillard/saltbridge/livetest"
)

// A firefox is driven through Marionette, its own WebDriver protocol.
type firefox struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func newFirefox(t *testing.T) *firefox {
	if _, err := exec.LookPath("firefox-esr"); err != nil && os.Getenv("CI") == "" {
		t.Skip("firefox-esr is not on PATH")
	}
	// All but loopback goes to a proxy that refuses it, so that Firefox reaches no other host.
	proxy := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(proxy.Close)
	var prefs strings.Builder
	port := proxy.Listener.Addr().(*net.TCPAddr).Port
	for name, v := range map[string]any{
		"marionette.port": 0, "network.proxy.type": 1, "network.proxy.allow_bypass": false, "network.proxy.failover_direct": false,
		"network.proxy.http": "127.0.0.1", "network.proxy.http_port": port, "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": port,
		"network.dns.disabled": true, "network.trr.mode": 5, "network.connectivity-service.enabled": false, "network.captive-portal-service.enabled": false,
	} {
		fmt.Fprintf(&prefs, "user_pref(%q, %#v);\n", name, v)
	}
	profile := livetest.Write(t, t.TempDir(), map[string]string{"user.js": prefs.String()})
	cmd := exec.Command("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile, "about:blank")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "HOME="+profile), &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	f := &firefox{t: t}
	livetest.WaitFor(t, "Firefox to listen", func() bool {
		port, err := os.ReadFile(filepath.Join(profile, "MarionetteActivePort"))
		if err == nil && len(port) > 0 {
			f.conn, _ = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		}
		return f.conn != nil
	})
	t.Cleanup(func() { _ = f.conn.Close() })
	f.in = bufio.NewReader(f.conn)
	f.receive()
	f.do("NewSession", map[string]any{})
	return f
}

// receive reads one message, which follows its length and a colon.
func (f *firefox) receive() []byte {
	must(f.t, f.conn.SetDeadline(time.Now().Add(3*time.Minute)))
	var size int
	_, err := fmt.Fscanf(f.in, "%d:", &size)
	must(f.t, err)
	message := make([]byte, size)
	_, err = io.ReadFull(f.in, message)
	must(f.t, err)
	return message
}

func (f *firefox) try(command string, args map[string]any) (result, failure any) {
	message, _ := json.Marshal([]any{0, 1, "WebDriver:" + command, args})
	_, err := fmt.Fprintf(f.conn, "%d:%s", len(message), message)
	var answer [4]any
	must(f.t, err)
	must(f.t, json.Unmarshal(f.receive(), &answer))
	fields, _ := answer[3].(map[string]any)
	return fields["value"], answer[2]
}

func (f *firefox) do(command string, args map[string]any) any {
	f.t.Helper()
	result, failure := f.try(command, args)
	if failure != nil {
		f.t.Fatalf("%s %v: %v", command, args, failure)
	}
	return result
}

// on runs a command on the element that an XPath finds.
func (f *firefox) on(xpath, command string, args map[string]any) any {
	f.t.Helper()
	for _, id := range f.do("FindElement", map[string]any{"using": "xpath", "value": xpath}).(map[string]any) {
		args["id"] = id
	}
	return f.do(command, args)
}

func (f *firefox) wait(text string) {
	f.t.Helper()
	livetest.WaitFor(f.t, text, func() bool {
		page, _ := f.try("ExecuteScript", map[string]any{"script": `return document.readyState == "complete" && document.body.innerText`, "args": []any{}})
		return strings.Contains(fmt.Sprint(page), text)
	})
}

func (f *firefox) click(name, then string) {
	f.t.Helper()
	f.on(fmt.Sprintf("(//a|//button|//option)[normalize-space()=%q]", name), "ElementClick", map[string]any{})
	f.wait(then)
}

func (f *firefox) typeIn(field, text string) {
	f.t.Helper()
	f.on(fmt.Sprintf("//*[@name=%q]", field), "ElementSendKeys", map[string]any{"text": text})
}

func TestLoggingInAndSavingInFirefox(t *testing.T) {
	r := newShop(t)
	f := newFirefox(t)
	f.do("Navigate", map[string]any{"url": r.link(apitest.Admin())})
	f.wait("Stored values")
	f.click("Add value", "Add a value")
	f.typeIn("name", "motd")
	f.click("All minions", "Add a value")
	f.typeIn("value", "one\ntwo é")
	f.click("Review change", "4 minions will change")
	f.do("Back", map[string]any{})
	f.wait("Add a value")
	f.click("Review change", "4 minions will change")
	f.click("Save", "Set motd on root")
	r.stored(model.Root(), "motd", `"one\ntwo é"`)

	f.click("Values", "db:password")
	f.click("Rotate db:password", "The new secret is")
	f.typeIn("value", canary+" #tail\n")
	f.click("Review change", "3 minions will change")
	f.click("Save", "Rotated db:password")
	r.delivered("web1", `"password": "`+canary+` #tail"`)
}
