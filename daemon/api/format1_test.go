package api_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"

	"pillard/daemon/apitest"
	"pillard/daemon/config"
	"pillard/daemon/envelope"
	"pillard/daemon/model"
	"pillard/daemon/ops"
	"pillard/daemon/store"
	"pillard/saltbridge/gpg/gpgtest"
	"pillard/saltbridge/value"
)

var makeFormat = flag.String("make-format", "", "write a store, key file and backup to this new directory, as for testdata/format1")

const format1 = "../../testdata/format1"

func succeed(t *testing.T, failures ...error) {
	t.Helper()
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
}

// alone is for what only a single master does.
func alone(c *config.Config) { c.Etcd = nil }

func withFileSource(c *config.Config) {
	c.Sources = map[string]*config.Source{"files": {Type: "file", Dir: filepath.Join(filepath.Dir(c.StateDir), "pillar")}}
	c.Refresh.Values = false
}

func TestMakeFormatFiles(t *testing.T) {
	if *makeFormat == "" {
		t.Skip("it only makes test data")
	}
	makeFormatFiles(t, *makeFormat)
}

// The files of format 1 must open in every later pillard, so they are never made again.
func TestFormat1OpensWhole(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(format1, name))
		succeed(t, err)
		return data
	}
	restore := func(t *testing.T, c *config.Config, keysFor func(escrow []byte) (*envelope.Keyring, error)) {
		reader, err := store.NewBackupReader("backup", bytes.NewReader(read("backup")))
		succeed(t, err)
		keys, err := keysFor(reader.Escrow)
		succeed(t, err)
		backup, err := reader.Read(keys)
		succeed(t, err)
		offline, err := store.TakeOffline(c.StateDir)
		succeed(t, err)
		_, err = offline.Restore(backup)
		succeed(t, err, offline.Close(), keys.Save(c.KeyFile))
	}
	recovered := func(escrow []byte) (*envelope.Keyring, error) {
		return envelope.Recover(escrow, filepath.Join(format1, "recovery-key.txt"))
	}
	place := func(t *testing.T, c *config.Config, key []byte) {
		succeed(t, os.Mkdir(c.StateDir, 0o700), os.WriteFile(filepath.Join(c.StateDir, store.FileName), read(store.FileName), 0o600), os.WriteFile(c.KeyFile, key, 0o600))
	}
	for name, prepare := range map[string]func(*testing.T, *config.Config){
		"store": func(t *testing.T, c *config.Config) { place(t, c, read("kek")) },
		"store by the recovery key": func(t *testing.T, c *config.Config) {
			keys, err := recovered(read(store.EscrowName))
			succeed(t, err)
			place(t, c, keys.Reveal())
		},
		"backup": func(t *testing.T, c *config.Config) {
			restore(t, c, func([]byte) (*envelope.Keyring, error) { return envelope.ParseKeyring(read("kek")) })
		},
		"backup by the recovery key": func(t *testing.T, c *config.Config) { restore(t, c, recovered) },
	} {
		t.Run(name, func(t *testing.T) {
			r := apitest.New(t, apitest.WithTree, alone, withFileSource, func(c *config.Config) {
				prepare(t, c)
				// The API would end the task that was running.
				s, err := store.Open(c.StateDir, c.KeyFile)
				succeed(t, err)
				openEveryTable(t, s.Last())
				if succeed(t, s.Close()); c.Etcd != nil {
					offline, err := store.TakeOffline(c.StateDir)
					succeed(t, err)
					_, err = offline.Push(t.Context(), c, false, func(*store.Tx) {})
					succeed(t, err, offline.Close())
				}
			})
			r.WriteFiles("pillar", map[string]string{"top.sls": "base: {'*': [gpg]}", "gpg.sls": string(read("gpg.sls")), "token": "referenced"})
			r.Expect("shop1", `{"gpg": "decrypted", "motd": {"text": "hé", "sizes": [1, 2.5, null, true]}, "db": {"password": "second"}, "token": "referenced", "port": 8080, "region": "eu"}`)
			if got := apitest.Do(r, ops.History, apitest.At(model.InSet("web"), "port")); len(got) != 2 || got[1].Value.String() != "80" {
				t.Errorf("the history is %v", got)
			}
		})
	}
}

func rowsOf[T any](t *testing.T, v *store.View, table store.Table[T]) int {
	rows, err := table.All(v)
	if err != nil || len(rows) == 0 {
		t.Errorf("%T has %d rows that open: %v", table, len(rows), err)
	}
	return len(rows)
}

// openEveryTable decodes each row, which fails for a field that the code no longer knows.
func openEveryTable(t *testing.T, v *store.View) {
	const marker = 1
	opened := marker + rowsOf(t, v, store.Records()) + rowsOf(t, v, store.History()) + rowsOf(t, v, store.Projects()) +
		rowsOf(t, v, store.Sets()) + rowsOf(t, v, store.Declarations()) + rowsOf(t, v, store.Minions()) +
		rowsOf(t, v, store.GPGKeys()) + rowsOf(t, v, store.Masters()) + rowsOf(t, v, store.Templates()) +
		rowsOf(t, v, store.Tasks()) + rowsOf(t, v, store.OpenTasks()) + rowsOf(t, v, store.TaskGrants()) +
		rowsOf(t, v, store.Results()) + rowsOf(t, v, store.MinionStates()) + rowsOf(t, v, store.Peers())
	for _, kind := range []string{model.EventChange, model.EventRefusal, model.EventDelivery} {
		opened += rowsOf(t, v, store.Events(kind))
	}
	if opened != v.Len() {
		t.Errorf("%d of %d rows were opened", opened, v.Len())
	}
}

