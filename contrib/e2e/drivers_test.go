package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"pillard/saltbridge/livetest"
	"pillard/saltbridge/salttest"
)

// python runs statements beside the master's opts, and returns what they leave in result.
func python(t *testing.T, m *livetest.Master, statements string) any {
	t.Helper()
	return m.Eval(t, fmt.Sprintf(`(lambda scope: exec(%q, scope) or scope.get("result"))(dict(globals()))`, statements))
}

// loadHooks does what each of Salt's commands does first.
const loadHooks = `list(salt.loader.log_handlers(opts).items())`

const saveRaftState = `
from unittest import mock
from salt.cluster.consensus.storage import SaltStorage
with mock.patch("os.fsync", side_effect=lambda fd: result.append(os.path.basename(os.readlink(f"/proc/self/fd/{fd}")))):
    result = []
    SaltStorage("node", opts).save_state(7, "node")
`

// This is how salt-syndic starts, up to where it would connect.
const startSyndic = `
import sys, salt.cli.daemons, salt.minion
syndic = salt.cli.daemons.Syndic()
syndic.parse_args(["-c", sys.argv[1]])
print(salt.minion.SyndicManager(syndic.config).mminion.returners["pillard.get_load"](sys.argv[2]))
`

const runAsyncBatch = `
import salt.utils.batch_state as batch
state = batch.create_batch_state({"batch": 1, "fun": "test.echo", "arg": ["SECRET"]}, ["a", "b"], "1", driver="master")
state["done"]["c"] = {"ret": "SECRET", "retcode": 0}
batch.write_batch_state("1", state, opts)
result = [batch.read_batch_state("1", opts)["arg"]]
os.remove(os.path.join(opts["pki_dir"], "pillard_jobs.key"))
result.append(batch.read_batch_state("1", opts)["halted"])
`

func TestTheDriversBehaveAsThoseThatTheyWrap(t *testing.T) {
	const secret = "s3cret-of-web1-Zq8"
	d := livetest.StartDaemon(t, nil)
	d.Pipe(t, secret, "set", "pw", "--minion", "web1", "--secret")
	m := livetest.NewMaster(t, d, nil)
	livetest.Write(t, m.Root, files{"var/cache/salt/master/proc/.keep": "", "etc/salt/pki/master/.keep": ""})
	m.Eval(t, loadHooks)
	is3008 := m.Eval(t, "salt.version.__version_info__[0] >= 3008") == true

	t.Run("salt-run prints no traceback, and its job is masked", func(t *testing.T) {
		says(t, m.Program(t, "salt-run", "--jid=20200101000000000001", "test.arg", secret), secret)
		same(t, livetest.Holders(t, "Traceback", m.Root), "null")
		says(t, m.Eval(t, `salt.loader.returners(opts, {})["pillard.get_jid"]("20200101000000000001")`), "runner.test.arg", "*******")
	})

	t.Run("a syndic reads the job cache", func(t *testing.T) {
		livetest.Write(t, m.Etc, files{
			"minion": "id: syndic\nenable_fqdns_grains: false\nroot_dir: " + m.Root, "master.d/syndic.conf": "syndic_master: 127.0.0.1",
		})
		out, _ := exec.Command(salttest.Python(t), "-c", startSyndic, m.Etc, "20200101000000000001").CombinedOutput()
		says(t, string(out), "runner.test.arg")
	})

	t.Run("a pillar that did not come through pillard is not cached", func(t *testing.T) {
		says(t, m.Compile(t, "web1", nil, nil), secret)
		// The second store has no note, since the first took it.
		store := `salt.cache.factory(opts).store("minions/web1", "data", {"grains": {}, "pillar": {"copy": %q}})`
		if is3008 {
			store = `salt.cache.factory(opts).store("pillar", "web1", {"copy": %q})`
		}
		m.Eval(t, fmt.Sprintf(store, secret))
		same(t, cached(t, m, "web1"), `{"pw":"*******"}`)
	})

	t.Run("clearing a minion's grains leaves its pillar", func(t *testing.T) {
		m.Compile(t, "web1", options{"grains": options{"os": "Debian"}}, nil)
		livetest.Write(t, m.Root, files{"etc/salt/pki/master/minions/web1": "key"})
		python(t, m, "import salt.utils.master\nsalt.utils.master.MasterPillarUtil('web1', opts=opts).clear_cached_minion_data(clear_grains=True)")
		same(t, cached(t, m, "web1"), `{"pw":"*******"}`)
	})

	if is3008 {
		t.Run("the Raft log is synced", func(t *testing.T) {
			same(t, python(t, m, saveRaftState), `["state.p","cluster"]`)
		})
		t.Run("a batch gets its arguments back, or halts", func(t *testing.T) {
			same(t, python(t, m, strings.ReplaceAll(runAsyncBatch, "SECRET", secret)), `[["`+secret+`"],true]`)
		})
		t.Run("a token expires", func(t *testing.T) {
			m.Eval(t, `[salt.cache.factory(opts).store("tokens", key, "x", expires=ttl) for key, ttl in (("old", -1), ("new", 999))]`)
			same(t, m.Eval(t, `[salt.cache.factory(opts).fetch("tokens", key) for key in ("old", "new")]`), `[{},"x"]`)
		})
	}
	same(t, livetest.Holders(t, secret, m.Root), "null")
}
