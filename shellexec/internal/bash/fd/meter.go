//go:build unix

package fd

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bulkAfter = 256 << 10 // a relay that has moved this much switches to splice
	bulkPipe  = 1 << 20   // and grows its pipes to this

	// lateOutput is how long a child that was left behind can hold up its script by writing on.
	lateOutput = 500 * time.Millisecond
)

// A Meter counts the bytes that one program writes to a file. A file on disk
// goes to the program as it is, and its offset tells the count. So does a device
// or a broken pipe, whose errors the program must see; they count nothing.
// Anything else is reached through a pipe and a relay.
type Meter struct {
	Input *File // what to give the program

	dst     *File
	start   int64
	exited  atomic.Bool
	settled chan int64
}

// NewMeter starts counting. The relay, which is given to start, goes on for
// any children the program leaves behind, until they are done or ctx ends.
func NewMeter(ctx context.Context, start func(task func()), dst *File) (*Meter, error) {
	if dst == nil || dst.regular || dst.device || dst.broken() {
		return &Meter{Input: dst, dst: dst, start: dst.position()}, nil
	}
	r, w, err := Pipe()
	if err != nil {
		return nil, err
	}
	m := &Meter{Input: w, dst: dst.Hold(), settled: make(chan int64, 1)}
	start(func() { m.relay(ctx, r) })
	return m, nil
}

// Started must be called once the program has Input, or has failed to start.
func (m *Meter) Started() {
	if m.settled != nil {
		m.Input.Release()
	}
}

// Total is called after the program has ended. It returns once all that the
// program wrote has arrived.
func (m *Meter) Total() int64 {
	if m.settled == nil {
		return max(0, m.dst.position()-m.start)
	}
	m.exited.Store(true)
	return <-m.settled
}

// broken reports whether f is a pipe that has lost its reader.
func (f *File) broken() bool {
	watch := []unix.PollFd{{Fd: int32(f.fd)}}
	_, _ = unix.Poll(watch, 0) // on failure, the relay finds out
	return watch[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// position is where the next write will land.
func (f *File) position() int64 {
	if f == nil {
		return 0
	}
	whence := io.SeekCurrent
	if flags, _ := unix.FcntlInt(uintptr(f.fd), unix.F_GETFL, 0); flags&unix.O_APPEND != 0 {
		whence = io.SeekEnd
	}
	n, _ := unix.Seek(f.fd, 0, whence)
	return n
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (m *Meter) relay(ctx context.Context, src *File) {
	var (
		moved    int64
		atExit   int64 // what had been written when the program was seen to have ended
		exitSeen time.Time
	)
	settle := sync.OnceFunc(func() { m.settled <- moved })
	buf := buffers.Get().(*[64 << 10]byte)
	defer func() {
		moved += int64(unread(src.fd)) // written, though nobody will read it
		src.Release()
		m.dst.Release()
		buffers.Put(buf)
		settle()
	}()

	// The destination is watched too: when its reader leaves, the program must
	// find its own pipe broken.
	watch := []unix.PollFd{{Fd: int32(src.fd), Events: unix.POLLIN}, {Fd: int32(m.dst.fd)}}
	bulk, tried := false, false
	for {
		exited := m.exited.Load()
		if exited && exitSeen.IsZero() {
			atExit, exitSeen = moved+int64(unread(src.fd)), time.Now()
		}
		ready, err := unix.Poll(watch, int(tick.Milliseconds()))
		if interrupted(err) {
			continue
		}
		if err != nil || watch[1].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			return
		}
		if watch[1].Revents&unix.POLLNVAL != 0 {
			watch[1].Fd = -1 // macOS cannot poll devices
		}
		if exited && (ready == 0 || moved > atExit+bulkPipe || moved >= atExit && time.Since(exitSeen) > lateOutput) {
			settle() // whatever comes now is from a child that was left behind
			if ctx.Err() != nil {
				return
			}
		}
		if watch[0].Revents == 0 {
			continue
		}
		if !tried && moved > bulkAfter {
			bulk, tried = true, true
			grow(src.fd, m.dst.fd)
		}
		var n int
		if bulk {
			if n, err = splice(src.fd, m.dst.fd); err != nil {
				bulk = interrupted(err) // copying will meet a real error again
				continue
			}
		} else if n, err = src.OS.Read(buf[:]); err == nil {
			_, err = m.dst.Write(buf[:n])
		}
		moved += int64(n)
		if n == 0 || err != nil {
			return
		}
	}
}
