package remotes_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pillard/daemon/remotes"
	"pillard/saltbridge/gitfs/gittest"
	"pillard/saltbridge/python"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/wire"
)

// The script describes a master whose home holds the files of a case. It also says whether Salt itself can fetch.
const describeScript = `
import logging, os, sys, tempfile
import salt.config, salt.pillar.git_pillar as module, salt.utils.gitfs
sys.path.insert(0, sys.argv[1])
logging.disable(logging.CRITICAL)
from pillard_salt import git_config

def answer(case):
    home = os.environ["HOME"] = case["home"]
    os.environ["GIT_CONFIG_NOSYSTEM"] = "1"
    os.environ["GIT_TERMINAL_PROMPT"] = "0"
    for name in ("GIT_SSL_CAINFO", "GIT_SSL_NO_VERIFY", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK"):
        os.environ.pop(name, None)
    opts = salt.config.apply_master_config({
        "root_dir": home, "id": "master", "__role": "master", "git_pillar_provider": "gitpython", "ext_pillar": [{"git": [case["remote"]]}],
    })
    own = salt.utils.gitfs.GitPillar(opts, [case["remote"]], per_remote_overrides=module.PER_REMOTE_OVERRIDES,
        per_remote_only=module.PER_REMOTE_ONLY, global_only=module.GLOBAL_ONLY)
    return [git_config.describe(opts), own.fetch_remotes()]
`

// pillard must fetch whatever Salt fetches, and nothing that Salt's checks refuse.
func TestTheMastersCredentialsAndChecks(t *testing.T) {
	t.Parallel()
	modules, r := t.TempDir(), gittest.New(t)
	check(t, os.CopyFS(modules, python.Modules))
	oracle := salttest.Start(t, describeScript, modules)
	r.Commit("master", pillar("1"))
	url, ca := serveHTTPS(t, r)
	withLogin := strings.Replace(url, "://", "://"+login+":"+password+"@", 1)
	trust := "[http]\nsslCAInfo = ~/ca.pem\n"
	sshd := serveSSH(t)
	overSSH := func(knownHosts string, key keyPair, more string) map[string]string {
		return map[string]string{
			".gitconfig": "[core]\nsshCommand = ssh -F $HOME/ssh_config\n", "known_hosts": knownHosts, "key": key.pem(t, ""),
			"ssh_config": fmt.Sprintf("Host forge\n%s\nHostName 127.0.0.1\nPort %d\nIdentityFile $HOME/key\nUserKnownHostsFile $HOME/known_hosts\n"+
				"GlobalKnownHostsFile /dev/null\nBatchMode yes\n", more, sshd.port),
		}
	}
	scp := sshd.user + "@forge:" + r.Dir
	for _, c := range []struct {
		name, url string
		skipCheck bool
		files     map[string]string
		// refusal is part of the reason why pillard leaves the remote to Salt.
		refusal string
	}{
		{name: "a login in the URL", url: withLogin, files: map[string]string{".gitconfig": trust}},
		{name: "netrc", url: url, files: map[string]string{".gitconfig": trust, ".netrc": "machine 127.0.0.1 login deploy password \"" + password + "\"\n"}},
		{name: "a credential helper", url: url, files: map[string]string{".gitconfig": trust + "[credential]\nhelper = store\n", ".git-credentials": withLogin + "\n"}},
		{name: "insteadOf", url: "https://127.0.0.1:1/pillar", files: map[string]string{".gitconfig": trust + "[url \"" + withLogin + "\"]\ninsteadOf = https://127.0.0.1:1/pillar\n"}},
		{name: "ssl_verify off", url: withLogin, skipCheck: true},
		{name: "an unknown certificate", url: withLogin, refusal: "certificate"},
		{name: "a wrong password", url: strings.Replace(withLogin, ",", "", 1), files: map[string]string{".gitconfig": trust}, refusal: "Authentication failed"},
		{name: "ssh", url: scp, files: overSSH(sshd.knownAs(sshd.host), sshd.client, "")},
		{name: "an unknown host", url: scp, files: overSSH("", sshd.client, ""), refusal: "Host key verification failed"},
		{name: "a changed host key", url: scp, files: overSSH(sshd.knownAs(newKey(t)), sshd.client, "StrictHostKeyChecking accept-new"), refusal: "Host key verification failed"},
		{name: "no check of the host", url: scp, files: overSSH("", sshd.client, "StrictHostKeyChecking no")},
		{name: "a wrong key", url: scp, files: overSSH(sshd.knownAs(sshd.host), newKey(t), ""), refusal: "Permission denied"},
		{name: "a proxy command", url: scp, files: overSSH("", sshd.client, "ProxyCommand false"), refusal: "ProxyCommand"},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := t.TempDir()
			write(t, home, map[string]string{"ca.pem": ca})
			for name, text := range c.files {
				write(t, home, map[string]string{name: strings.ReplaceAll(text, "$HOME", home)})
			}
			remote := value.DictOf("master "+c.url, value.NewList(value.DictOf("ssl_verify", !c.skipCheck)))
			answer, err := oracle.Ask(value.DictOf("home", home, "remote", remote))
			check(t, err)
			both, _ := value.Items(answer)
			packed, _, err := wire.Revealed(both[0])
			check(t, err)
			var config remotes.Config
			check(t, wire.Unmarshal(packed, &config))
			s := start(t, t.TempDir(), config)
			status := s.Status()
			if served := s.All() != nil; served != both[1] || served != (c.refusal == "") || !served && !strings.Contains(status.Left[0].Reason, c.refusal) {
				t.Errorf("Salt fetches: %v; pillard: %+v", both[1], status)
			}
			if shown := fmt.Sprintf("%+v %+v", status, config); strings.Contains(shown, "s3cret") || strings.Contains(shown, "PRIVATE KEY") {
				t.Errorf("a secret shows in %s", shown)
			}
			check(t, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
				if text, _ := os.ReadFile(path); strings.Contains(string(text), "s3cret") || strings.Contains(string(text), "PRIVATE KEY") {
					t.Errorf("%s holds a secret", path)
				}
				return err
			}))
		})
	}
}

// Only pygit2 takes a passphrase, so this gives the daemon what a master with that would send.
func TestAKeyWithAPassphrase(t *testing.T) {
	t.Parallel()
	r, sshd := gittest.New(t), serveSSH(t)
	r.Commit("master", pillar("1"))
	config := configOf("ssh://forge"+r.Dir, "master")
	key := sshd.client.pem(t, "open sesame")
	for passphrase, works := range map[remotes.Secret]bool{"open sesame": true, "wrong": false} {
		config.Access[0].SSH = &remotes.SSH{
			HostName: "127.0.0.1", Port: sshd.port, User: sshd.user, Checking: "yes", KnownHosts: sshd.knownAs(sshd.host),
			Keys: []remotes.Secret{remotes.Secret(key)}, Passphrase: passphrase,
		}
		s := start(t, t.TempDir(), config)
		if s.Close(); (s.All() != nil) != works {
			t.Errorf("should work: %v; %+v", works, s.Status())
		}
	}
}

func TestAURLCannotRunACommand(t *testing.T) {
	gittest.Need(t, "git")
	mark := filepath.Join(t.TempDir(), "ran")
	for _, url := range []string{"ext::touch " + mark, "--upload-pack=touch " + mark} {
		s := start(t, t.TempDir(), configOf(url, "master"))
		if _, err := os.Stat(mark); err == nil || s.All() != nil {
			t.Errorf("%s was taken", url)
		}
	}
}
