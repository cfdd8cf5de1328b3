package yaml_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"pillard/saltbridge/salttest"
	"pillard/saltbridge/value"
	"pillard/saltbridge/yaml"
)

// aliases lists, for each list or dict in order, which earlier one it is.
const loadScript = `
import collections
import salt.utils.yamlloader as y

def aliases(v, seen, out):
    if isinstance(v, (dict, list)):
        out.append(seen.setdefault(id(v), len(seen)))
        for item in v.values() if isinstance(v, dict) else v:
            aliases(item, seen, out)
    return out

def answer(text):
    v = y.load(text, Loader=lambda s: y.SaltYamlSafeLoader(s, dictclass=collections.OrderedDict))
    return [v, aliases(v, {}, [])]
`

func aliases(v value.Value, seen map[value.Value]int, out *value.List) *value.List {
	var items []value.Value
	switch v := v.(type) {
	case *value.List:
		items = v.Items
	case *value.Dict:
		for _, item := range v.All() {
			items = append(items, item)
		}
	default:
		return out
	}
	if _, ok := seen[v]; !ok {
		seen[v] = len(seen)
	}
	out.Items = append(out.Items, seen[v])
	for _, item := range items {
		aliases(item, seen, out)
	}
	return out
}

func checkLoad(t *testing.T, tally *salttest.Tally, text string) {
	t.Helper()
	v, err := yaml.Load(text, salttest.Budget())
	if tally.Check(text, value.NewList(v, aliases(v, map[value.Value]int{}, &value.List{})), err) && len(text) < 60 {
		t.Logf("left to Salt: %q: %v", text, err)
	}
}

func probes(t testing.TB) []string {
	data, err := os.ReadFile("../../testdata/probes/yaml-cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct{ Src string }
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	var texts []string
	for _, c := range cases {
		texts = append(texts, c.Src)
	}
	return texts
}

// A writer makes documents as people write them.
type writer struct {
	salttest.Dice
	anchors []string
}

func (w *writer) scalar(flow bool) string {
	switch w.IntN(12) {
	case 0, 1:
		return w.Join(4, "0", "1", "7", "9", "59", "_", ":", ".", "-", "+", "e+3", "0x", "0b", "0o", "f", "99999999999999999999") + w.Word("0 1 8")
	case 2:
		return w.Word("yes No ON off y n True TRUE tRUE ~ null NULL None .inf -.Inf .NaN 2024-01-02 2024-1-2T03:04:05Z 0644 -010 22:22 1_000 1e3 ")
	case 3:
		return `"` + w.Join(4, "a", " ", "é", `\n`, `\t`, `\"`, `\\`, `\x41`, `\u00e9`, `\U0001F600`, `\e`, `\_`, `\N`, `\0`, "#", ": ", "\n     ", "\\\n    ", "'", "1") + `"`
	case 4:
		return "'" + w.Join(4, "a", " ", "''", `\`, "\"", "\n\n      ", "\t", " #", "no") + "'"
	case 5:
		if w.OneIn(3) {
			return salttest.Pick(w.Dice, "!!str 12", "!!int '012'", "!!float 3", "!!binary aGk=", "!!null x", "!!bool yes", "!!python/unicode 1", "!!timestamp 2024-01-02", "!!str ")
		}
	case 6:
		if !flow {
			return salttest.Pick(w.Dice, "a, b [c] {d}", "http://x/y?z=1#f", "two\n          lines", "a ! b", "50% \"off\"", "-x", ":y", "?z")
		}
	}
	return w.Word("a b web1 café 日本 10.0.0.1 /srv/x 1.2.3 a:b x-y 😀")
}

func (w *writer) key(i int) string {
	if w.OneIn(8) {
		return w.Word("1 '1' 1.0 true ~ = 010 \"k0\" é 2024-01-02 0x1")
	}
	return fmt.Sprint("k", i*2+w.IntN(2))
}

func (w *writer) alias() string { return "*" + salttest.Pick(w.Dice, w.anchors...) }

func (w *writer) flow(depth int) string {
	if depth == 0 || w.OneIn(3) {
		return w.scalar(true)
	}
	var items []string
	isMap := w.OneIn(2)
	for i := range w.IntN(4) {
		if items = append(items, w.flow(depth-1)); isMap {
			items[i] = w.key(i) + ": " + items[i]
		}
	}
	text := strings.Join(items, salttest.Pick(w.Dice, ", ", ", ", ",", " ,\n", ", # c\n   "))
	if isMap {
		return "{" + text + "}"
	}
	return "[" + text + "]"
}

// node returns what follows a key's colon or a dash, to the end of its last line.
func (w *writer) node(indent string, depth int) string {
	end := salttest.Pick(w.Dice, "\n", "\n", "\n", "\n", "  \n", " # c\n", "\t# c\n", "\n\n", "\n# c\n", "\n"+indent+"  # c\n")
	switch n := w.IntN(10); {
	case n == 0 && w.anchors != nil:
		return " " + w.alias() + end
	case n == 1:
		return " " + w.flow(2) + end
	case n == 2:
		pad := indent + "  "
		return " " + w.Word("| | > |- >- |+ >+ |2 >1-") + w.Join(1, " # c") + "\n" + pad + "x\n" + w.Join(4, pad+"y z\n", pad+"  in\n", "\n", pad+"\n", pad+"# no\n", pad+"\ttab \n", pad+"\t# no\n", pad+"\t\n", pad+"if ! x %TAG\n")
	case n < 6 || depth == 0:
		return salttest.Pick(w.Dice, " ", " ", " ", "  ", "\n "+indent) + w.scalar(false) + end
	case n == 6:
		name := fmt.Sprint("a", w.Uint32())
		defer func() { w.anchors = append(w.anchors, name) }()
		end = " &" + name + end
	}
	return end + w.block(indent+salttest.Pick(w.Dice, "  ", "  ", "    ", " "), depth-1)
}

func (w *writer) block(indent string, depth int) string {
	var out strings.Builder
	isList := w.OneIn(4)
	for i := range 1 + w.IntN(4) {
		switch out.WriteString(indent); {
		case isList && w.OneIn(3):
			out.WriteString("- " + w.key(0) + ":" + w.node(indent+"  ", depth))
		case isList:
			out.WriteString("-" + w.node(indent, depth))
		case w.anchors != nil && w.OneIn(4):
			out.WriteString("<<: " + salttest.Pick(w.Dice, w.alias(), w.alias(), "["+w.alias()+", "+w.alias()+"]", "{k1: [m], 1: n}") + "\n")
		default:
			out.WriteString(w.key(i) + ":" + w.node(indent, depth))
		}
	}
	return out.String()
}

// document returns a file as an editor might save it.
func document(d salttest.Dice) string {
	text := d.Join(1, "---\n", "#!yaml\n", "\n") + (&writer{Dice: d}).block("", d.IntN(4))
	switch d.IntN(8) {
	case 0:
		return strings.ReplaceAll(text, "\n", "\r\n")
	case 1:
		return "\ufeff" + text
	case 2:
		return strings.TrimRight(text, "\n")
	}
	return text
}

var signs = strings.Split("a¦b¦1¦é¦ ¦ ¦  ¦\t¦\n¦\n¦\n ¦\r¦\r\n¦: ¦:¦- ¦-¦? ¦?¦,¦[¦]¦{¦}¦#¦ #¦'¦\"¦\\¦|¦>¦|+¦&x ¦*x¦&y¦!¦! ¦!!str ¦!!map ¦!!¦<<¦=¦%¦---¦...¦%YAML 1.1\n¦\ufeff¦\u0085¦\u00a0¦@¦a: ¦\\/", "¦")

func TestLoadAgreesWithSalt(t *testing.T) {
	oracle, d := salttest.Start(t, loadScript), salttest.NewDice()
	t.Run("probes", func(t *testing.T) {
		tally := oracle.Tally(t, 0.85)
		for _, text := range probes(t) {
			checkLoad(t, tally, text)
		}
	})
	for _, kind := range []struct {
		name  string
		share float64
		make  func() string
	}{
		{"written", 0.95, func() string { return document(d) }},
		{"mistyped", 0.9, func() string { return d.Mutate(d.Mutate(document(d), signs...), signs...) }},
		{"simple", 0.9, func() string { return d.Mutate(simpleDocument(d), signs...) }},
		{"signs", 0.6, func() string { return d.Join(9, signs...) }},
		{"blanks", 0.6, func() string {
			return d.Join(9, "a:", "b: 1", "c: |", "- ", "? ", ": ", "[", "]", "'", "# c", "#", "\t", "\t", " ", " ", "\n", "\n", "\n", "\r")
		}},
		{"escapes", 0.6, func() string {
			return d.Word(`" " ' !! & |`) + d.Join(1, `\`, `\\`, `\x`, `\ud80`, `\U0011000`, "a") + string(rune(9+d.IntN(120))) + d.Join(2, "0", `"`, `"`, "'", " ", "\n x")
		}},
		{"flow signs", 0.6, func() string {
			return fmt.Sprintf(d.Word("[%s] {%s} [a,%s]\n"), d.Join(6, signs[:26]...)+d.Join(2, signs...))
		}},
	} {
		t.Run(kind.name, func(t *testing.T) {
			tally := oracle.Tally(t, kind.share)
			for range salttest.Cases(500) {
				checkLoad(t, tally, kind.make())
			}
		})
	}
}

