//go:build unix

// Package ipc carries typed messages, and open files with them, between
// sinkguard's own processes.
package ipc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	headerSize = 5 // the length of the message, and the number of files with it
	maxMessage = 128 << 20
	maxFiles   = 4
)

// Conn is one end of a socket pair, sending Out and receiving In. Send is safe
// for concurrent use; Recv belongs to one goroutine at a time. Messages are in
// gob because paths and variables are bytes, which JSON would alter.
type Conn[In, Out any] struct {
	socket *net.UnixConn

	sending sync.Mutex
	out     bytes.Buffer
	encoder *gob.Encoder

	arrived *bufio.Reader
	files   []*os.File // arrived, but their message has not been read yet
	in      bytes.Buffer
	decoder *gob.Decoder
}

// Pair returns a connection, and the file from which a child opens its end.
func Pair[In, Out any]() (*Conn[In, Out], *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	peer := os.NewFile(uintptr(fds[1]), "ipc")
	conn, err := Open[In, Out](fds[0])
	if err != nil {
		_ = peer.Close()
		return nil, nil, err
	}
	return conn, peer, nil
}

// FirstExtra is the descriptor of the first of a command's ExtraFiles.
const FirstExtra = 3

// Open takes over one end of a pair. Children of this process do not inherit it.
func Open[In, Out any](fd int) (*Conn[In, Out], error) {
	file := os.NewFile(uintptr(fd), "ipc")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		_ = conn.Close()
		return nil, fmt.Errorf("descriptor %d is not a unix socket", fd)
	}
	c := &Conn[In, Out]{socket: socket}
	c.arrived = bufio.NewReader(collector{socket, &c.files})
	c.encoder, c.decoder = gob.NewEncoder(&c.out), gob.NewDecoder(&c.in)
	return c, nil
}

// Send writes one message. The files stay open, and become blocking.
func (c *Conn[In, Out]) Send(message Out, files ...*os.File) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out.Reset()
	c.out.Write(make([]byte, headerSize))
	if err := c.encoder.Encode(message); err != nil {
		return err
	}
	frame := c.out.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	frame[headerSize-1] = byte(len(files))
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = syscall.UnixRights(fds...)
	}
	n, _, err := c.socket.WriteMsgUnix(frame, rights, nil)
	runtime.KeepAlive(files)
	if err == nil && n < len(frame) {
		_, err = c.socket.Write(frame[n:])
	}
	return err
}

// Recv reads one message. The caller closes the files.
func (c *Conn[In, Out]) Recv() (message In, files []*os.File, err error) {
	var header [headerSize]byte
	if _, err = io.ReadFull(c.arrived, header[:]); err == nil {
		err = c.decode(&message, int(binary.BigEndian.Uint32(header[:])))
	}
	if err != nil {
		CloseAll(c.files...)
		c.files = nil
		return message, nil, err
	}
	// The kernel drops the files that a process has no room for.
	n := min(int(header[headerSize-1]), len(c.files))
	files, c.files = c.files[:n:n], c.files[n:]
	return message, files, nil
}

func (c *Conn[In, Out]) decode(message *In, size int) error {
	if size > maxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxMessage)
	}
	c.in.Reset()
	if _, err := io.CopyN(&c.in, c.arrived, int64(size)); err != nil {
		return err
	}
	return c.decoder.Decode(message)
}

// A collector reads a socket, and gathers the files that come with the bytes.
type collector struct {
	socket *net.UnixConn
	files  *[]*os.File
}

func (c collector) Read(p []byte) (int, error) {
	oob := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, oobn, _, _, err := c.socket.ReadMsgUnix(p, oob)
	if err != nil {
		return 0, err
	}
	controls, _ := syscall.ParseSocketControlMessage(oob[:oobn]) // the kernel wrote them
	for _, control := range controls {
		fds, _ := syscall.ParseUnixRights(&control)
		for _, fd := range fds {
			*c.files = append(*c.files, os.NewFile(uintptr(fd), "pipe"))
		}
	}
	return n, nil
}

// SetDeadline makes Send and Recv fail after t; the zero time means never.
func (c *Conn[In, Out]) SetDeadline(t time.Time) { _ = c.socket.SetDeadline(t) }

// Close ends the connection, which the peer sees as an error from Recv.
func (c *Conn[In, Out]) Close() { _ = c.socket.Close() }

// CloseAll closes files whose errors say nothing, such as pipe ends.
func CloseAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
