package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"pillard/daemon/formats"
)

// ClientTLS returns the TLS settings for a server that the config names with the keys
// ca_file, cert_file and key_file. Without a CA it trusts the system's.
func ClientTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("can't read ca_file: %w", err)
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(formats.Text(text)) {
			return nil, fmt.Errorf("ca_file %s holds no certificate in PEM form", caFile)
		}
	}
	if certFile == "" {
		return c, nil
	}
	// Each connection reads the files, so a renewed certificate needs no restart.
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("can't use cert_file and key_file: %w", err)
		}
		return &pair, nil
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}