const dumpScript = `
import salt.utils.jinja, salt.utils.yamlencoding as e, salt.utils.args

def answer(case):
    how, v = case
    if how in ("flow", "block"):
        return salt.utils.jinja.SerializerExtension.format_yaml(None, v, how == "flow")
    if how == "twice":
        return salt.utils.jinja.SerializerExtension.format_yaml(None, [[v], {"b": v, "a": [v]}], False)
    if how == "retype":
        key = salt.utils.args.yamlify_arg(v)
        return v if isinstance(key, (list, dict)) else key
    return getattr(e, how)(v)
`

func TestFiltersAgreeWithSalt(t *testing.T) {
	tally, d := salttest.Start(t, dumpScript).Tally(t, 0.95), salttest.NewDice()
	check := func(how string, v value.Value) func(value.Value, error) {
		return func(got value.Value, err error) { tally.Check(value.NewList(how, v), got, err) }
	}
	for range salttest.Cases(200) {
		v, s, scalar, key := d.Value(3), d.Text(), d.Scalar(), salttest.Pick(d, (&writer{Dice: d}).scalar(true), d.Join(3, signs...))
		check("flow", v)(yaml.Dump(v, true, salttest.Budget()))
		check("block", v)(yaml.Dump(v, false, salttest.Budget()))
		check("twice", v)(yaml.Dump(value.NewList(value.NewList(v), value.DictOf("b", v, "a", value.NewList(v))), false, salttest.Budget()))
		check("yaml_encode", scalar)(yaml.Encode(scalar))
		check("yaml_dquote", s)(yaml.DoubleQuote(s), nil)
		check("yaml_squote", s)(yaml.SingleQuote(s), nil)
		check("retype", key)(yaml.Retype(key))
	}
}
