package modules

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"pillard/saltbridge/py/pyip"
	"pillard/saltbridge/value"
)

func (c *call) address(name string) netip.Addr {
	a, err := pyip.Address(c.text(name))
	c.check(err)
	return a
}

func ipInSubnet(c *call) value.Value {
	network, err := pyip.Network(c.text("cidr"))
	if errors.Is(err, pyip.ErrInvalid) {
		return false
	}
	c.check(err)
	addresses, isList := value.Items(c.arg("ip_addr"))
	if !isList {
		addresses = []value.Value{c.arg("ip_addr")}
	}
	inside, err := pyip.AnyIn(network, addresses)
	c.check(err)
	return inside
}

// network is ip_network(s, strict=False).
func (c *call) network(s string) netip.Prefix {
	p, err := pyip.Interface(s)
	c.check(err)
	return p.Masked()
}

// spell is str(a).
func (c *call) spell(a netip.Addr) string {
	if a.Is4In6() {
		c.refuse("versions of Python spell IPv4-mapped addresses differently")
	}
	return a.String()
}

func calcNet(c *call) value.Value {
	text := c.text("ip_addr")
	if mask := c.arg("netmask"); mask != nil {
		text += "/" + c.str(mask)
	}
	return c.network(text).String()
}

func netmask(p netip.Prefix) []byte { return net.CIDRMask(p.Bits(), p.Addr().BitLen()) }

func broadcast(p netip.Prefix) netip.Addr {
	octets := p.Addr().AsSlice()
	for i, mask := range netmask(p) {
		octets[i] |= ^mask
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

func convertCIDR(c *call) value.Value {
	p := c.network(c.text("cidr"))
	mask, _ := netip.AddrFromSlice(netmask(p))
	return value.DictOf("network", c.spell(p.Addr()), "netmask", c.spell(mask), "broadcast", c.spell(broadcast(p)))
}

func reverseIP(c *call) value.Value {
	a := c.address("ip_addr")
	labels, zone := strings.Split(a.String(), "."), ".in-addr.arpa"
	if a.Is6() {
		labels, zone = strings.Split(fmt.Sprintf("%x", a.AsSlice()), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone
}

func within(a netip.Addr, networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(n string) bool { return netip.MustParsePrefix(n).Contains(a) })
}

// isPrivate follows Python's list, which is longer than Go's and has been revised.
func (c *call) isPrivate(a netip.Addr) bool {
	if within(a, "192.0.0.0/24 2001::/23 2002::/16 64:ff9b:1::/48 3fff::/20") {
		c.refuse("versions of Python differ on whether this address is private")
	}
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() ||
		within(a, "0.0.0.0/8 192.0.2.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/128 100::/64 2001:db8::/32")
}
