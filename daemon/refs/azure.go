package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"pillard/daemon/config"
)

// azure is one Azure Key Vault. A path is NAME or NAME/VERSION.
type azure struct{ client *azsecrets.Client }

func newAzure(s *config.Source) (*azure, error) {
	if u, err := url.Parse(s.Address); err != nil || u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("it needs an address, such as https://example.vault.azure.net")
	}
	credential, err := azureIdentity(s)
	if err != nil {
		return nil, err
	}
	client, err := azsecrets.NewClient(s.Address, credential, nil)
	return &azure{client}, err
}

// azureIdentity never uses the SDK's default chain, which takes whatever identity it finds first.
func azureIdentity(s *config.Source) (azcore.TokenCredential, error) {
	switch s.Identity {
	case "managed":
		var options azidentity.ManagedIdentityCredentialOptions
		if s.ClientID != "" {
			options.ID = azidentity.ClientID(s.ClientID)
		}
		return azidentity.NewManagedIdentityCredential(&options)
	case "workload":
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientID: s.ClientID, TenantID: s.TenantID, TokenFilePath: s.TokenFile,
		})
	}
	return nil, errors.New("its identity must be managed or workload")
}

var azurePath = regexp.MustCompile(`^[0-9A-Za-z-]+(/[0-9A-Za-z]+)?$`)

func (*azure) check(at location) error {
	if !azurePath.MatchString(at.path) {
		return errors.New("a path in Key Vault is NAME or NAME/VERSION, in letters, digits and dashes")
	}
	return nil
}

func (a *azure) fetch(ctx context.Context, at location) (fetched, error) {
	name, version, _ := strings.Cut(at.path, "/")
	secret, err := a.client.GetSecret(ctx, name, version, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return fetched{}, refused(refusal.StatusCode)
	}
	if _, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		return fetched{}, errors.New("can't sign in with the identity that the config names")
	}
	if err != nil {
		return fetched{}, unreachable(err)
	}
	if secret.Value == nil {
		return fetched{}, errors.New("the secret has no value")
	}
	// Key Vault serves a secret outside its dates, and leaves it to the reader to refuse it.
	found, dates := fetched{content: *secret.Value}, cmp.Or(secret.Attributes, &azsecrets.SecretAttributes{})
	if dates.NotBefore != nil && time.Now().Before(*dates.NotBefore) {
		return fetched{}, fmt.Errorf("the secret is not valid before %s", dates.NotBefore.UTC().Format(time.RFC3339))
	}
	if dates.Expires != nil {
		if found.expires = *dates.Expires; !time.Now().Before(found.expires) {
			return fetched{}, fmt.Errorf("the secret expired at %s", found.expires.UTC().Format(time.RFC3339))
		}
	}
	return found, nil
}
