package hostfilter

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Grants lists what a sandbox may connect to.
type Grants struct {
	// Hosts holds names, "*.name" for every subdomain, and IP addresses. Each may
	// end in ":port"; without one it means ports 80 and 443.
	Hosts []string `json:"hosts,omitempty"`
	// Ports holds ports on the machine's loopback.
	Ports []int `json:"ports,omitempty"`
	// AnyName allows ports 80 and 443 of every name, but no address that is not listed.
	AnyName bool `json:"-"`
}

// Add returns the union of g and other.
func (g Grants) Add(other Grants) Grants {
	return Grants{
		Hosts: slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Hosts, other.Hosts)))),
		Ports: slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Ports, other.Ports)))),
	}
}

// Allows reports whether a name or address is listed with this port. It resolves nothing.
func (g Grants) Allows(host string, port int) bool {
	host, ok := canonical(host)
	if !ok || CheckPort(port) != nil {
		return false
	}
	if isLoopback(host) && slices.Contains(g.Ports, port) {
		return true
	}
	if _, err := netip.ParseAddr(host); g.AnyName && err != nil && (port == 80 || port == 443) {
		return true
	}
	return slices.ContainsFunc(g.Hosts, func(entry string) bool {
		pattern, listed, err := parseHost(entry)
		suffix, wild := strings.CutPrefix(pattern, "*")
		return err == nil && (port == listed || listed == 0 && (port == 80 || port == 443)) &&
			(host == pattern || wild && strings.HasSuffix(host, suffix))
	})
}

// checkAddress returns nil if the allowed host may lead to resolved.
func (g Grants) checkAddress(host string, resolved netip.AddrPort) error {
	addr, port := resolved.Addr().Unmap().WithZone(""), int(resolved.Port())
	if g.Allows(addr.String(), port) {
		return nil
	}
	var own []netip.Addr
	interfaces, err := net.InterfaceAddrs()
	for _, each := range interfaces {
		prefix, _ := netip.ParsePrefix(each.String())
		own = append(own, prefix.Addr())
	}
	if why := restricted(addr, own); why != "" {
		reason := fmt.Sprintf("%s leads to %s, which is %s and is not listed itself", hostPort(host, port), addr, why)
		return &refusal{reason, grantFor(addr.String(), port)}
	}
	return err
}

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

// grantFor returns the narrowest grant that allows a canonical host and a port.
func grantFor(host string, port int) Grants {
	switch {
	case isLoopback(host):
		return Grants{Ports: []int{port}}
	case port == 80 || port == 443:
		return Grants{Hosts: []string{host}}
	}
	return Grants{Hosts: []string{hostPort(host, port)}}
}

// CheckPort returns an error if port is not a valid entry of [Grants.Ports].
func CheckPort(port int) error {
	if port < 1 || port > 65535 {
		return fmt.Errorf("%d is not a port; ports go from 1 to 65535", port)
	}
	return nil
}

// CheckHost returns an error if entry is not a valid entry of [Grants.Hosts].
func CheckHost(entry string) error {
	_, _, err := parseHost(entry)
	return err
}

// parseHost splits an entry into a canonical pattern and a port, which is 0 if it has none.
func parseHost(entry string) (pattern string, port int, err error) {
	const notHost = "%q is not a host; write "
	if strings.Contains(entry, "/") {
		return "", 0, fmt.Errorf(notHost+`one name or address, with no "https://", path or range`, entry)
	}
	host, digits, err := net.SplitHostPort(entry)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]")
	} else if port, _ = strconv.Atoi(digits); CheckPort(port) != nil {
		return "", 0, fmt.Errorf("%q does not end in a port from 1 to 65535", entry)
	}
	name, wild := strings.CutPrefix(host, "*.")
	pattern, ok := canonical(name)
	if _, err := netip.ParseAddr(pattern); !ok || wild && err == nil {
		const forms = `"example.com", "*.example.com" or an IP address, in ASCII, with ":port" if need be`
		return "", 0, fmt.Errorf(notHost+forms, entry)
	}
	if wild {
		pattern = "*." + pattern
	}
	return pattern, port, nil
}

// canonical returns the one spelling of a name or address, and false if it is
// neither. A name may not end in a number, since resolvers read "127.1" as an address.
func canonical(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
	for _, label := range labels {
		const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
		if label == "" || strings.Trim(label, allowed) != "" {
			return "", false
		}
	}
	last := strings.ToLower(labels[len(labels)-1])
	number := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
	return strings.ToLower(strings.Join(labels, ".")), !number && len(host) <= 254
}

// isLoopback reports whether a canonical host spells out the loopback interface.
func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || addr.IsLoopback() || addr.IsUnspecified()
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
