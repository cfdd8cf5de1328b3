package envelope

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"filippo.io/age"

	"pillard/daemon/formats"
)

// A Recovery is the public half of an offline age key.
type Recovery struct{ recipients []age.Recipient }

// ParseRecovery reads one public key, or one on each line. It returns nil for no text.
func ParseRecovery(text string) (*Recovery, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(strings.Fields(text), "\n")))
	if err != nil {
		// The text may be the secret half, so it is not quoted.
		return nil, errors.New("recovery_key must be a public key that begins with age1, as age-keygen -y prints it")
	}
	return &Recovery{recipients}, nil
}

// Escrow returns the key file as an age file that the offline key opens.
func (r *Recovery) Escrow(keys *Keyring) ([]byte, error) {
	sealed, err := ageEncrypt(keys.Reveal(), r.recipients)
	if err != nil {
		return nil, fmt.Errorf("can't encrypt to recovery_key: %w", err)
	}
	return sealed, nil
}

// Recover opens what Escrow returned, with the secret key in a file of age-keygen's.
func Recover(escrow []byte, identityFile string) (*Keyring, error) {
	text, err := os.ReadFile(identityFile)
	if err != nil {
		return nil, fmt.Errorf("can't read the recovery key: %w", err)
	}
	// A key that was kept on paper comes back in any letter case and spacing.
	var lines []string
	for line := range strings.Lines(string(formats.Text(text))) {
		lines = append(lines, strings.ToUpper(strings.TrimSpace(line)))
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.Join(lines, "\n")))
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of age-keygen's, with a whole key that begins with AGE-SECRET-KEY-", identityFile)
	}
	plain, err := ageDecrypt(escrow, identities...)
	if _, other := errors.AsType[*age.NoIdentityMatchError](err); other {
		return nil, fmt.Errorf("%s is not the secret half of the recovery_key that was configured", identityFile)
	}
	if err != nil {
		return nil, fmt.Errorf("the recovery copy of the keys is damaged: %w", err)
	}
	return ParseKeyring(plain)
}
