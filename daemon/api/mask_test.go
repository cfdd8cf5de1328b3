package api_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/value"
)

func TestASecretThatIsReplacedJustAfterAStartIsMasked(t *testing.T) {
	r, web1 := apitest.New(t), model.OnMinion("web1")
	apitest.Do(r, ops.Set, apitest.Secret(web1, "a", "to-rotate"))
	apitest.Do(r, ops.Set, apitest.Secret(web1, "b", "to-remove"))
	r.Stop()
	r.Start()
	apitest.Do(r, ops.Rotate, apitest.Secret(web1, "a", "rotated"))
	apitest.Do(r, ops.Remove, ops.RecordRequest{Address: apitest.At(web1, "b")})
	const diff = "-to-rotate -to-remove +rotated"
	if got := r.Mask(diff); got != "-******* -******* +*******" {
		t.Errorf("the job cache gets %q", got)
	}
	// They are erased from the store, and their fingerprints stay.
	r.Stop()
	r.Start()
	if got := r.Mask(diff); got != "-******* -******* +*******" {
		t.Errorf("after a restart the job cache gets %q", got)
	}
	apitest.Do(r, ops.ForgetSecrets, ops.ForgetSecretsRequest{})
	if got := r.Mask(diff); got != "-to-rotate -to-remove +*******" {
		t.Errorf("once they are forgotten the job cache gets %q", got)
	}
}

func TestSecretsThatTheStoreNeverHeldAreMaskedAfterARestart(t *testing.T) {
	var dir string
	r, web1 := apitest.New(t, func(c *config.Config) {
		dir = t.TempDir()
		c.Sources = map[string]*config.Source{"local": {Type: "file", Dir: dir}}
	}), model.OnMinion("web1")
	file := filepath.Join(dir, "pw")
	if err := os.WriteFile(file, []byte("from-a-reference"), 0o600); err != nil {
		t.Fatal(err)
	}
	reference, ephemeral := apitest.Secret(web1, "a", ""), apitest.Secret(web1, "b", "only-in-memory")
	reference.Ref, ephemeral.Ephemeral = "file://local/pw", true
	apitest.Do(r, ops.Set, reference)
	apitest.Do(r, ops.Set, ephemeral)
	apitest.DoAs(r, apitest.Master(), ops.Learn, ops.LearnRequest{Secrets: []ops.Learned{{Source: "sdb.get", Values: r.Pack(value.NewList("salt-fetched-it"))}}})
	r.Stop()
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	r.Start()
	if got := r.Mask("from-a-reference only-in-memory salt-fetched-it other"); got != "******* ******* ******* other" {
		t.Errorf("the job cache gets %q", got)
	}
}

func TestMaskingWithOnlySomeSecrets(t *testing.T) {
	r := apitest.New(t)
	apitest.Do(r, ops.Set, apitest.Secret(model.OnMinion("db1"), "user", "postgres"))
	got := apitest.DoAs(r, apitest.Master(), ops.Mask, ops.Packed{Data: r.Pack("postgres://hunter2@db"), Only: r.Pack(value.NewList("hunter2"))})
	if want := r.Pack("postgres://*******@db"); string(got.Data) != string(want) {
		t.Errorf("got %q", string(got.Data))
	}
}

func TestValuesUnderDecryptPillarAreMasked(t *testing.T) {
	home := gpgtest.New(t, "future-default")
	message := home.Encrypt("decrypted-late", "future-default")
	quoted, _ := json.Marshal(message)
	for name, c := range map[string]struct {
		// neighbours counts the other external pillars, before pillard and after it.
		neighbours [2]int
		sent       string
	}{
		"by pillard": {[2]int{0, 0}, `"decrypted-late"`},
		"by Salt":    {[2]int{0, 1}, string(quoted)},
	} {
		t.Run(name, func(t *testing.T) {
			r := apitest.New(t, apitest.WithTree)
			apitest.Do(r, ops.GPGImport, ops.GPGImportRequest{Keys: []ops.Input{ops.Input(home.Run("", "--export-secret-keys"))}})
			if got := r.Mask("decrypted-late"); got != "decrypted-late" {
				t.Fatalf("before there is such a secret, the job cache gets %q", got)
			}
			r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [db]}", "db.sls": "pw: " + string(quoted)})
			options := value.DictOf("decrypt_pillar", value.NewList("pw"), "neighbours", value.NewList(c.neighbours[0], c.neighbours[1]))
			if got := r.Ask(ops.PillarRequest{Minion: "web1", Options: r.Pack(options)}); got.Pillar != `{"pw": `+c.sent+`}` || got.Secrets != `[["pw"]]` {
				t.Fatalf("the master gets %+v", got)
			}
			if got := r.Mask("+pw = decrypted-late"); got != "+pw = *******" {
				t.Errorf("the job cache gets %q", got)
			}
		})
	}
}
