// Package modules holds those of Salt's execution functions, and of its filters
// for addresses, that depend on nothing but their arguments and a Context.
//
// A function returns what Salt's would, and changes and shares its arguments as
// Salt's would. An error other than *budget.ExceededError means that Salt must
// decide, and quotes no value.
package modules

import (
	"pillard/saltbridge/budget"
	"pillard/saltbridge/release"
	"pillard/saltbridge/value"
)

// A Context is what Salt's loader would give a module. Only Budget is required.
type Context struct {
	Budget *budget.Budget
	// Grains, Pillar and Opts are __grains__, __pillar__ and __opts__. A function
	// reads only the keys that it needs, and may return their values uncopied.
	// Of Opts these are id, minion_id, nodegroups, pillar_merge_lists and
	// pillar_raise_on_missing.
	Grains, Pillar, Opts *value.Dict
	// FileExists answers pillar.file_exists. An empty saltenv means any.
	FileExists func(path, saltenv string) (bool, error)
	Salt       release.Version
}

// A Func is a function or a filter. A filter's value is args[0]. kwargs may be nil.
type Func func(c *Context, args []value.Value, kwargs *value.Dict) (value.Value, error)

// Function returns salt[name], if it is written in Go.
func Function(name string) (Func, bool) {
	f, found := functions[name]
	return f, found
}

// Filter returns the filter of that name, if it is one for addresses.
func Filter(name string) (Func, bool) {
	f, found := filters[name]
	return f, found
}

var functions = map[string]Func{
	"grains.get":       def("key [default delimiter", grainsGet),
	"grains.fetch":     def("key [default delimiter", grainsGet),
	"grains.item":      def("* [default delimiter", func(c *call) value.Value { return c.item(c.Grains) }),
	"grains.items":     def("", func(c *call) value.Value { return plainCopy(c.Grains) }),
	"grains.ls":        def("", grainsLs),
	"grains.has_value": def("key", grainsHasValue),
	"grains.equals":    def("key value", grainsEquals),
	"grains.filter_by": def("lookup_dict [grain merge default base", func(c *call) value.Value { return c.filterBy(c.Grains, c.or("grain", "os_family")) }),

	"pillar.get":         def("key [default merge merge_nested_lists delimiter", pillarGet),
	"pillar.fetch":       def("key [default merge merge_nested_lists delimiter", pillarGet),
	"pillar.item":        def("* [default delimiter", pillarItem),
	"pillar.raw":         def("[key", pillarRaw),
	"pillar.keys":        def("key [delimiter", pillarKeys),
	"pillar.filter_by":   def("lookup_dict pillar [merge default base", func(c *call) value.Value { return c.filterBy(c.Pillar, c.arg("pillar")) }),
	"pillar.file_exists": def("path [saltenv", pillarFileExists),

	"defaults.merge":      def("dest src [merge_lists in_place convert_none", defaultsMerge),
	"defaults.update":     def("dest defaults [merge_lists in_place convert_none", defaultsUpdate),
	"defaults.deepcopy":   def("source", func(c *call) value.Value { return c.copy(c.arg("source")) }),
	"slsutil.update":      def("dest upd [recursive_update merge_lists", slsutilUpdate),
	"slsutil.merge":       def("obj_a obj_b [strategy renderer merge_lists", func(c *call) value.Value { return c.merge(c.arg("obj_a"), c.arg("obj_b")) }),
	"slsutil.merge_all":   def("lst [strategy renderer merge_lists", slsutilMergeAll),
	"slsutil.boolstr":     def("value [true false", slsutilBoolstr),
	"slsutil.serialize":   def("serializer obj", slsutilSerialize),
	"slsutil.deserialize": def("serializer stream_or_string", slsutilDeserialize),

	"match.compound":   def("tgt [minion_id", matcher("compound")),
	"match.glob":       def("tgt [minion_id", matcher("glob")),
	"match.list":       def("tgt [minion_id", matcher("list")),
	"match.pcre":       def("tgt [minion_id", matcher("pcre")),
	"match.grain":      def("tgt [delimiter", matcher("grain")),
	"match.grain_pcre": def("tgt [delimiter", matcher("grain_pcre")),
	"match.ipcidr":     def("tgt", matcher("ipcidr")),
	"match.filter_by":  def("lookup [tgt_type minion_id merge merge_lists default", matchFilterBy),
	"match.search_by":  def("lookup [tgt_type minion_id", matchSearchBy),
	"match.ifelse":     def("* [tgt_type minion_id merge merge_lists", matchIfelse),

	"file.join":     def("*", fileJoin),
	"file.basename": def("path", fileBasename),
	"file.dirname":  def("path", fileDirname),
	"file.normpath": def("path", fileNormpath),

	"log.debug":     def("message", logged),
	"log.info":      def("message", logged),
	"log.warning":   def("message", logged),
	"log.error":     def("message", logged),
	"log.critical":  def("message", logged),
	"log.exception": def("message", logged),

	"hashutil.digest":              def("instr [checksum", func(c *call) value.Value { return c.digest(c.textOr("checksum", "md5")) }),
	"hashutil.md5_digest":          def("instr", func(c *call) value.Value { return c.digest("md5") }),
	"hashutil.sha256_digest":       def("instr", func(c *call) value.Value { return c.digest("sha256") }),
	"hashutil.sha512_digest":       def("instr", func(c *call) value.Value { return c.digest("sha512") }),
	"hashutil.base64_b64encode":    def("instr", base64Encode),
	"hashutil.base64_b64decode":    def("instr", base64Decode),
	"hashutil.base64_encodestring": def("instr", base64Lines),
	"hashutil.base64_decodestring": def("instr", base64Decode),
	"hashutil.hmac_compute":        def("string shared_secret", hmacCompute),
	"hashutil.hmac_signature":      def("string shared_secret challenge_hmac", hmacSignature),

	"network.ip_in_subnet": def("ip_addr cidr", ipInSubnet),
	"network.calc_net":     def("ip_addr [netmask", calcNet),
	"network.convert_cidr": def("cidr", convertCIDR),
	"network.is_private":   def("ip_addr", func(c *call) value.Value { return c.isPrivate(c.address("ip_addr")) }),
	"network.is_loopback":  def("ip_addr", func(c *call) value.Value { return c.address("ip_addr").IsLoopback() }),
	"network.reverse_ip":   def("ip_addr", reverseIP),

	"test.echo": def("text", func(c *call) value.Value { return c.arg("text") }),
}

var filters = map[string]Func{
	"is_ip":              def("ip_addr [options", isIP(anyFamily)),
	"is_ipv4":            def("ip_addr [options", isIP(4)),
	"is_ipv6":            def("ip_addr [options", isIP(6)),
	"ipaddr":             def("value [options", keepAddresses(anyFamily)),
	"ipv4":               def("value [options", keepAddresses(4)),
	"ipv6":               def("value [options", keepAddresses(6)),
	"ip_host":            def("value [options version", eachNetwork(ipHost)),
	"network_hosts":      def("value [options version", eachNetwork(networkHosts)),
	"network_size":       def("value [options version", eachNetwork(networkSize)),
	"ipwrap":             def("data", ipwrap),
	"filter_by_networks": def("values networks", filterByNetworks),
}

// logged writes nothing, since a message may hold a secret.
func logged(*call) value.Value { return true }
