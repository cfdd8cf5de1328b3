package remotes

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A session gives one run of git its credentials. They reach no file and no command line:
// passwords go through the environment, and keys through an agent in this process.
type session struct {
	// options go before git's subcommand.
	options, env []string
	scratch      string
	agent        net.Listener
}

// The shell's printf is built in, so the password is in no process's arguments.
const credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$PILLARD_GIT_USER" "$PILLARD_GIT_PASSWORD"; }; f`

func (a Access) open() (s *session, err error) {
	s = &session{}
	if s.scratch, err = os.MkdirTemp("", "pillard-git"); err != nil {
		return nil, err
	}
	if a.SSH != nil {
		err = s.useSSH(a.SSH)
	} else {
		err = s.useHTTP(a)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() {
	if s.agent != nil {
		_ = s.agent.Close()
	}
	_ = os.RemoveAll(s.scratch)
}

func (s *session) write(name, text string) (string, error) {
	path := filepath.Join(s.scratch, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (s *session) useHTTP(a Access) error {
	address, err := url.Parse(a.FetchURL)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil //nolint:nilerr // It is a path, or git will say what is wrong with it.
	}
	// A server that redirects elsewhere does not pass the password on.
	origin := address.Scheme + "://" + address.Host
	if a.User+a.Password != "" {
		s.options = append(s.options, "-c", "credential."+origin+".helper="+credentialHelper)
		s.env = append(s.env, "PILLARD_GIT_USER="+string(a.User), "PILLARD_GIT_PASSWORD="+string(a.Password))
	}
	s.env = append(s.env, "GIT_CONFIG_COUNT="+strconv.Itoa(len(a.Headers)))
	for i, header := range a.Headers {
		s.env = append(s.env, fmt.Sprintf("GIT_CONFIG_KEY_%d=http.%s.extraHeader", i, origin), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, string(header)))
	}
	if a.Proxy != "" {
		s.env = append(s.env, "http_proxy="+string(a.Proxy), "https_proxy="+string(a.Proxy), "no_proxy="+a.NoProxy)
	}
	if a.SkipVerify {
		s.options = append(s.options, "-c", "http.sslVerify=false")
	}
	if a.CA == "" {
		return nil
	}
	path, err := s.write("ca.pem", a.CA)
	s.env = append(s.env, "GIT_SSL_CAINFO="+path)
	return err
}

func (s *session) useSSH(c *SSH) error {
	socket := filepath.Join(s.scratch, "agent")
	if err := s.startAgent(socket, c); err != nil {
		return err
	}
	knownHosts, err := s.write("known_hosts", c.KnownHosts)
	if err != nil {
		return err
	}
	var config strings.Builder
	for _, setting := range [][2]string{
		{"HostName", c.HostName}, {"Port", strconv.Itoa(c.Port)}, {"User", c.User}, {"HostKeyAlias", c.HostKeyAlias},
		{"StrictHostKeyChecking", c.Checking}, {"UserKnownHostsFile", knownHosts}, {"GlobalKnownHostsFile", os.DevNull},
		{"IdentityAgent", socket}, {"IdentityFile", "none"}, {"BatchMode", "yes"}, {"ConnectTimeout", "20"}, {"ServerAliveInterval", "10"},
	} {
		if setting[1] != "" {
			fmt.Fprintf(&config, "%s \"%s\"\n", setting[0], setting[1])
		}
	}
	path, err := s.write("ssh_config", config.String())
	s.env = append(s.env, "PILLARD_SSH_CONFIG="+path, `GIT_SSH_COMMAND=ssh -F "$PILLARD_SSH_CONFIG"`, "GIT_SSH_VARIANT=ssh")
	return err
}

// startAgent leaves out a key that can't be opened, as ssh does, unless that leaves none.
func (s *session) startAgent(socket string, c *SSH) (err error) {
	ring, usable, failure := agent.NewKeyring(), false, errors.New("the master has none")
	for _, text := range c.Keys {
		key, err := ssh.ParseRawPrivateKey([]byte(text))
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && c.Passphrase != "" {
			key, err = ssh.ParseRawPrivateKeyWithPassphrase([]byte(text), []byte(c.Passphrase))
		}
		if err == nil {
			err = ring.Add(agent.AddedKey{PrivateKey: key})
		}
		if usable = usable || err == nil; err != nil {
			failure = err
		}
	}
	if !usable {
		return fmt.Errorf("no SSH key can be used: %w", failure)
	}
	if s.agent, err = net.Listen("unix", socket); err != nil {
		return err
	}
	go func() {
		for conn, err := s.agent.Accept(); err == nil; conn, err = s.agent.Accept() {
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(ring, conn) // It ends with an error when ssh hangs up.
			}()
		}
	}()
	return nil
}
