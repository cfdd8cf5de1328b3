package target_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/release"
	"pillard/saltbridge/salttest"
	"pillard/saltbridge/target"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

const script = salttest.PillarScript + `
import salt.version

def answer(case):
    global job
    if isinstance(case, dict):
        job = compiler(case["id"], case["grains"], pillar=case["pillar"], nodegroups=case["nodegroups"])
        return salt.version.__version_info__[1]
    _, matcher, expr = case
    extra = [job.opts["nodegroups"]] if matcher == "nodegroup" else []
    return bool(job.matchers[matcher + "_match.match"](expr, *extra))
`

const facts = `
os: Ubuntu
osrelease: 22.04
cpus: 4
virtual: false
nothing:
city: Zürich
"a:b": c
roles: [web, Cache, 7, "db:primary"]
empty: {}
ports: {80: http, "443": https, true: t, ~: n, 1.5: f}
users: [{name: ann, groups: [ops]}, {0: zero}, [x], plain]
site: {dc: {name: ams, racks: [1, 2], "k:v": w}, tier: "prod:eu", Zone: a, sub: {}}
ipv4: [127.0.0.1, 10.0.1.7]
ipv6: ["::1", "fe80::1%eth0", "2001:db8::7"]
`

const groups = `
names: [web1, db1.example.com]
spaced: web1 web2
either: web* or G@os:Ubuntu
listed: ['G@roles:web', and, not, 'db*']
pattern: ['web[0-9]']
nested: N@either and N@names
deeper: not N@nested or N@pattern
loop: N@loop or web1
lost: N@nowhere
blank: ''
bare: web* db*
`

func load(t testing.TB, text string) *value.Dict {
	t.Helper()
	v, err := yaml.Load(text, salttest.Budget())
	if err != nil {
		t.Fatal(err)
	}
	return v.(*value.Dict)
}

func keyed(d salttest.Dice, regexp bool) string {
	expr := d.Word("os:ubuntu os:Ubuntu osrelease:22.04 cpus:4 virtual:False nothing:none city:ZÜRICH a:b:c roles:web roles:cache roles:7 roles:0:web roles:-1:db:primary " +
		"roles:db:primary empty:x ports:80 ports:80:http ports:443:https ports:yes:t ports:None:n ports:1.5:f ports:0x50:http users:name:ann users:groups:ops users:0:zero " +
		"users:2:x users:plain site:dc site:zone site:dc:name:ams site:dc:racks:2 site:dc:k:v:w site:tier:prod:eu site:*:ams site:*:name:ams *:ubuntu *:*:a site:sub:x missing:x os")
	wild := []string{"*", "*", "?", "[a-u]", ":", ":*", "x"}
	if regexp {
		wild = []string{".*", ".", "$", "(u|w)", `\d+`, `\S`, ":", "(", "?"}
	}
	switch d.IntN(3) {
	case 0:
		return d.Mutate(expr, wild...)
	case 1:
		return expr[:strings.LastIndex(expr, ":")+1] + d.Join(2, wild...)
	}
	return expr
}

func simple(d salttest.Dice) (matcher, letter, expr string) {
	switch d.IntN(10) {
	case 0:
		return "pcre", "E@", d.Word(`web\d ^db.*com$ (web|db)1 WEB (?i)WEB 1 web(?!2) .*\.example`)
	case 1:
		return "list", "L@", d.Join(3, "web1", "web1,", "db1.example.com", ",", "web")
	case 2:
		return "ipcidr", "S@", d.Word("10.0.1.7 10.0.1.8 10.0.0.0/8 10.0.1.7/8 10.0.1.7/32 10.0.0.0/255.255.0.0 10.0.0.0/0.255.255.255 10.0.0.0/016 010.0.0.0/8 10/8 0.0.0.0/0 10.0.0.0/33 " +
			"2001:DB8:0::7 2001:db8::/32 fe80::/10 fe80::1 fd00::/8 web")
	case 3:
		return "nodegroup", "N@", d.Word("names spaced either listed pattern nested deeper loop lost blank bare nowhere")
	case 4, 5:
		return "grain", "G@", keyed(d, false)
	case 6:
		return "grain_pcre", "P@", keyed(d, true)
	case 7:
		if d.OneIn(2) {
			return "pillar_pcre", "J@", keyed(d, true)
		}
		return d.Word("pillar pillar_exact"), "I@", keyed(d, false)
	}
	return "glob", "", d.Word("* web* web? *.example.com web[12] db[!2]* WEB1 web1 G@ X@a (web1)")
}

func compound(d salttest.Dice, depth int) string {
	switch n := d.IntN(7); {
	case depth == 0 || n < 2:
		_, letter, expr := simple(d)
		if letter != "" && d.OneIn(8) {
			return letter[:1] + "|@" + strings.Replace(expr, ":", "|", 1+d.IntN(3))
		}
		return letter + expr
	case n == 2:
		return "not " + compound(d, depth-1)
	case n == 3:
		return "( " + compound(d, depth-1) + " )"
	}
	return compound(d, depth-1) + salttest.Pick(d, " and ", " or ", " or ", " not ", "\n  and ") + compound(d, depth-1)
}

func match(matcher string, expr value.Value, o target.Options, m target.Minion) (bool, error) {
	parsed, err := target.Parse(matcher, expr, o)
	if err != nil {
		return false, err
	}
	// The fuzzer finds patterns that never end.
	limits := budget.Defaults()
	limits.Time = time.Second
	return parsed.Match(m, budget.New(context.Background(), limits))
}

