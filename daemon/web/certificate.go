package web

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// A certificate is read again each minute, so that a renewed one needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu   sync.Mutex
	pair *tls.Certificate
	read time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > time.Minute {
		c.read = time.Now()
		switch pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile); {
		case err == nil:
			c.pair = &pair
		case c.pair == nil:
			return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
		default:
			c.log.Warn("can't read the web certificate again, so the old one stays", "error", err)
		}
	}
	return c.pair, nil
}
