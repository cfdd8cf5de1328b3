//go:build long

package web_test

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/refs/vaulttest"
	"pillard/saltbridge/livetest"
)

func TestAVaultReferenceMadeInTheForm(t *testing.T) {
	vault := vaulttest.Start(t)
	vault.Write("secret/data/db", `{"data": {"password": "`+canary+`-vault"}}`)
	r := newRig(t, func(c *config.Config) {
		c.Sources = map[string]*config.Source{"main": {Type: "vault", Address: vault.Address, TokenFile: vault.TokenFile}}
	})
	r.meet("web1")
	b := newBrowser(t)
	b.open(r.link(apitest.Admin()), "Stored values")
	b.press("Add value")
	b.toggle("Secret")
	b.toggle("Referenced")
	b.fill("Name", "db:password", "Target", "Minion", "Minion ID", "web1", "Reference", "vault://main/secret/data/db#password")
	b.press("Review change", "1 minion will change", "vault://main/secret/data/db#password")
	b.press("Save", "db:password Secret Reference")
	r.delivered("web1", `"password": "`+canary+`-vault"`)
}

func TestUnixGroupsGiveRightsByName(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("acting as other users needs root")
	}
	// Every Linux system has these groups.
	d := livetest.StartDaemon(t, livetest.Options{"admin_group": "adm"})
	d.Ctl(t, "project", "create", "shop", "--match", "web*")
	d.Ctl(t, "project", "grant", "shop", "users", "write")
	program := filepath.Join(d.Dir, "pillarctl")
	binary, err := os.ReadFile(filepath.Join(d.Bin, "pillarctl"))
	must(t, errors.Join(err, os.WriteFile(program, binary, 0o755), os.Chmod(d.Dir, 0o755)))
	logIn := func(name, role string) *client {
		group, err := user.LookupGroup(name)
		must(t, err)
		gid, _ := strconv.Atoi(group.Gid)
		cmd := exec.Command(program, "ui", "--socket", d.Socket)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61001, Gid: 61001, Groups: []uint32{uint32(gid)}}}
		out, err := cmd.Output()
		must(t, err)
		link, _, _ := strings.Cut(string(out), "\n")
		c := newClient(t, link)
		c.base = c.post("login", "link", link).expect(t, http.StatusOK, "<small>"+role).url
		return c
	}
	member := logIn("users", "Team member")
	member.save("values/new", "kind", "minion", "id", "web1", "name", "a", "value", "1")
	member.post("values/new", "kind", "minion", "id", "db1", "name", "a", "value", "1").expect(t, http.StatusForbidden)

	admin := logIn("adm", "Admin")
	admin.get("projects/show?project=shop").expect(t, http.StatusOK, "users", "!No such group")
	admin.save("projects/show?project=shop", "do", "add", "team", "usres").expect(t, http.StatusOK, "No such group", "gives nobody")
}
