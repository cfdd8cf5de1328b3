package remotes_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pillard/saltbridge/gitfs/gittest"
)

const login, password = "deploy", "s3cret,pass$word"

// serveHTTPS serves r to one user, with git's own backend. It returns the URL, and the certificate to trust.
func serveHTTPS(t *testing.T, r *gittest.Repo) (url, ca string) {
	backend := &cgi.Handler{
		Path: gittest.Need(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if name, given, _ := req.BasicAuth(); name != login || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + "/" + filepath.Base(r.Dir), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

type keyPair struct {
	private ed25519.PrivateKey
	public  ssh.PublicKey
}

func newKey(t *testing.T) keyPair {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	key, err := ssh.NewPublicKey(public)
	check(t, err)
	return keyPair{private, key}
}

func (k keyPair) pem(t *testing.T, passphrase string) string {
	block, err := ssh.MarshalPrivateKey(k.private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte(passphrase))
	}
	check(t, err)
	return string(pem.EncodeToMemory(block))
}

// An sshServer is OpenSSH's, on loopback. It lets in one key, as the user who runs the test.
type sshServer struct {
	port         int
	user         string
	host, client keyPair
}

func serveSSH(t *testing.T) sshServer {
	gittest.Need(t, "ssh")
	sshd, dir := gittest.Need(t, "/usr/sbin/sshd"), t.TempDir()
	me, err := user.Current()
	check(t, err)
	if me.Uid == "0" {
		// As root, sshd confines its child to this empty directory, which its service would make.
		check(t, os.MkdirAll("/run/sshd", 0o755))
	}
	s := sshServer{user: me.Username, host: newKey(t), client: newKey(t)}
	write(t, dir, map[string]string{
		"host_key": s.host.pem(t, ""), "authorized_keys": string(ssh.MarshalAuthorizedKey(s.client.public)),
		"config": fmt.Sprintf("HostKey %s/host_key\nAuthorizedKeysFile %[1]s/authorized_keys\nStrictModes no\nUsePAM no\n"+
			"PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv HOME=%[1]s\n", dir),
	})
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	s.port = listener.Addr().(*net.TCPAddr).Port
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			serving.Go(func() {
				defer conn.Close()
				if socket, err := conn.File(); err == nil {
					defer socket.Close()
					cmd := exec.CommandContext(t.Context(), sshd, "-i", "-e", "-f", dir+"/config")
					cmd.Stdin, cmd.Stdout = socket, socket
					_ = cmd.Run() // The client reports what went wrong.
				}
			})
		}
	})
	return s
}

func (s sshServer) knownAs(key keyPair) string {
	return knownhosts.Line([]string{fmt.Sprintf("127.0.0.1:%d", s.port)}, key.public) + "\n"
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}
