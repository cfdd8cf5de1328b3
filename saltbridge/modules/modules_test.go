package modules_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/modules"
	"pillard/saltbridge/release"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// The answer holds the arguments too, as the call left them.
const script = salttest.PillarScript + `
import salt.utils.network, salt.version
from salt.utils.decorators.jinja import JinjaFilter
try:
    from salt.utils.secret import mask_pillar
    mask_pillar.set(False)  # As during any rendering.
except ImportError:
    pass

def answer(case):
    global job
    if isinstance(case, dict):
        job = compiler("web1", case["grains"], pillar=case["pillar"], **case["opts"])
        return salt.version.__version_info__[1], job.functions.opts["id"]
    name, args, kwargs = case
    function = job.functions[name] if "." in name else JinjaFilter.salt_jinja_filters[name]
    return [function(*args, **kwargs), args, kwargs]
`

const facts = `
os_family: Debian
cpus: 4
nothing:
roles: [web, db]
ports: {80: http, "443": https}
users: [{name: ann}, {0: zero}]
app: {a: {a: 1, b: [1, 2]}, b: [2, 3], c: x}
ipv4: [10.0.1.7]
`

func load(t testing.TB, text string) value.Value {
	t.Helper()
	v, err := yaml.Load(text, salttest.Budget())
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// calls gives each function's parameters as name:kind. Those after "[" are optional.
const calls = `
grains.get grains.fetch = key:path [ default:any delimiter:delimiter
grains.item pillar.item = *:path [ default:any delimiter:delimiter
grains.items grains.ls =
grains.has_value pillar.raw = key:path
grains.equals = key:path value:scalar
grains.filter_by = lookup_dict:table [ grain:path merge:dict default:name base:name
pillar.filter_by = lookup_dict:table pillar:path [ merge:dict default:name base:name
pillar.get pillar.fetch = key:path [ default:any merge:flag merge_nested_lists:flag delimiter:delimiter
pillar.keys = key:path [ delimiter:delimiter
defaults.merge = dest:dict src:dict [ merge_lists:flag in_place:flag convert_none:flag
defaults.update = dest:table defaults:dict [ merge_lists:flag in_place:flag convert_none:flag
defaults.deepcopy = source:any
slsutil.update = dest:dict upd:dict [ recursive_update:flag merge_lists:flag
slsutil.merge = obj_a:dict obj_b:dict [ strategy:strategy renderer:name merge_lists:flag
slsutil.merge_all = lst:dicts [ strategy:strategy renderer:name merge_lists:flag
slsutil.boolstr = value:any [ true:any false:any
slsutil.serialize = serializer:serializer obj:any
slsutil.deserialize = serializer:serializer stream_or_string:text
match.compound match.glob match.list match.pcre = tgt:target [ minion_id:id
match.grain match.grain_pcre = tgt:target [ delimiter:delimiter
match.ipcidr = tgt:address
match.filter_by = lookup:targets [ tgt_type:matcher minion_id:id merge:dict merge_lists:flag default:name
match.search_by = lookup:searches [ tgt_type:matcher minion_id:id
match.ifelse = *:target [ tgt_type:matcher minion_id:id
file.join = *:file
file.basename file.dirname file.normpath = path:file
log.debug log.info log.warning log.error log.critical log.exception = message:any
test.echo = text:any
hashutil.digest = instr:text [ checksum:checksum
hashutil.md5_digest hashutil.sha256_digest hashutil.sha512_digest hashutil.base64_b64encode hashutil.base64_b64decode hashutil.base64_encodestring hashutil.base64_decodestring = instr:text
hashutil.hmac_compute = string:text shared_secret:text
hashutil.hmac_signature = string:text shared_secret:text challenge_hmac:text
network.ip_in_subnet = ip_addr:addresses cidr:address
network.calc_net = ip_addr:address [ netmask:mask
network.convert_cidr = cidr:address
network.is_private network.is_loopback network.reverse_ip = ip_addr:address
is_ip is_ipv4 is_ipv6 = ip_addr:address [ options:options
ipaddr ipv4 ipv6 = value:addresses [ options:options
ip_host network_size = value:addresses [ options:options version:version
network_hosts = value:small [ options:options version:version
ipwrap = data:addresses
filter_by_networks = values:interfaces networks:networks
`

type generator struct{ salttest.Dice }

func (g generator) one(choices ...value.Value) value.Value { return salttest.Pick(g.Dice, choices...) }

func (g generator) list(kind string) *value.List {
	list := &value.List{}
	for range g.IntN(4) {
		list.Items = append(list.Items, g.make(kind))
	}
	return list
}

func (g generator) dict(keys, values string) *value.Dict {
	d := &value.Dict{}
	for range g.IntN(5) {
		d.Set(g.make(keys), g.make(values))
	}
	return d
}

func (g generator) address() string {
	if g.OneIn(2) {
		return g.Word("10.0.1 10.0.0 0.0.0 127.0.0 8.8.8 169.254.0 172.31.0 172.32.0 192.0.0 192.0.2 100.64.0 198.19.0 224.0.0 255.255.255 010.0.0 1.2") + g.Word(".0 .0 .7 .255")
	}
	return g.Word(":: ::1 2001:DB8:0:0:: 2001:db8::7 fe80::1 fe80::1%eth0 fec0::1 fd00:: ff02::1 2606:4700::1111 ::ffff:1.2.3.4 ::1.2.3.4 1:0:0:2:0:0:0:3 1:2:3:4:5:6:7:: 100:: 2002:: 4000:: fe00:: [::1] host")
}

func (g generator) make(kind string) value.Value {
	if words, ok := map[string]string{
		"path":       "os_family cpus nothing roles roles:0 roles:-1 roles:5 ports ports:80 ports:443 users:name users:0 users:1:0 app app app:a app:b app:a:b:1 app|c cpus:x os_family:0 missing app:missing ",
		"delimiter":  ": : : |",
		"name":       "default base Debian Deb* web db 4 x",
		"key":        "a b c",
		"strategy":   "smart recurse overwrite list none other aggregate",
		"serializer": "json",
		"checksum":   "md5 sha256 sha512 sha1",
		"target":     "* web* master web1,db1 G@roles:web roles:web roles|w.b os_family:deb* N@web S@10.0.0.0/8 S@x I@cpus:4 db1",
		"id":         "web1 db1",
		"matcher":    "compound compound glob list_ pcre grain",
		"options":    "global public private ll lo multicast reserved sl unspecified private,lo other ",
	}[kind]; ok {
		return g.Word(words)
	}
	switch kind {
	case "flag":
		return g.one(true, true, false, nil)
	case "scalar":
		return g.one(nil, 1, 2, 4, "4", "x", "Debian", true, 1.5)
	case "any":
		return g.make(g.Word("scalar scalar scalars scalars dict"))
	case "scalars", "dicts":
		return g.list(kind[:len(kind)-1])
	case "dict":
		if g.OneIn(10) {
			return nil
		}
		return g.dict("key", "any")
	case "table":
		return g.dict("name", g.Word("dict dict dict any"))
	case "targets":
		return g.dict("target", "dict")
	case "searches":
		return value.DictOf("a", g.list("target"), "b", g.list("target"))
	case "file":
		return g.Join(6, "/", "/", "a", "b.c", ".", "..")
	case "text":
		return g.one(g.Text(), "aGk=", "/w==", "aGk", "aGl=", value.Bytes("\xff"), `{"b": [1], "a": null}`, "", "thNnmggU2ex3L5XXeMNfxf8Wl8STcVZTxscSFEKSxa0=")
	}
	return g.makeNetwork(kind)
}

func (g generator) makeNetwork(kind string) value.Value {
	switch kind {
	case "mask":
		return g.one(nil, 8, "24", 32, 64, 128, 0, "255.255.255.0", "0.0.0.255", "255.0.255.0", "+8", "")
	case "address":
		if g.OneIn(2) {
			return g.address()
		}
		return fmt.Sprint(g.address(), "/", g.make("mask"))
	case "addresses":
		return g.one(g.make("address"), g.make("address"), g.address(), g.list("address"), g.make("scalar"))
	case "small":
		a := g.address()
		if strings.Contains(a, ":") {
			return a + g.Word("/125 /127 /128")
		}
		return g.one(a+g.Word("/29 /31 /32"), value.NewList(a+"/30"))
	case "version":
		return g.one(nil, 4, 6, 5, 0)
	case "interfaces":
		return g.one(value.NewList(g.address(), g.address()), value.DictOf("eth0", value.NewList(g.address())))
	case "networks":
		return g.one(nil, value.NewList("10.0.0.0/8", "0.0.0.0/0", "fe80::/10"), g.list("address"))
	}
	panic("unknown kind " + kind)
}

// arguments fills params, by position at first and then by name.
func (g generator) arguments(params []string) ([]value.Value, *value.Dict) {
	args, kwargs, optional, byName := []value.Value{}, &value.Dict{}, false, false
	for _, param := range params {
		name, kind, _ := strings.Cut(param, ":")
		switch {
		case name == "[":
			optional = true
		case name == "*":
			args, byName = g.list(kind).Items, true
		case optional && g.OneIn(2), g.OneIn(50):
			byName = true
		case byName || g.OneIn(6):
			byName = true
			kwargs.Set(name, g.make(kind))
		case g.OneIn(30):
			args = append(args, g.make("any"))
		default:
			args = append(args, g.make(kind))
		}
	}
	return args, kwargs
}

func find(t *testing.T, name string) modules.Func {
	t.Helper()
	if f, ok := modules.Function(name); ok {
		return f
	}
	f, ok := modules.Filter(name)
	if !ok {
		t.Fatalf("%s is missing", name)
	}
	return f
}

func TestAgreesWithSalt(t *testing.T) {
	oracle, g := salttest.Start(t, script, t.TempDir()), generator{salttest.NewDice()}
	data, opts := load(t, facts).(*value.Dict), load(t, "{nodegroups: {web: web*}, pillar_merge_lists: true}").(*value.Dict)
	loaded, err := oracle.Ask(value.DictOf("grains", data, "pillar", data, "opts", opts))
	if err != nil {
		t.Fatal(err)
	}
	version := release.Version{Major: oracle.Version, Minor: loaded.(value.Tuple)[0].(int)}
	opts.Set("id", loaded.(value.Tuple)[1])
	for line := range strings.Lines(strings.TrimSpace(calls)) {
		names, params, _ := strings.Cut(line, "=")
		for name := range strings.FieldsSeq(names) {
			t.Run(name, func(t *testing.T) {
				tally, f := oracle.Tally(t, 0.3), find(t, name)
				for range salttest.Cases(40) {
					args, kwargs := g.arguments(strings.Fields(params))
					// Without an address, Salt would ask the machine for its own.
					if name == "network.ip_in_subnet" && (len(args) == 0 || args[0] == nil) {
						continue
					}
					c := value.DeepCopy(value.NewList(name, value.NewList(args...), kwargs))
					context := &modules.Context{Budget: salttest.Budget(), Grains: data, Pillar: data, Opts: opts, Salt: version}
					got, err := f(context, args, kwargs)
					tally.Check(c, value.NewList(got, value.NewList(args...), kwargs), err)
				}
			})
		}
	}
}

func TestHostIsAsked(t *testing.T) {
	c := &modules.Context{
		Budget:     salttest.Budget(),
		FileExists: func(path, saltenv string) (bool, error) { return path+saltenv == "a.slsdev", nil },
	}
	if got, err := find(t, "pillar.file_exists")(c, []value.Value{"a.sls"}, value.DictOf("saltenv", "dev")); got != true {
		t.Errorf("file_exists: got %v, %v", got, err)
	}
}

func TestMissingPillarKeyCanBeAnError(t *testing.T) {
	c := &modules.Context{Budget: salttest.Budget(), Opts: value.DictOf("pillar_raise_on_missing", true)}
	if _, err := find(t, "pillar.get")(c, []value.Value{"a"}, nil); err == nil {
		t.Error("no error without a default")
	}
	if got, err := find(t, "pillar.get")(c, []value.Value{"a", 1}, nil); got != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHugeNetworkMeetsTheBudget(t *testing.T) {
	_, err := find(t, "network_hosts")(&modules.Context{Budget: salttest.Budget()}, []value.Value{"2001:db8::/32"}, nil)
	if _, ok := errors.AsType[*budget.ExceededError](err); !ok {
		t.Errorf("got %v", err)
	}
}
