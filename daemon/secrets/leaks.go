package secrets

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/saltbridge/errs"
)

const maxLeaks = 100_000

func (k *Keeper) leaks(c *gate.Call, req ops.LeaksRequest) (ops.LeakReport, error) {
	report := ops.LeakReport{Leaks: []ops.Leak{}}
	if c.Peer == nil {
		return report, errs.Errorf(errs.Unavailable, "a search for leaks needs pillarctl to read the files")
	}
	// No search without its record.
	if err := c.Update(func() error {
		c.Audit(c.Tx, "searched for secrets in "+strings.Join(req.Paths, ", "))
		return nil
	}); err != nil {
		return report, err
	}
	var secrets []redact.Secret
	secrets, report.Unchecked = k.currentSecrets(c)
	report.Secrets = len(secrets)

	scanner, files := redact.New(secrets).Scanner(), &upload{Call: c}
	for {
		name, err := files.next()
		if errors.Is(err, io.EOF) {
			return report, nil
		}
		if err != nil {
			return report, err
		}
		finds, err := scanner.Scan(c.Ctx, files)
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

func (k *Keeper) currentSecrets(c *gate.Call) (secrets []redact.Secret, unchecked []string) {
	records, damaged := secretRecords(c.View)
	secrets, problems := k.currentValues(c, records)
	decrypted, undecided := k.gpgSecrets(c)
	if len(undecided) > 0 {
		// Those that Salt has decrypted for some minion are known all the same.
		decrypted = append(decrypted, k.known.inFiles.Secrets()...)
		problems = append(problems, fmt.Sprintf(
			"no imported key decrypts %d of the GPG messages, such as that at %s: see pillarctl gpg import", len(undecided), undecided[0]))
	}
	return append(secrets, decrypted...), slices.Concat(damaged, problems)
}
