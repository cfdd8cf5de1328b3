package refs

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"pillard/daemon/config"
	"pillard/saltbridge/value"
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

func (*azure) check(path string) error {
	if !azurePath.MatchString(path) {
		return errors.New("a path in Key Vault is NAME or NAME/VERSION, in letters, digits and dashes")
	}
	return nil
}

func (a *azure) fetch(ctx context.Context, path string) (value.Value, *lease, error) {
	name, version, _ := strings.Cut(path, "/")
	secret, err := a.client.GetSecret(ctx, name, version, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return nil, nil, refused(refusal.StatusCode)
	}
	if _, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		return nil, nil, errors.New("can't sign in with the identity that the config names")
	}
	if err != nil {
		return nil, nil, unreachable(err)
	}
	if secret.Value == nil {
		return nil, nil, errors.New("the secret has no value")
	}
	return *secret.Value, nil, nil
}
