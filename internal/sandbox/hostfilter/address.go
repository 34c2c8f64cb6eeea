package hostfilter

import (
	"net"
	"net/netip"
	"slices"
)

// metadata holds the cloud metadata services that are not link-local: Alibaba's,
// Azure's, and AWS's and Google's over IPv6.
var metadata = []string{"100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254"}

// restricted says why a name may not lead to addr, or returns "". own holds the
// machine's addresses. Private ranges pass, since companies keep their registries there.
func restricted(addr netip.Addr, own []netip.Addr) string {
	switch addr = embeddedIPv4(addr.WithZone("")); {
	case addr.IsLoopback(), addr.IsUnspecified():
		return "a loopback address"
	case addr.IsLinkLocalUnicast():
		return "a link-local address"
	case !addr.IsGlobalUnicast():
		return "a multicast or broadcast address"
	case slices.Contains(metadata, addr.String()):
		return "a cloud's metadata service"
	case slices.Contains(own, addr):
		return "an address of this machine"
	}
	return ""
}

// embeddedIPv4 returns the IPv4 address inside a mapped, NAT64 or 6to4 address, or else addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case [4]byte(b[:4]) == [4]byte{0, 0x64, 0xff, 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr.Unmap()
}

func ownAddresses() (own []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}
