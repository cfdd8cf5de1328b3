package api

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/daemon/store"
	"pillard/saltbridge/errs"
)

// A search tells whether a file holds a secret, so it would confirm a guess.
func (a *API) leakOps() { read(a, ops.Leaks, admins, (*call).leaks) }

const maxLeaks = 100_000

func (c *call) leaks(req ops.LeaksRequest) (ops.LeakReport, error) {
	report := ops.LeakReport{Leaks: []ops.Leak{}}
	if c.Peer == nil {
		return report, errs.Errorf(errs.Unavailable, "a search for leaks needs pillarctl to read the files")
	}
	// No search without its record.
	if err := c.store.Update(c.ctx, func(tx *store.Tx) error {
		c.audit(tx, "searched for secrets in "+strings.Join(req.Paths, ", "))
		return nil
	}); err != nil {
		return report, err
	}
	var secrets []redact.Secret
	secrets, report.Unchecked = c.currentSecrets()
	report.Secrets = len(secrets)

	scanner, files := redact.New(secrets).Scanner(), &upload{call: c}
	for {
		name, err := files.next()
		if errors.Is(err, io.EOF) {
			return report, nil
		}
		if err != nil {
			return report, err
		}
		finds, err := scanner.Scan(c.ctx, files)
		if err != nil {
			return report, err
		}
		report.Files++
		for _, find := range finds {
			report.Leaks = append(report.Leaks, ops.Leak{File: name, Line: find.Line, Secret: find.Secret, Form: string(find.Form)})
		}
		if len(report.Leaks) >= maxLeaks {
			report.Unchecked = append(report.Unchecked, fmt.Sprintf("the search stopped after %d finds", len(report.Leaks)))
			return report, nil
		}
	}
}

func (c *call) currentSecrets() (secrets []redact.Secret, unchecked []string) {
	records, damaged := secretRecords(c.view)
	secrets, problems := c.currentValues(records)
	decrypted, undecided := c.gpgSecrets()
	if len(undecided) > 0 {
		// Those that Salt has decrypted for some minion are known all the same.
		decrypted = append(decrypted, c.known.inFiles.Secrets()...)
		problems = append(problems, fmt.Sprintf(
			"no imported key decrypts %d of the GPG messages, such as that at %s: see pillarctl gpg import", len(undecided), undecided[0]))
	}
	return append(secrets, decrypted...), slices.Concat(damaged, problems)
}
