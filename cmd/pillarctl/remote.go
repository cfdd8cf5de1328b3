package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pillard/daemon/config"
	"pillard/daemon/ops"
	"pillard/saltbridge/errs"
	"pillard/saltbridge/wire"
)

// A remote is a daemon's HTTP API.
type remote struct {
	url, token string
	client     *http.Client
}

// refuseRemote refuses --server for a command that works on the master's own files.
func (c *cli) refuseRemote(cmd *cobra.Command) error {
	if c.server != "" && cmd.Flags().Lookup("salt-config") != nil {
		return fmt.Errorf("%s works on the master's own files, so run it there, without --server or PILLARD_SERVER", cmd.Name())
	}
	return nil
}

// dialServer returns a client for the daemon at server, with the token of PILLARD_TOKEN.
func dialServer(server string) (*wire.Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !config.Loopback(u.Hostname())) {
		return nil, errs.Invalidf("--server takes a URL such as https://salt.example.com:8443, or one with http:// on loopback")
	}
	r := remote{url: strings.TrimSuffix(server, "/"), token: strings.TrimSpace(os.Getenv("PILLARD_TOKEN"))}
	if r.token == "" {
		return nil, errs.Invalidf("--server needs a token in PILLARD_TOKEN").WithCommand("an admin can make one with", "pillarctl token create")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.TLSClientConfig, err = config.ClientTLS(os.Getenv("PILLARD_CA_FILE"), "", ""); err != nil {
		return nil, errs.Invalidf("PILLARD_CA_FILE: %v", err)
	}
	// A redirect would take the token and the request elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.client = &http.Client{Transport: transport, CheckRedirect: stay, Timeout: 6 * time.Minute}
	return wire.Over(r.call), nil
}

func (r remote) call(op string, args wire.Raw) (notes []wire.Raw, result wire.Raw, err error) {
	req, err := http.NewRequest(http.MethodPost, r.url+ops.Route(op), bytes.NewReader(args))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+r.token)
	req.Header.Set("Content-Type", ops.MsgpackType)
	res, err := r.client.Do(req)
	if err != nil {
		return nil, nil, errs.Errorf(errs.Unavailable, "can't reach pillard at %s: %v", r.url, errors.Unwrap(err)).
			WithHint("check web.listen in its config; for a private CA, name its file in PILLARD_CA_FILE")
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	var reply ops.Reply
	var failure errs.Error
	switch {
	case err == nil && res.StatusCode == http.StatusOK && wire.Unmarshal(body, &reply) == nil:
		return reply.Notes, reply.Result, nil
	case json.Unmarshal(body, &failure) == nil && failure.Code != "":
		return nil, nil, &failure
	}
	return nil, nil, errs.Errorf(errs.Unavailable, "%s answered %s, and not as pillard does", r.url, res.Status).
		WithHint("check the URL and any proxy; a write may or may not have been made")
}