func makeFormatFiles(t *testing.T, dir string) {
	succeed(t, os.Mkdir(dir, 0o755))
	save := func(name string, data []byte) { succeed(t, os.WriteFile(filepath.Join(dir, name), data, 0o644)) }
	r := apitest.New(t, apitest.WithTree, alone, withFileSource)
	identity, err := age.GenerateX25519Identity()
	succeed(t, err)
	recovery, err := envelope.ParseRecovery(identity.Recipient().String())
	succeed(t, err, r.Store.KeepEscrow(r.Config.StateDir, recovery))
	save("recovery-key.txt", []byte(identity.String()+"\n"))

	home := gpgtest.New(t, "future-default")
	message, _ := json.Marshal(home.Encrypt("decrypted", "future-default"))
	save("gpg.sls", []byte("#!yaml|gpg\ngpg: "+string(message)+"\n"))
	apitest.Do(r, ops.GPGImport, ops.GPGImportRequest{Keys: []ops.Input{ops.Input(home.Run("", "--export-secret-keys"))}})
	r.WriteFiles("pillar", map[string]string{"token": "referenced"})
	fillEveryTable(r)
	// A store that comes out of etcd has such rows.
	succeed(t, r.Store.Update(t.Context(), func(tx *store.Tx) error {
		store.Peers().Put(tx, &model.Peer{Name: "master1", Version: "1", Seen: time.Now(), Mailbox: "box", FixedKey: true, Tree: "none"}, "replica")
		return nil
	}))

	var backup bytes.Buffer
	succeed(t, r.Store.WriteBackup(&backup, r.Store.Last()))
	save("backup", backup.Bytes())
	apitest.Do(r, ops.KeyRotate, ops.None{})
	r.Stop()
	for _, path := range []string{r.Config.KeyFile, filepath.Join(r.Config.StateDir, store.FileName), filepath.Join(r.Config.StateDir, store.EscrowName)} {
		data, err := os.ReadFile(path)
		succeed(t, err)
		save(filepath.Base(path), data)
	}
}

func fillEveryTable(r *apitest.Rig) {
	shop1, shop2 := model.OnMinion("shop1"), model.OnMinion("shop2")
	r.Team("shop", "shop*", model.Write, model.Run)
	web := r.Varset("web", "shop", true, model.Reach{Projects: []string{"shop"}})
	apitest.Do(r, ops.Declare, ops.DeclareRequest{
		UndeclareRequest: ops.UndeclareRequest{Name: "region"}, Required: new(true), Default: new("eu"), Schema: new("{type: string}"), Description: new("where"),
	})
	with := func(req ops.SetRequest, options ops.SecretOptions) ops.SetRequest {
		req.SecretOptions = options
		return req
	}
	elsewhere := apitest.Plain(shop1, "port", "1")
	elsewhere.Env, elsewhere.Description = "dev", new("for tests")
	variable := apitest.Secret(shop2, "API_KEY", "variable")
	variable.Category = ops.CategoryEnv
	for _, req := range []ops.SetRequest{
		apitest.Plain(model.Root(), "motd", "{text: hé, sizes: [1, 2.5, null, true]}"), apitest.Plain(model.Root(), "gone", "1"),
		apitest.Plain(web, "port", "80"), apitest.Plain(web, "port", "8080"), elsewhere, variable,
		apitest.Secret(shop1, "db:password", "first"),
		with(apitest.Secret(shop1, "token", ""), ops.SecretOptions{Ref: "file://files/token"}),
		with(apitest.Secret(shop2, "generated", ""), ops.SecretOptions{Generate: true}),
		with(apitest.Secret(shop2, "ephemeral", "passing"), ops.SecretOptions{Ephemeral: true, TTL: time.Hour}),
	} {
		apitest.Do(r, ops.Set, req)
	}
	apitest.Do(r, ops.Rotate, apitest.Secret(shop1, "db:password", "second"))
	apitest.Do(r, ops.Remove, ops.RecordRequest{Address: apitest.At(model.Root(), "gone")})
	_, _ = apitest.Try(r, apitest.Member("stranger"), ops.KeyRotate, ops.None{})

	engine := r.Engine("shop1", "shop2")
	defer engine.Close()
	apitest.Do(r, ops.TemplateCreate, ops.TemplateRequest{Name: "deploy", State: new("app"), Projects: &[]string{"shop"}})
	task := apitest.Do(r, ops.TaskRun, ops.RunRequest{
		Template: "deploy", Minions: []string{"shop1", "shop2"}, Save: true,
		Params: []ops.Param{{Name: "release", Text: ops.Input("7")}, {Name: "deploy_key", Text: ops.Input("for-the-task"), Secret: true}},
	})
	engine.Next()
	step := ops.ReturnedStep{ID: ops.Input("app"), Function: ops.Input("pkg.installed"), Result: new(true), Changes: r.Pack(value.DictOf("new", "7"))}
	engine.Report(ops.Report{Returns: []ops.Return{{Task: task.ID, Minion: "shop1", Status: model.Succeeded, Steps: []ops.ReturnedStep{step}}}})
	r.Ask(ops.PillarRequest{Minion: "shop1", Options: r.Pack(value.DictOf("renderer", "jinja|yaml")), Purpose: ops.PurposeRefresh})
	// These wait until what requests left behind is stored.
	apitest.Do(r, ops.Status, ops.None{})
	apitest.Do(r, ops.Minions, ops.MinionsRequest{})
}
