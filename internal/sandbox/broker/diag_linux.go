package broker

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// listener is a listening socket, as sock_diag(7) reports it.
type listener struct {
	inode uint32
	addr  netip.AddrPort // for TCP

	name                  string // of a unix socket; an abstract one starts with NUL
	fileInode, fileDevice uint32
}

const listeningState = 1 << 10

var native = binary.NativeEndian

// tcpListeners lists the TCP listeners in the network's namespace on a port, or for 0 on any.
func (n *Network) tcpListeners(port uint16) (found []listener, err error) {
	request := func(family byte) []byte { // struct inet_diag_req_v2
		return append(native.AppendUint32([]byte{family, unix.IPPROTO_TCP, 0, 0}, listeningState), make([]byte, 48)...)
	}
	err = n.dump(func(m []byte) { // struct inet_diag_msg
		addr := netip.AddrFrom16([16]byte(m[8:])).Unmap()
		if m[0] == unix.AF_INET {
			addr = netip.AddrFrom4([4]byte(m[8:]))
		}
		if at := binary.BigEndian.Uint16(m[4:]); port == 0 || at == port {
			found = append(found, listener{inode: native.Uint32(m[68:]), addr: netip.AddrPortFrom(addr, at)})
		}
	}, request(unix.AF_INET), request(unix.AF_INET6))
	return found, err
}

// accepting lists the TCP listeners that might take a connection to addr.
func (n *Network) accepting(addr netip.AddrPort) []listener {
	found, err := n.tcpListeners(addr.Port())
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(found, func(l listener) bool {
		at := l.addr.Addr()
		return at != addr.Addr() && (!at.IsUnspecified() || at.Is4() && addr.Addr().Is6())
	})
}

// unixListeners lists the unix listeners in the network's namespace for which keep is true.
func (n *Network) unixListeners(keep func(listener) bool) (found []listener, err error) {
	const showNameAndFile, nameAttribute, fileAttribute = 3, 0, 1
	request := make([]byte, 24) // struct unix_diag_req
	request[0], request[12] = unix.AF_UNIX, showNameAndFile
	native.PutUint32(request[4:], listeningState)
	err = n.dump(func(m []byte) { // struct unix_diag_msg, then attributes
		l := listener{inode: native.Uint32(m[4:])}
		for m = m[16:]; len(m) >= 4; m = m[min(len(m), int(native.Uint16(m)+3)&^3):] {
			switch value := m[4:native.Uint16(m)]; native.Uint16(m[2:]) {
			case nameAttribute:
				l.name = string(value)
			case fileAttribute:
				l.fileInode, l.fileDevice = native.Uint32(value), native.Uint32(value[4:])
			}
		}
		if keep(l) {
			found = append(found, l)
		}
	}, request)
	return found, err
}

// dump sends sock_diag requests, and passes each reply's body to visit.
func (n *Network) dump(visit func([]byte), requests ...[]byte) error {
	socket, err := n.socket(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer ipc.CloseAll(socket)
	buffer := make([]byte, 8<<10) // the kernel fills no more than a reader has asked for, or this
	for _, request := range requests {
		header, _ := binary.Append(nil, native, unix.NlMsghdr{
			Len: uint32(unix.NLMSG_HDRLEN + len(request)), Type: unix.SOCK_DIAG_BY_FAMILY,
			Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
		})
		if _, err := socket.Write(append(header, request...)); err != nil {
			return err
		}
		for done := false; !done; {
			size, err := socket.Read(buffer)
			if err != nil {
				return err
			}
			messages, err := syscall.ParseNetlinkMessage(buffer[:size])
			if err != nil {
				return err
			}
			for _, m := range messages {
				if done = m.Header.Type != unix.SOCK_DIAG_BY_FAMILY; !done {
					visit(m.Data)
				} else if code := int32(native.Uint32(m.Data)); code < 0 {
					return unix.Errno(-code)
				}
			}
		}
	}
	return nil
}
