package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pillard/daemon/refs/vaulttest"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
)

const curve = "future-default"

func (s *fixture) source(name string, source options) {
	if s.config["sources"] == nil {
		s.config["sources"] = options{}
	}
	s.config["sources"].(options)[name] = source
}

func unread(name string, flags ...string) func(*testing.T, *fixture, string) {
	return set(name, func(string) string { return "" }, flags...).plant
}

func gpgFile(name, before, message string) string {
	return "#!yaml|gpg\n" + name + ": |\n  " + before + strings.ReplaceAll(message, "\n", "\n  ")
}

// unstoredKinds are the secrets whose values nobody gives to the store.
func unstoredKinds() []kind {
	all := []kind{
		{name: "generated", learn: true, plant: unread("generated", "--generate")},
		set("ephemeral", plain, "--ephemeral", "--ttl", "1h"),
		{name: "file", plant: unread("file", "--ref", "file://local/pw"), prepare: func(t *testing.T, s *fixture, canary string) {
			s.source("local", options{"type": "file", "dir": livetest.Write(t, t.TempDir(), files{"pw": canary + "\n"})})
		}},
		{name: "vault", plant: unread("vault", "--ref", "vault://corp/secret/data/app#pw"), prepare: func(t *testing.T, s *fixture, canary string) {
			vault := vaulttest.Start(t)
			vault.Write("secret/data/app", `{"data": {"pw": "`+canary+`"}}`)
			s.source("corp", options{"type": "vault", "address": vault.Address, "token_file": vault.TokenFile})
		}},
		{name: "gpg_in_process", plant: func(t *testing.T, s *fixture, canary string) {
			home := gpgtest.New(t, curve)
			livetest.Write(t, s.roots, files{"kinds/gpg.sls": gpgFile("gpg_in_process", "", home.Encrypt(canary, curve))})
			s.daemon.Ctl(t, "gpg", "import", "--homedir", home.Dir)
		}},
		{name: "gpg_by_salt", plant: func(t *testing.T, s *fixture, canary string) {
			home := gpgtest.New(t, curve)
			livetest.Write(t, s.roots, files{"kinds/by_salt.sls": gpgFile("gpg_by_salt", "", home.Encrypt(canary, curve))})
			s.keydir = home.Dir
		}},
	}
	return slices.DeleteFunc(all, func(k kind) bool {
		program, _, _ := strings.Cut(k.name, "_")
		_, err := exec.LookPath(program)
		return (program == "gpg" || program == "vault") && err != nil && os.Getenv("CI") == ""
	})
}
