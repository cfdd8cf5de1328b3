// Package web is the browser's way to the API. It names the caller, decodes a
// form and draws the result; every rule is the API's.
//
// It has up to two sites: a loopback port that opens when pillarctl ui asks for
// a link, and a team's address with OpenID Connect. No page holds a secret, not
// even one that was just typed, and no page is kept in a cache. A new token is shown once.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"pillard/daemon/api"
	"pillard/daemon/config"
	"pillard/daemon/httpapi"
	"pillard/daemon/logins"
	"pillard/daemon/sso"
)

// A Server is safe for concurrent use.
type Server struct {
	api    *api.API
	config *config.Config
	log    *slog.Logger
	pages  func() (pages, error)
	memory *memory

	// visits is held for reading during each request, so that Close can wait for them.
	visits sync.RWMutex
	closed bool

	team *http.Server

	mu       sync.Mutex
	loopback *http.Server
	address  netip.AddrPort
}

// Start serves the team's site, if the config has one. Otherwise it opens no port.
func Start(a *api.API, c *config.Config, log *slog.Logger) (*Server, error) {
	s := &Server{api: a, config: c, log: log, pages: sync.OnceValues(parsePages), memory: newMemory()}
	if c.Web.Listen != "" {
		if err := s.startTeam(c.Web); err != nil {
			return nil, fmt.Errorf("can't start the web interface: %w", err)
		}
	}
	a.Logins.UseListener(s)
	return s, nil
}

func (s *Server) startTeam(c config.Web) error {
	at := &site{way: logins.ByOpenID, url: c.URL, secure: c.TLSCert != "" || strings.HasPrefix(c.URL, "https:"), programs: httpapi.New(s.api.Gate, s.config)}
	if c.OIDC != nil {
		var err error
		if at.provider, err = sso.New(*c.OIDC, c.URL+callbackPath); err != nil {
			return err
		}
	}
	cert := &certificate{certFile: c.TLSCert, keyFile: c.TLSKey, log: s.log}
	if c.TLSCert != "" {
		if _, err := cert.get(nil); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	if c.TLSCert != "" {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: cert.get})
	}
	s.team = s.serve(listener, at)
	s.log.Info("serving HTTP", "listen", c.Listen, "pages", c.OIDC != nil)
	return nil
}

func (s *Server) serve(listener net.Listener, at *site) *http.Server {
	at.Server = s
	at.route()
	server := &http.Server{
		Handler: at, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: 5 * time.Minute,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the web interface has stopped", "error", err)
		}
	}()
	return server
}

// Open implements api.LoginListener.
func (s *Server) Open() (netip.AddrPort, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loopback == nil {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(s.config.Web.LinkPort)})
		if err != nil {
			return netip.AddrPort{}, err
		}
		s.loopback, s.address = s.serve(listener, &site{way: logins.ByLink}), listener.Addr().(*net.TCPAddr).AddrPort()
	}
	return s.address, nil
}

// Shut implements api.LoginListener.
func (s *Server) Shut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loopback != nil {
		_ = s.loopback.Close() // the port is free in any case
		s.loopback = nil
	}
}

// Close closes both ports, and returns once no call of the API is running.
func (s *Server) Close() {
	s.api.Logins.UseListener(nil)
	if s.team != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.team.Shutdown(ctx) // whatever is still open is cut off next
		_ = s.team.Close()
	}
	s.Shut()
	s.visits.Lock()
	defer s.visits.Unlock()
	s.closed = true
}
