package e2e

import (
	"testing"

	"pillard/saltbridge/livetest"
)

// A job cache of the master's own, which writes all that it is given.
const ownReturner = `
def _write(*what):
    with open(__opts__["cachedir"] + "/own", "a") as f:
        print(*what, file=f)
def prep_jid(nocache=False, passed_jid=None):
    return passed_jid
def save_load(jid, load, minions=None):
    _write("load", load["return"])
def returner(load):
    _write("return", load["return"])
def event_return(events):
    _write("event", events[0]["data"])
def get_load(jid):
    return {}
`

func TestTheMastersOwnJobCacheIsWrapped(t *testing.T) {
	d := livetest.StartDaemon(t, nil)
	// The second is also the name of the field that holds a result.
	d.Pipe(t, `["s3cret-of-web1-Zq8", "return"]`, "set", "a", "--minion", "web1", "--secret", "--json")
	modules := livetest.Write(t, t.TempDir(), files{"returners/own.py": ownReturner})
	m := livetest.NewMaster(t, d, options{"module_dirs": []string{modules}, "master_job_cache": "own"})

	const load = `{"jid": "20200101000000000000", "id": "web1", "fun": "x", "return": [b"\xff s3cret-of-web1-Zq8", 7]}`
	live := m.Eval(t, `(lambda load: [salt.utils.job.store_job(opts, load), load["return"]])(`+load+`)`)
	says(t, live, "s3cret-of-web1-Zq8")
	m.Eval(t, `salt.loader.returners(opts, {})["pillard.event_return"]([{"tag": "t", "data": {"a": "s3cret-of-web1-Zq8"}}])`)
	for _, line := range []string{`load [b'\xff *******', 7]`, `return [b'\xff *******', 7]`, `event {'a': '*******'}`} {
		if livetest.Holders(t, line, m.Root) == nil {
			t.Errorf("the returner did not write: %s", line)
		}
	}
	same(t, livetest.Holders(t, "s3cret", m.Root), "null")
	// Salt calls these only where they exist.
	same(t, m.Eval(t, `["pillard." + f in salt.loader.returners(opts, {}) for f in ("get_load", "update_endtime")]`), "[true,false]")
}
