package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pillard/daemon/refs/vaulttest"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// Salt 3008 ships none of these, so the site has its own.
var fetchingModules = files{
	"modules/vault.py": `
def read_secret(path, key):
    return "from-vault-" + key
def query(path):
    return {"lease_id": "", "lease_duration": 3600, "data": {"data": {"pw": "from-vault-api"}, "metadata": {"version": 3600}}}
`,
	"modules/nacl.py": "def dec(data, **kwargs):\n    return data[::-1]\n",
	"pillar/vault.py": "def ext_pillar(minion_id, pillar, conf):\n    return {'ext': {'pw': 'from-vault-' + conf, 'on': True}}\n",
}

func TestWhatSaltFetchesOrDecryptsIsSecret(t *testing.T) {
	home := gpgtest.New(t, curve)
	site := livetest.Write(t, t.TempDir(), fetchingModules)
	livetest.Write(t, site, files{"sdb.yaml": "pw: from-sdb-store\n"})
	tree := files{
		"top.sls":      "base: {'*': [fetch, gpg, document, nacl]}",
		"gpg.sls":      gpgFile("gpg", "key = ", home.Encrypt("from-gpg-value", curve)),
		"document.sls": "#!gpg|yaml\n" + home.Encrypt("document: from-gpg-document\n", curve),
		"nacl.sls":     "#!yaml|nacl\nnacl: NACL[xob-lcan-morf]\n",
		"fetch.sls": `role: web
port: 3600
url: db://app:{{ salt['sdb.get']('sdb://site/pw') }}@host
vault: {{ salt.vault.read_secret('app', 'template') }}
api: {{ salt['vault.query']('app').data.data.pw }}
`,
	}
	secrets := []string{"from-sdb-store", "from-vault-template", "from-vault-api", "from-vault-pillar", "from-gpg-value", "from-gpg-document", "from-nacl-box"}
	for _, renderer := range []string{"Salt", "pillard"} {
		t.Run(renderer+" renders", func(t *testing.T) {
			roots, config := options{"base": []string{livetest.Write(t, t.TempDir(), tree)}}, options{}
			master := options{
				"module_dirs": []string{site}, "gpg_keydir": home.Dir, "gpg_cache": true, "ext_pillar": []options{{"vault": "pillar"}},
				"site": options{"driver": "yaml", "files": []string{filepath.Join(site, "sdb.yaml")}},
			}
			map[string]options{"Salt": master, "pillard": config}[renderer]["pillar_roots"] = roots
			d := livetest.StartDaemon(t, config)
			m := livetest.NewMaster(t, d, master)
			m.Eval(t, loadHooks)
			says(t, m.Compile(t, "web1", nil, nil), secrets...)
			says(t, cached(t, m, "web1"), "role:web", "port:3600", "on:true", "url:db://app:*******@host")
			d.Stop()
			d.Start(t)
			masks(t, d, secrets...)
			for _, secret := range secrets {
				same(t, livetest.Holders(t, secret, m.Root, d.Dir), "null")
			}
			out, err := d.Try("", "leaks", site)
			says(t, fmt.Sprint(out, err), "exit status 10", "a value that Salt got from sdb.get")
		})
	}
}

func TestSetupOffersToMaskWhatWasCachedBefore(t *testing.T) {
	home := gpgtest.New(t, curve)
	d := livetest.StartDaemon(t, nil)
	m := livetest.NewMaster(t, nil, options{"gpg_keydir": home.Dir})
	t.Setenv("SALT_CONFIG_DIR", m.Etc)
	livetest.Write(t, m.Pillars, files{"top.sls": "base: {'*': [a]}", "a.sls": gpgFile("pw", "", home.Encrypt("cached-before", curve)) + "\nrole: web\n"})
	m.Compile(t, "web1", nil, nil)
	m.Eval(t, `salt.utils.job.store_job(opts, {"jid": "20200101000000000000", "id": "web1", "fun": "x", "return": "+pw = cached-before"})`)
	leaks := func() string { return fmt.Sprint(d.Try("", "leaks")) }

	says(t, leaks(), "exit status 11", "no imported key decrypts 1 of the GPG messages")
	d.Ctl(t, "gpg", "import", "--homedir", home.Dir)
	says(t, leaks(), "exit status 10", "return.p")
	says(t, fmt.Sprint(d.Try("", "doctor", "--python", salttest.Python(t))), "the master's cache holds secrets in clear")
	says(t, m.Connect(t, d), "masked the secrets in 3 files")
	same(t, livetest.Holders(t, "cached-before", m.Root), "null")
	says(t, d.Ctl(t, "leaks"), "leaks: 0")
	same(t, cached(t, m, "web1"), `{"pw":"*******","role":"web"}`)
	says(t, m.Eval(t, `salt.loader.returners(opts, {})["local_cache.get_jid"]("20200101000000000000")`), "+pw = *******")

	if err := os.RemoveAll(filepath.Join(m.Root, "var/cache/salt/master")); err != nil {
		t.Fatal(err)
	}
	says(t, leaks(), "exit status 11", "the master's cache was not searched")
}

func TestReferencedSecretsAreKnownWhileVaultIsSealed(t *testing.T) {
	vault := vaulttest.Start(t)
	vault.Write("sys/mounts/old", `{"type": "kv"}`)
	vault.Write("old/app", `{"pw": "in-kv-version-1"}`)
	vault.Write("secret/data/app", `{"data": {"pw": "in-kv-version-2"}}`)
	d := livetest.StartDaemon(t, options{"sources": options{"corp": options{"type": "vault", "address": vault.Address, "token_file": vault.TokenFile}}})
	onWeb1(d, "", "set one --secret --ref vault://corp/old/app#pw")
	onWeb1(d, "", "set two --secret --ref vault://corp/secret/data/app#pw")
	says(t, sent(t, d, "web1"), "in-kv-version-1", "in-kv-version-2")
	d.Stop()
	vault.Write("sys/seal", "")
	d.Start(t)

	masks(t, d, "in-kv-version-1", "in-kv-version-2")
	dir := livetest.Write(t, t.TempDir(), files{"leaky": "in-kv-version-1 in-kv-version-2", "clean": "nothing"})
	says(t, fmt.Sprint(d.Try("", "leaks", dir)), "exit status 10", "one on minion web1", "two on minion web1")
	says(t, fmt.Sprint(d.Try("", "leaks", filepath.Join(dir, "clean"))), "exit status 11", "one on minion web1 is fetched only", "two on minion web1 can't be fetched")
}
