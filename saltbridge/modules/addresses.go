package modules

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"

	"pillard/saltbridge/budget"
	"pillard/saltbridge/py/pyip"
	"pillard/saltbridge/py/pystr"
	"pillard/saltbridge/value"
)

const anyFamily = 0

// recognise returns v in its usual spelling, if it is an address of the family
// (with or without a mask) that has all the properties in the options argument.
func (c *call) recognise(v value.Value, family int) (string, bool) {
	if n, ok := v.(int); ok && n >= 0 && n <= math.MaxUint32 {
		v = netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(n)))).String()
	}
	if v == nil {
		return "", false
	}
	text := c.asText(v)
	p, err := pyip.Interface(text)
	if errors.Is(err, pyip.ErrInvalid) || !c.check(err) || family != anyFamily && p.Addr().Is4() != (family == 4) {
		return "", false
	}
	masked := strings.Contains(text, "/")
	if c.flag("options", false) {
		for option := range strings.SplitSeq(c.text("options"), ",") {
			if !c.has(p, pystr.Strip(option)) {
				return "", false
			}
		}
	}
	if masked {
		return p.String(), true
	}
	return p.Addr().String(), true
}

// has tests one option. Salt passes over those that it does not know.
func (c *call) has(p netip.Prefix, option string) bool {
	a := p.Addr()
	// For IPv6, Python asks two of these of the network as well.
	whole := a.Is4() || p.IsSingleIP()
	switch option {
	case "global", "public":
		return !c.isPrivate(a)
	case "private":
		return c.isPrivate(a)
	case "link-local", "linklocal", "link_local", "ll":
		return a.IsLinkLocalUnicast()
	case "loopback", "lo":
		return a.IsLoopback() && whole
	case "unspecified":
		return a.IsUnspecified() && whole
	case "multicast":
		return a.IsMulticast()
	case "site-local", "site_local", "sl":
		return within(a, "fec0::/10")
	case "reserved":
		return within(a, "240.0.0.0/4") || a.Is6() && !within(a, "2000::/3 fc00::/7 fe80::/9 ff00::/8")
	}
	return true
}

func isIP(family int) func(*call) value.Value {
	return func(c *call) value.Value {
		_, ok := c.recognise(c.arg("ip_addr"), family)
		return ok
	}
}

// addresses returns those of the value argument, IPv4 first, and whether that is a list.
func (c *call) addresses(family int) (kept []value.Value, isList bool) {
	items, isList := value.Items(c.arg("value"))
	switch v := c.arg("value").(type) {
	case string, value.Bytes, value.Secret:
		items = []value.Value{v}
	}
	c.check(c.Budget.Step(len(items)))
	for _, each := range []int{4, 6} {
		for i := 0; i < len(items) && (family == each || family == anyFamily); i++ {
			if text, ok := c.recognise(items[i], each); ok {
				kept = append(kept, text)
			}
		}
	}
	return kept, isList
}

func oneOrAll(items []value.Value, all bool) value.Value {
	switch {
	case all:
		return value.NewList(items...)
	case items == nil:
		return nil
	}
	return items[0]
}

func keepAddresses(family int) func(*call) value.Value {
	return func(c *call) value.Value { return oneOrAll(c.addresses(family)) }
}

func eachNetwork(describe func(*call, netip.Prefix) value.Value) func(*call) value.Value {
	return func(c *call) value.Value {
		family, isInt := c.arg("version").(int)
		if !isInt && c.arg("version") != nil {
			return c.refuse("the version is not a number")
		}
		items, isList := c.addresses(family)
		for i, item := range items {
			p, _ := pyip.Interface(item.(string))
			items[i] = describe(c, p)
		}
		return oneOrAll(items, isList && items != nil)
	}
}

func ipHost(_ *call, p netip.Prefix) value.Value { return p.String() }

func hostBits(p netip.Prefix) int { return p.Addr().BitLen() - p.Bits() }

func networkSize(_ *call, p netip.Prefix) value.Value {
	return value.Int(new(big.Int).Lsh(big.NewInt(1), uint(hostBits(p))))
}

func networkHosts(c *call, p netip.Prefix) value.Value {
	if p.IsSingleIP() {
		return value.NewList(p.Addr().String())
	}
	count := 1 << min(hostBits(p), 48)
	if !c.check(c.Budget.Step(count)) || !c.check(c.Budget.Grow(count*2*budget.ValueBytes)) {
		return nil
	}
	hosts := make([]value.Value, count)
	for i, a := 0, p.Masked().Addr(); i < count; i, a = i+1, a.Next() {
		hosts[i] = c.spell(a)
	}
	// Both ends of a point-to-point link are hosts, and IPv6 has no broadcast address.
	switch {
	case count == 2:
	case p.Addr().Is4():
		hosts = hosts[1 : count-1]
	default:
		hosts = hosts[1:]
	}
	return value.NewList(hosts...)
}

func ipwrap(c *call) value.Value {
	items, isList := value.Items(c.arg("data"))
	if !isList {
		items = []value.Value{c.arg("data")}
	}
	c.check(c.Budget.Step(len(items)))
	wrapped := make([]value.Value, len(items))
	for i, item := range items {
		text, ok := c.recognise(item, 6)
		wrapped[i] = item
		if ok {
			wrapped[i] = "[" + text + "]"
		}
		if strings.Contains(text, "/") {
			c.refuse("an IPv6 address with a mask can't be put in brackets")
		}
	}
	return oneOrAll(wrapped, isList)
}

func filterByNetworks(c *call) value.Value {
	if c.arg("networks") == nil {
		return c.arg("values")
	}
	var networks []netip.Prefix
	for _, item := range c.asItems(c.arg("networks")) {
		p, err := pyip.Network(c.asText(item))
		c.check(err)
		networks = append(networks, p)
	}
	byInterface, isDict := c.arg("values").(*value.Dict)
	if !isDict {
		return c.inNetworks(c.arg("values"), networks)
	}
	kept := value.NewDict(byInterface.Len())
	for name, addresses := range byInterface.All() {
		kept.Set(name, c.inNetworks(addresses, networks))
	}
	return kept
}

// inNetworks lists an address once for each network that holds it.
func (c *call) inNetworks(addresses value.Value, networks []netip.Prefix) *value.List {
	kept := &value.List{}
	for _, address := range c.asItems(addresses) {
		c.check(c.Budget.Grow(len(networks) * budget.ValueBytes))
		for i := 0; i < len(networks) && c.err == nil; i++ {
			if inside, err := pyip.AnyIn(networks[i], []value.Value{address}); c.check(err) && inside {
				kept.Items = append(kept.Items, address)
			}
		}
	}
	return kept
}
