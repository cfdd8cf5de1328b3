package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pillard/daemon/ops"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/wire"
)

// sent returns the pillar that the master would get as JSON, or else its errors.
func sent(t *testing.T, d *livetest.Daemon, minion string) string {
	t.Helper()
	var result struct {
		Pillar  map[string]any `json:"pillar"`
		Errors  []string       `json:"errors"`
		Secrets any            `json:"secrets"`
	}
	ask(t, d, string(ops.Pillar), ops.PillarRequest{Minion: minion}, &result)
	if len(result.Errors) > 0 {
		return "errors: " + strings.Join(result.Errors, "; ")
	}
	text, _ := json.Marshal(result.Pillar)
	return string(text)
}

func ask(t *testing.T, d *livetest.Daemon, op string, req, result any) {
	t.Helper()
	client, err := wire.Dial(d.Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.Call(op, req, result); err != nil {
		t.Fatal(err)
	}
}

func masks(t *testing.T, d *livetest.Daemon, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		var result struct {
			Data []byte `json:"data"`
		}
		data, _ := wire.Marshal("a " + secret + " b")
		if ask(t, d, "mask", map[string]any{"data": data}, &result); !bytes.HasSuffix(result.Data, []byte("a ******* b")) {
			t.Errorf("%s was masked as %q", secret, result.Data)
		}
	}
}

// onWeb1 runs a command for the minion web1, and returns its result or its error.
func onWeb1(d *livetest.Daemon, stdin, command string) string {
	out, err := d.Try(stdin, append(strings.Fields(command), "--minion", "web1", "--output", "json")...)
	return fmt.Sprint(out, err)
}

func TestGeneratedSecrets(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	seen := map[string]bool{}
	for _, step := range [][2]string{
		{"set pw --secret --generate", `[A-Za-z0-9]{32}`},
		{"rotate pw --generate --length 20 --special-chars !# --min-special 10 --min-digits 10", `[0-9!#]{20}`},
		{"rotate pw --generate", `[0-9!#]{20}`},
	} {
		says(t, onWeb1(d, "", step[0]), `"changed": true`)
		got := sent(t, d, "web1")
		if !regexp.MustCompile(`^\{"pw":"`+step[1]+`"\}$`).MatchString(got) || seen[got] {
			t.Errorf("%s gave %s", step[0], got)
		}
		seen[got] = true
	}
	for command, want := range map[string]string{
		"rotate pw --generate --length 19": "more than the length", "set x --generate": "add --secret", "set x --secret --length 9": "add --generate",
		"set x --secret --generate --length 0": "from 1 to", "set x --secret --generate --ttl 1h": "add --ephemeral",
		"set x --secret --generate --ref file://a/b": "can't be generated", "set pw --secret --generate": "can't be edited",
	} {
		says(t, onWeb1(d, "", command), want)
	}
	if !seen[sent(t, d, "web1")] {
		t.Error("a refused command changed the pillar")
	}
}

func TestEphemeralSecrets(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	onWeb1(d, "first-value", "set pw --secret --ephemeral")
	says(t, sent(t, d, "web1"), "first-value")
	says(t, onWeb1(d, "other-value", "set pw --secret --ephemeral"), "can't be edited")
	says(t, onWeb1(d, "first-value", "rotate pw"), "is the same")
	onWeb1(d, "second-value", "rotate pw")
	onWeb1(d, "dry-run-value", "rotate pw --dry-run")
	says(t, sent(t, d, "web1"), "second-value")
	masks(t, d, "first-value", "second-value")

	d.Stop()
	d.Start(t)
	says(t, sent(t, d, "web1"), "errors: ", "pw on minion web1 was lost")
	says(t, sent(t, d, "web2"), "{}")
	says(t, d.Ctl(t, "list"), "LOST")
	says(t, d.Ctl(t, "status", "--output", "json"), "was lost")

	onWeb1(d, "third-value", "set pw --secret --ephemeral --ttl 1h")
	says(t, sent(t, d, "web1"), "third-value")
	onWeb1(d, "fourth-value", "rotate pw --ttl 50ms")
	livetest.WaitFor(t, "the TTL", func() bool { return strings.Contains(sent(t, d, "web1"), "has expired") })
	onWeb1(d, "", "rm pw")
	says(t, sent(t, d, "web1"), "{}")
}

