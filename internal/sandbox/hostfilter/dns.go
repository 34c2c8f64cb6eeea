package hostfilter

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// Names answers a sandbox's DNS queries without looking anything up. Each name gets
// a placeholder in 198.19.0.0/16, a range reserved for benchmarks, so that a later
// connection tells which name was meant. The zero value is ready for concurrent use.
type Names struct {
	mu    sync.Mutex
	names []string
}

// placeholder returns the address for a name, and false if the name must not exist.
func (n *Names) placeholder(name string) ([4]byte, bool) {
	name, valid := canonical(name)
	machine, _ := os.Hostname()
	switch top := name[strings.LastIndex(name, ".")+1:]; {
	case top == "localhost", valid && strings.EqualFold(name, machine):
		return [4]byte{127, 0, 0, 1}, true
	case !valid, top == "invalid":
		return [4]byte{}, false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	index := slices.Index(n.names, name) + 1
	if index == 0 && len(n.names) < 1<<16-2 {
		n.names = append(n.names, name)
		index = len(n.names)
	}
	return [4]byte{198, 19, byte(index >> 8), byte(index)}, index != 0
}

// hosts returns what a program may have meant by addr: the name whose placeholder
// it is, or else its names in /etc/hosts and the address itself.
func (n *Names) hosts(addr netip.Addr) []string {
	if b := addr.AsSlice(); addr.Is4() && b[0] == 198 && b[1] == 19 {
		n.mu.Lock()
		defer n.mu.Unlock()
		if index := int(binary.BigEndian.Uint16(b[2:])); index > 0 && index <= len(n.names) {
			return []string{n.names[index-1]}
		}
	}
	noDNS := func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	names, _ := (&net.Resolver{PreferGo: true, Dial: noDNS}).LookupAddr(context.Background(), addr.String())
	return append(names, addr.String())
}

// serveDNS answers queries over TCP until the client stops, and closes client.
func (n *Names) serveDNS(client net.Conn) {
	defer func() { _ = client.Close() }()
	for {
		var size uint16
		if binary.Read(client, binary.BigEndian, &size) != nil {
			return
		}
		var m dnsmessage.Message
		query := make([]byte, size)
		if _, err := io.ReadFull(client, query); err != nil || m.Unpack(query) != nil || len(m.Questions) != 1 {
			return
		}
		q := m.Questions[0]
		m = dnsmessage.Message{Questions: m.Questions, Header: dnsmessage.Header{
			ID: m.ID, Response: true, RecursionDesired: m.RecursionDesired, RecursionAvailable: true,
		}}
		if addr, ok := n.placeholder(q.Name.String()); !ok {
			m.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 60}
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr}}}
		}
		answer, err := m.Pack()
		if err != nil {
			return
		}
		answer = append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...)
		_, _ = client.Write(answer) // the next read fails too
	}
}
