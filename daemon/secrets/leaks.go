package secrets

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pillard/daemon/gate"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/redact"
	"pillard/daemon/resolve"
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
	scanner, files := redact.NewScanner(), &upload{Call: c}
	report.Secrets, report.Unchecked = k.lookFor(c, scanner, req.Encrypted)
	if req.IfAny && report.Secrets == 0 {
		return report, nil
	}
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
			report.Leaks = append(report.Leaks, ops.Leak{File: name, Line: find.Line, Secret: find.Secret, Form: find.Form.String()})
		}
		if len(report.Leaks) >= maxLeaks {
			report.Unchecked = append(report.Unchecked, fmt.Sprintf("the search stopped after %d finds", len(report.Leaks)))
			return report, nil
		}
	}
}

// lookFor gives scanner the current secrets, counts them, and says which it can't know.
func (k *Keeper) lookFor(c *gate.Call, scanner *redact.Scanner, encrypted map[string]ops.Input) (count int, unchecked []string) {
	stored, damaged := secretRecords(c.View)
	var records []*model.Record
	for _, r := range stored {
		for _, own := range resolve.Instances(c.View, r) {
			records = append(records, own)
		}
	}
	secrets, missing, problems := k.currentValues(c, records)
	decrypted, undecided := k.gpgSecrets(c, encrypted)
	if len(undecided) > 0 {
		problems = append(problems, fmt.Sprintf(
			"no imported key decrypts %d of the GPG messages, such as that at %s: see pillarctl gpg import", len(undecided), undecided[0]))
	}
	added := map[[16]byte]bool{}
	for _, s := range append(secrets, decrypted...) {
		scanner.Add(s.name, redact.FingerprintOf(s.secret))
		added[identify("", s.secret).digest] = true
	}
	count = len(secrets) + len(decrypted)

	// A secret that is not at hand is looked for as minions were sent it.
	sent := map[string]bool{}
	for _, r := range missing {
		sent[r.String()] = false
	}
	for _, f := range k.masker.named() {
		if _, isMissing := sent[f.Name]; (isMissing || !f.OfRecord) && !added[f.Digest] {
			scanner.Add(f.Name, f.Patterns)
			added[f.Digest] = true
			count++
		}
		if _, isMissing := sent[f.Name]; isMissing {
			sent[f.Name] = true
		}
	}
	for _, r := range missing {
		if why := k.whyUnknown(r, sent[r.String()]); why != "" {
			problems = append(problems, why)
		}
	}
	return count, slices.Compact(slices.Concat(damaged, problems))
}

// whyUnknown says why the search for a record that is not at hand may miss it. A failed fetch is reported elsewhere.
func (k *Keeper) whyUnknown(r *model.Record, hasFingerprint bool) string {
	switch {
	case r.Ref != "" && k.refs.Mints(r.Ref):
		return fmt.Sprintf("the secret %s is fetched only when a minion asks, so the search covers only the values that minions were sent", r.Address)
	case r.Ephemeral != nil && !hasFingerprint:
		return fmt.Sprintf("the ephemeral secret %s is not in memory, so it was not searched for", r.Address)
	}
	return ""
}