func TestReferences(t *testing.T) {
	dir := livetest.Write(t, t.TempDir(), files{"pw": "first-value\n", "db": `{"db": {"user": "the-user"}}`})
	d := livetest.StartDaemon(t, options{"sources": options{"local": options{"type": "file", "dir": dir}}})
	onWeb1(d, "", "set db:password --secret --ref file://local/pw")
	says(t, sent(t, d, "web1"), `{"db":{"password":"first-value"}}`)
	says(t, onWeb1(d, "", "rotate db:password --ref file://local/pw"), "same value as before")
	livetest.Write(t, dir, files{"pw": "second-value"})
	says(t, sent(t, d, "web1"), "second-value")
	masks(t, d, "first-value", "second-value")
	d.Stop()
	d.Start(t)
	masks(t, d, "second-value")

	// A reference that does not work fails only the minions that it would reach.
	says(t, d.Ctl(t, "set", "db:password", "--root", "--secret", "--ref", "file://local/absent", "--output", "json"), "can't be fetched")
	says(t, sent(t, d, "web1"), "second-value")
	says(t, sent(t, d, "web2"), "errors: the secret db:password on root can't be fetched")
	says(t, d.Ctl(t, "status", "--output", "json"), "the last fetch of absent")
	d.Ctl(t, "set", "db", "off", "--minion", "web2")
	says(t, sent(t, d, "web2"), `{"db":"off"}`)

	// One that gives a dict merges with those under it.
	d.Ctl(t, "set", "db", "--minion", "web3", "--secret", "--ref", "file://local/db#db")
	livetest.Write(t, dir, files{"absent": "now-there"})
	says(t, sent(t, d, "web3"), `{"db":{"password":"now-there","user":"the-user"}}`)

	says(t, onWeb1(d, "", "set x --secret --ref file://local/../kek"), "needs a path")
	says(t, onWeb1(d, "", "set x --secret --ref https://example.invalid/x"), "no source")
	if shown := d.Ctl(t, "render", "web1") + d.Ctl(t, "explain", "web1") + d.Ctl(t, "list"); strings.Contains(shown, "second-value") {
		t.Error(shown)
	}
}

func TestGPGKeys(t *testing.T) {
	home := gpgtest.New(t, curve)
	home.Run("", "--passphrase", "locked", "--quick-generate-key", "locked", curve, "default", "never")
	roots := livetest.Write(t, t.TempDir(), files{
		"top.sls": "base:\n  '*': [a]\n", "a.sls": gpgFile("url", "db://u:", home.Encrypt("from-gpg", curve)),
		"b.sls": "#!gpg|yaml\n" + home.Encrypt("key: in-a-document", curve),
	})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	_, err := d.Try("", "leaks", roots)
	says(t, err.Error(), "exit status 11", "no imported key decrypts 2")
	_, err = d.Try("", "gpg", "import", "--homedir", t.TempDir()+"/absent")
	says(t, err.Error(), "can't read the key directory")

	d.Ctl(t, "gpg", "import", "--homedir", home.Dir)
	d.Stop()
	d.Start(t)
	masks(t, d, "from-gpg", "in-a-document")
	says(t, sent(t, d, "web1"), "db://u:from-gpg")
	says(t, d.Ctl(t, "render", "web1"), "*******")
	d.Ctl(t, "leaks", roots)
	export := home.Run("", "--export-secret-keys", curve)
	if found := livetest.Holders(t, export[:80], d.Dir); found != nil {
		t.Errorf("the key is in clear in %v", found)
	}

	var keys []ops.GPGKey
	if err := json.Unmarshal([]byte(d.Ctl(t, "gpg", "list", "--output", "json")), &keys); err != nil || len(keys) != 1 || keys[0].User != curve {
		t.Fatalf("%v, %v", keys, err)
	}
	d.Ctl(t, "gpg", "rm", strings.ToLower(keys[0].Fingerprint))
	_, err = d.Try("", "render", "web1")
	says(t, fmt.Sprint(err), "without Salt")
}

func TestLeaks(t *testing.T) {
	const secret = `pa"ss-wörd`
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fmt.Fprint(zip, secret)
	_ = zip.Close()
	dir := livetest.Write(t, t.TempDir(), files{
		"a/clear": "1\n2\n" + secret, "b64": base64.StdEncoding.EncodeToString([]byte("u:" + secret)), "clean": "the-old-value", "empty": "",
		"json": `"pa\"ss-w\u00f6rd"`, "large": strings.Repeat("x", 3<<20-4) + secret, "log.gz": packed.String(), "not.gz": secret,
	})
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	d := livetest.StartDaemon(t, nil)
	onWeb1(d, "the-old-value", "set pw --secret")
	sent(t, d, "web1")
	onWeb1(d, secret, "rotate pw")
	masks(t, d, "the-old-value")

	out, err := d.Try("", "leaks", link, "--output", "json")
	says(t, fmt.Sprint(err), "exit status 10")
	var report ops.LeakReport
	if err := json.Unmarshal([]byte(out), &report); err != nil || strings.Contains(out, "ss-w") {
		t.Fatalf("%s: %v", out, err)
	}
	var found []string
	for _, leak := range report.Leaks {
		says(t, leak.Secret, "pw on minion web1")
		found = append(found, fmt.Sprintf("%s:%d %s", strings.TrimPrefix(leak.File, link), leak.Line, leak.Form))
	}
	same(t, found, `["/a/clear:3 clear","/b64:1 base64","/json:1 escaped","/large:1 clear","/log.gz:1 clear","/not.gz:1 clear"]`)
	d.Ctl(t, "leaks", dir+"/clean", dir+"/empty", d.Dir)
	says(t, d.Ctl(t, "audit", "--output", "json"), "searched for secrets in "+link)
}
