//go:build unix

package capture

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	chunkSize = 64 << 10
	// maxFlush is more than a pipe holds, so only a writer that goes on can reach it.
	maxFlush = 4 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Pipe empties an OS pipe into one Buffer after another, so that a process can
// keep its output for as long as it lives. It is safe for concurrent use.
type Pipe struct {
	// End is the end to write to. The caller closes it once a child has it.
	End *os.File

	reader *os.File
	raw    syscall.RawConn
	done   chan struct{}

	mu  sync.Mutex // held from a read until its bytes are in dst
	dst *Buffer    // nil drops them
}

// NewPipe returns a pipe that drops what it gets until a Buffer is attached.
func NewPipe() (*Pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	raw, err := r.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, r.Close(), w.Close())
	}
	p := &Pipe{End: w, reader: r, raw: raw, done: make(chan struct{})}
	go p.follow()
	return p, nil
}

// follow reads until the last writer has gone, or until Close.
func (p *Pipe) follow() {
	defer close(p.done)
	for n := 1; n > 0; {
		err := p.raw.Read(func(fd uintptr) bool {
			var err error
			n, err = p.read(fd)
			return !errors.Is(err, syscall.EAGAIN)
		})
		if err != nil {
			return
		}
	}
}

// read moves one chunk, and never waits for it.
func (p *Pipe) read(fd uintptr) (int, error) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := syscall.Read(int(fd), chunk[:])
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(int(fd), chunk[:])
	}
	if n > 0 && p.dst != nil {
		_, _ = p.dst.Write(chunk[:n])
	}
	return n, err
}

// Attach sends what is read from now on to dst.
func (p *Pipe) Attach(dst *Buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dst = dst
}

// Detach gives the Buffer all that has been written so far, and nothing later.
func (p *Pipe) Detach() {
	_ = p.raw.Control(func(fd uintptr) { // it fails after Close, which has read it all
		for left := maxFlush; left > 0; {
			n, _ := p.read(fd)
			if n <= 0 {
				return
			}
			left -= n
		}
	})
	p.Attach(nil)
}

// Close reads until every writer has closed the pipe, but gives up soon on one
// that keeps it open.
func (p *Pipe) Close() {
	_ = p.End.Close()
	select {
	case <-p.done:
	case <-time.After(time.Second):
		p.Detach() // on a busy machine, follow may not have had its turn
	}
	_ = p.reader.Close()
	<-p.done
}
