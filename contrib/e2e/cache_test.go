package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pillard/saltbridge/livetest"
)

// A cache driver of the master's own, with none of the optional functions.
const ownDriver = `
import json, os
def _path(bank, key):
    return os.path.join(__opts__["cachedir"], "own-" + bank.replace("/", "-") + "-" + key)
def store(bank, key, data):
    with open(_path(bank, key), "w") as f:
        json.dump(data, f)
def fetch(bank, key):
    if not os.path.exists(_path(bank, key)):
        return {}
    with open(_path(bank, key)) as f:
        return json.load(f)
def flush(bank, key=None):
    os.remove(_path(bank, key))
`

// An ext_pillar of the master's own, which builds on the pillar so far.
const ownPillar = `
def ext_pillar(minion_id, pillar):
    return {"url": "db://" + pillar["db"]["password"] + "@host"} if "db" in pillar else {}
`

func cached(t *testing.T, m *livetest.Master, id string) any {
	t.Helper()
	return m.Eval(t, fmt.Sprintf("salt.utils.minions.get_minion_data(%q, opts)[2]", id))
}

func TestMinionDataCache(t *testing.T) {
	const secret = "s3cret-of-web1-Zq8"
	const good = `{"db":{"password":"*******"},"role":"web"}`
	roots := livetest.Write(t, t.TempDir(), files{
		"top.sls": "{{ saltenv }}:\n  '*': [a]\n",
		"a.sls":   "role: {{ grains.get('role', 'web') }}\n",
	})
	d := livetest.StartDaemon(t, options{"pillar_roots": options{"base": []string{roots}}})
	d.Pipe(t, secret, "set", "db:password", "--minion", "web1", "--secret")
	d.Pipe(t, secret, "set", "db:password", "--minion", "web1", "--secret", "--env", "dev")
	m := livetest.NewMaster(t, d, options{"pillard.retry": 0})

	says(t, m.Compile(t, "web1", nil, nil), secret)
	same(t, cached(t, m, "web1"), good)

	for name, c := range map[string]struct {
		load, opts options
		says       string
	}{
		"an override":         {options{"pillar_override": options{"role": "db", "pw": secret}}, nil, "role:db"},
		"a task":              {options{"pillar_override": options{"pillard_task": "none"}}, nil, "_errors"},
		"a foreign pillarenv": {options{"pillarenv": "dev"}, nil, secret},
		"a failed refresh":    {options{"grains": options{"role": "["}, "clean_cache": true}, nil, "_errors"},
		"no daemon":           {nil, options{"pillard.socket": filepath.Join(d.Dir, "absent")}, "can't reach pillard"},
		"no daemon, with a strategy that drops new keys": {
			nil, options{"pillard.socket": filepath.Join(d.Dir, "absent"), "pillar_source_merging_strategy": "list"}, "can't reach pillard",
		},
	} {
		t.Run(name+" leaves the cached pillar", func(t *testing.T) {
			says(t, m.Compile(t, "web1", c.load, c.opts), c.says)
			same(t, cached(t, m, "web1"), good)
		})
	}

	t.Run("a change replaces it", func(t *testing.T) {
		m.Compile(t, "web1", options{"grains": options{"role": "new"}, "clean_cache": true}, nil)
		same(t, cached(t, m, "web1"), `{"db":{"password":"*******"},"role":"new"}`)
	})

	t.Run("the same pillar is cached again after the cache was cleared", func(t *testing.T) {
		for range 2 {
			m.Eval(t, "[salt.cache.factory(opts).flush(bank) for bank in ('pillar', 'minions')]")
			m.Compile(t, "web1", nil, nil)
			same(t, cached(t, m, "web1"), good)
		}
	})

	t.Run("a minion's own pillarenv is cached", func(t *testing.T) {
		d.Ctl(t, "set", "own", "in-dev", "--minion", "web2", "--env", "dev")
		m.Compile(t, "web2", nil, nil)
		m.Compile(t, "web2", options{"pillarenv": "dev", "clean_cache": true}, nil)
		if len(livetest.Holders(t, "in-dev", m.Root)) != 1 {
			t.Error("not cached")
		}
	})

	t.Run("a master that would write secrets in clear is refused", func(t *testing.T) {
		says(t, m.Compile(t, "web1", nil, options{"cache": "localfs"}), "Add 'cache: pillard'")
		same(t, m.Compile(t, "plain1", nil, options{"cache": "localfs"}), `{"role":"web"}`)
		says(t, m.Compile(t, "web1", nil, options{"cache": "localfs", "minion_data_cache": false}), secret)
		if err := os.MkdirAll(filepath.Join(m.Root, "var/cache/salt/master/pillar_cache"), 0o700); err != nil {
			t.Fatal(err)
		}
		says(t, m.Compile(t, "web1", options{"pillarenv": "other"}, options{"pillar_cache": true}), "Add 'pillar_cache: False'")
	})

	same(t, livetest.Holders(t, secret, m.Root), "null")

	t.Run("the master's own driver and ext_pillar go on working", func(t *testing.T) {
		modules := livetest.Write(t, t.TempDir(), files{"cache/own.py": ownDriver, "pillar/own.py": ownPillar})
		m := livetest.NewMaster(t, d, options{"module_dirs": []string{modules}, "cache": "own", "ext_pillar": []options{{"pillard": options{}}, {"own": options{}}}})
		says(t, m.Compile(t, "web1", nil, nil), "db://"+secret+"@host")
		same(t, cached(t, m, "web1"), `{"db":{"password":"*******"},"role":"web","url":"db://*******@host"}`)
		says(t, livetest.Holders(t, "role", m.Root), "own-")
	})

	t.Run("a driver for pillar alone goes on working", func(t *testing.T) {
		modules := livetest.Write(t, t.TempDir(), files{"cache/own.py": ownDriver})
		m := livetest.NewMaster(t, d, options{"module_dirs": []string{modules}, "pillar.cache_driver": "own", "memcache_expire_seconds": 60})
		says(t, m.Compile(t, "web1", nil, nil), secret)
		same(t, livetest.Holders(t, secret, m.Root), "null")
		if m.Eval(t, "'pillar.cache_driver' in salt.config.DEFAULT_MASTER_OPTS") == true {
			says(t, livetest.Holders(t, "role", m.Root), "own-pillar-web1")
		}
	})

	t.Run("damaged modules fail closed", func(t *testing.T) {
		m := livetest.NewMaster(t, d, options{"minion_data_cache": false})
		if err := os.Remove(filepath.Join(m.Etc, "pillard_modules/pillard_salt/wire.py")); err != nil {
			t.Fatal(err)
		}
		says(t, m.Compile(t, "web1", nil, nil), "_errors", "pillarctl setup")
	})
}