func TestAgreesWithSalt(t *testing.T) {
	oracle, d := salttest.Start(t, script, t.TempDir()), salttest.NewDice()
	minions := []target.Minion{
		{ID: "web1", Grains: load(t, facts), Pillar: load(t, facts)},
		{ID: "db1.example.com", Grains: load(t, facts), Pillar: &value.Dict{}},
		{ID: "web2", Grains: load(t, "{os: CentOS, roles: web, site: [dc], ipv4: []}"), Pillar: load(t, facts)},
	}
	o, tally := target.Options{Nodegroups: load(t, groups)}, oracle.Tally(t, 0.85)
	for _, m := range minions {
		minor, err := oracle.Ask(value.DictOf("id", m.ID, "grains", m.Grains, "pillar", m.Pillar, "nodegroups", o.Nodegroups))
		if err != nil {
			t.Fatal(err)
		}
		o.Salt = release.Version{Major: oracle.Version, Minor: minor.(int)}
		for range salttest.Cases(300) {
			matcher, expr := anyTarget(d)
			matched, err := match(matcher, expr, o, m)
			if tally.Check(value.NewList(m.ID, matcher, expr), matched, err) {
				t.Logf("left to Salt: %s %s: %v", matcher, salttest.Show(expr), err)
			}
		}
	}
}

func anyTarget(d salttest.Dice) (string, value.Value) {
	matcher, _, text := simple(d)
	switch d.IntN(6) {
	case 0, 1:
		return "compound", compound(d, 3)
	case 2:
		return "compound", d.Mutate(compound(d, 2), " ", " ( ", " ) ", " and ", " not ", "@", "\u00a0")
	}
	if d.OneIn(50) {
		return d.Word("compound glob list pcre"), salttest.Pick[value.Value](d, 1, nil, true, value.NewList("web1"), value.NewList("not", "web1"))
	}
	return matcher, text
}

func TestOnlyNamedGrainsAreRead(t *testing.T) {
	view := value.NewView(load(t, facts))
	matched, err := match("compound", "G@site:dc:name:a* and S@10.0.0.0/8", target.Options{}, target.Minion{Grains: view.Dict()})
	if keys, all := view.Used(); !matched || err != nil || all || fmt.Sprint(keys) != "[site ipv4]" {
		t.Errorf("got %v, %v after reading %v (all: %v)", matched, err, keys, all)
	}
}

func TestWhatOnlySaltKnowsIsRefused(t *testing.T) {
	bomb := &value.Dict{}
	for i := range 40 {
		bomb.Set(fmt.Sprint(i), fmt.Sprintf("N@%d or N@%[1]d", i+1))
	}
	o := target.Options{Nodegroups: bomb, Salt: release.Version{Major: 3007, Minor: 1}}
	for _, c := range [][2]string{{"data", "a:b"}, {"range", "%a"}, {"compound", "R@%a"}, {"nodegroup", "0"}, {"grain", "site:ti*"}} {
		if _, err := match(c[0], c[1], o, target.Minion{Grains: load(t, facts)}); err == nil {
			t.Errorf("%v was decided", c)
		}
	}
}

func TestOneTargetServesManyMinionsAtOnce(t *testing.T) {
	parsed, err := target.Parse("compound", `P@city:z\w+ and E@web\d$`, target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	grains := load(t, facts)
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if matched, err := parsed.Match(target.Minion{ID: fmt.Sprint("web", i), Grains: grains}, salttest.Budget()); matched != (i < 10) || err != nil {
				t.Errorf("web%d: got %v, %v", i, matched, err)
			}
		})
	}
	all.Wait()
}

func FuzzParse(f *testing.F) {
	d := salttest.NewDice()
	for range 30 {
		f.Add(compound(d, 2))
	}
	m, o := target.Minion{ID: "web1", Grains: load(f, facts), Pillar: load(f, facts)}, target.Options{Nodegroups: load(f, groups)}
	f.Fuzz(func(t *testing.T, expr string) {
		for _, matcher := range strings.Fields("glob pcre list grain grain_pcre pillar_exact ipcidr nodegroup") {
			_, _ = match(matcher, expr, o, m)
		}
		if matched, err := match("compound", expr, o, m); matched && err == nil {
			if again, err := match("compound", "( "+expr+" )", o, m); !again && err == nil {
				t.Fatal("parentheses change the answer")
			}
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	m, spend := target.Minion{ID: "web1", Grains: load(b, facts)}, salttest.Budget()
	spend.Steps = 1 << 60
	parsed, err := target.Parse("compound", `G@roles:web and ( E@web\d+ or G@site:dc:name:fra ) and not G@absent:x`, target.Options{})
	for b.Loop() {
		if err == nil {
			_, err = parsed.Match(m, spend)
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}

func TestAGroupOfChoicesIsHeldAgainstAListOfDicts(t *testing.T) {
	m := target.Minion{Grains: load(t, "gpus: [{vendor: intel}]")}
	for expr, want := range map[string]string{
		"gpus:vendor:(amd|intel)": "true false", "gpus:vendor:(amd|nvidia)": "false false",
		// These could match the text of the dict.
		"gpus:model:(amd)|ord": "false true", `gpus:model:\(|ord`: "false true",
	} {
		matched, err := match("grain_pcre", expr, target.Options{}, m)
		if got := fmt.Sprint(matched, err != nil); got != want {
			t.Errorf("%s: got %v, %v", expr, matched, err)
		}
	}
}
