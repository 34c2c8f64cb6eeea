//go:build unix

// Package ipc carries typed messages, and open files with them, between
// sinkguard's own processes.
package ipc

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// FirstExtra is the descriptor of the first of a command's ExtraFiles.
	FirstExtra = 3

	maxMessage = 128 << 20
	maxFiles   = 4
)

// Conn is one end of a socket pair, sending Out and receiving In. Send is safe
// for concurrent use; Recv belongs to one goroutine at a time. Messages are in
// gob because paths and variables are bytes, which JSON would alter.
type Conn[In, Out any] struct {
	in      collector
	decoder *gob.Decoder

	sending sync.Mutex
	out     bytes.Buffer
	encoder *gob.Encoder
}

// Sockets returns the descriptors of two connected sockets, which children do not inherit.
func Sockets() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return fds, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds, nil
}

// Pair returns a connection, and the file from which a child opens its end.
func Pair[In, Out any]() (*Conn[In, Out], *os.File, error) {
	fds, err := Sockets()
	if err != nil {
		return nil, nil, err
	}
	conn, err := Open[In, Out](fds[0])
	if err != nil {
		_ = syscall.Close(fds[1])
		return nil, nil, err
	}
	return conn, os.NewFile(uintptr(fds[1]), "ipc"), nil
}

// Open takes over one end of a pair. Children of this process do not inherit it.
func Open[In, Out any](fd int) (*Conn[In, Out], error) {
	file := os.NewFile(uintptr(fd), "ipc")
	defer CloseAll(file)
	conn, err := net.FileConn(file)
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, cmp.Or(err, fmt.Errorf("descriptor %d is not a unix socket", fd))
	}
	c := &Conn[In, Out]{in: collector{socket: socket}}
	c.encoder, c.decoder = gob.NewEncoder(&c.out), gob.NewDecoder(&c.in)
	return c, nil
}

// Send writes one message, after the number of its files. The files stay open, and become blocking.
func (c *Conn[In, Out]) Send(message Out, files ...*os.File) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out.Reset()
	if err := cmp.Or(c.encoder.Encode(uint(len(files))), c.encoder.Encode(message)); err != nil {
		return err
	}
	var fds []int
	var rights []byte
	for _, f := range files {
		fds = append(fds, int(f.Fd()))
	}
	if fds != nil {
		rights = syscall.UnixRights(fds...)
	}
	n, _, err := c.in.socket.WriteMsgUnix(c.out.Bytes(), rights, nil)
	runtime.KeepAlive(files)
	if err == nil && n < c.out.Len() {
		_, err = c.in.socket.Write(c.out.Bytes()[n:])
	}
	return err
}

// Recv reads one message. The caller closes the files.
func (c *Conn[In, Out]) Recv() (message In, files []*os.File, err error) {
	var count uint
	c.in.read = 0
	if err = c.decoder.Decode(&count); err == nil {
		err = c.decoder.Decode(&message)
	}
	if err != nil {
		CloseAll(c.in.files...)
		c.in.files = nil
		return message, nil, err
	}
	n := min(count, uint(len(c.in.files))) // the kernel drops the files that a process has no room for
	files, c.in.files = c.in.files[:n:n], c.in.files[n:]
	return message, files, nil
}

// SetDeadline makes Send and Recv fail after t; the zero time means never.
func (c *Conn[In, Out]) SetDeadline(t time.Time) { _ = c.in.socket.SetDeadline(t) }

// Close ends the connection, which the peer sees as an error from Recv.
func (c *Conn[In, Out]) Close() { _ = c.in.socket.Close() }

// A collector reads a socket, and gathers the files that come with the bytes.
type collector struct {
	socket *net.UnixConn
	files  []*os.File // their message has not been returned yet
	read   int        // bytes since the last message
}

func (c *collector) Read(p []byte) (int, error) {
	if c.read > maxMessage {
		return 0, fmt.Errorf("a message is over the limit of %d bytes", maxMessage)
	}
	oob := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, oobn, _, _, err := c.socket.ReadMsgUnix(p, oob)
	if err != nil {
		return 0, err
	}
	c.read += n
	controls, _ := syscall.ParseSocketControlMessage(oob[:oobn]) // the kernel wrote them
	for _, control := range controls {
		fds, _ := syscall.ParseUnixRights(&control)
		for _, fd := range fds {
			c.files = append(c.files, os.NewFile(uintptr(fd), "pipe"))
		}
	}
	return n, nil
}

// CloseAll closes files whose errors say nothing, such as pipe ends.
func CloseAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// WithholdInherited keeps from this process's children every descriptor that it
// was started with, other than the standard three. Go passes those on by default.
func WithholdInherited() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer CloseAll(dir)
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd >= FirstExtra {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
