// Package pyip reads addresses and networks as Python's ipaddress does.
package pyip

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"
)

// ErrInvalid says that Python certainly raises ValueError. Any other error
// means that versions of Python differ.
var ErrInvalid = errors.New("not an IP address or network")

var errUnsettled = errors.New("versions of Python differ on scoped and IPv4-mapped addresses")

// Address is ip_address.
func Address(s string) (netip.Addr, error) {
	a, err := netip.ParseAddr(s)
	switch {
	case err != nil:
		return a, ErrInvalid
	case a.Zone() != "", a.Is4In6():
		return a, errUnsettled
	}
	return a, nil
}

// Interface is ip_interface: an address with a prefix length, a netmask, a
// hostmask or neither.
func Interface(s string) (netip.Prefix, error) {
	address, mask, masked := strings.Cut(s, "/")
	a, err := Address(address)
	if err != nil || !masked {
		return netip.PrefixFrom(a, a.BitLen()), err
	}
	if n, err := strconv.ParseUint(mask, 10, 8); err == nil && int(n) <= a.BitLen() {
		return netip.PrefixFrom(a, int(n)), nil
	}
	if m, err := netip.ParseAddr(mask); err == nil && m.Is4() && a.Is4() {
		word := binary.BigEndian.Uint32(m.AsSlice())
		for _, w := range []uint32{word, ^word} {
			if ones := bits.OnesCount32(w); ones+bits.TrailingZeros32(w) == 32 {
				return netip.PrefixFrom(a, ones), nil
			}
		}
	}
	return netip.Prefix{}, ErrInvalid
}

// Network is ip_network, which refuses host bits.
func Network(s string) (netip.Prefix, error) {
	p, err := Interface(s)
	if err == nil && p != p.Masked() {
		return p, ErrInvalid
	}
	return p, err
}

// AnyIn reports whether one of addresses is in the network. As in Salt, a bad
// address is an error only if none before it was.
func AnyIn(network netip.Prefix, addresses []any) (bool, error) {
	for _, item := range addresses {
		s, ok := item.(string)
		if !ok {
			return false, errors.New("an address is not a string")
		}
		// Minions report link-local addresses with their scope, which does not bear on this.
		if bare, zone, scoped := strings.Cut(s, "%"); scoped && zone != "" && strings.Contains(bare, ":") && !strings.ContainsAny(zone, "%/") {
			s = bare
		}
		a, err := Address(s)
		if err != nil || network.Contains(a) {
			return err == nil, err
		}
	}
	return false, nil
}
