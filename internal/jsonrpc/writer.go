package jsonrpc

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	maxBacklog = 32 << 20
	writeChunk = 256 << 10 // so that a slow reader can be told from a stopped one

	// StallTime is how long, at the end, a peer may read nothing before its lines are dropped.
	StallTime    = time.Second
	pollInterval = 2 * time.Millisecond
)

// A Writer writes whole lines, in order, for any number of goroutines.
//
// A line goes straight to a non-blocking file that has room for it. The rest
// waits in a backlog, so a peer that pauses holds up only its own lines. Senders
// wait once the backlog passes 32 MiB.
type Writer struct {
	dst         io.Writer
	nonblocking bool
	failed      chan struct{}

	mu       sync.Mutex
	changed  sync.Cond
	queue    [][]byte
	backlog  int       // bytes queued or being written; a goroutine drains while it is positive
	progress time.Time // of the last chunk written
	midLine  bool      // the last line had no line end
	closed   bool
}

// NewWriter returns a Writer to dst.
func NewWriter(dst io.Writer) *Writer {
	w := &Writer{dst: dst, nonblocking: isNonblocking(dst), failed: make(chan struct{})}
	w.changed.L = &w.mu
	return w
}

// Send writes a message and a line end. A nil message is nothing to write.
func (w *Writer) Send(message []byte) {
	if message != nil {
		w.Forward(append(message[:len(message):len(message)], '\n'))
	}
}

// Forward writes line unchanged and keeps no reference to it. A missing line end
// is supplied only if another line follows. After a failure, lines are dropped.
func (w *Writer) Forward(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.backlog > maxBacklog {
		w.changed.Wait()
	}
	if w.closed || len(line) == 0 {
		return
	}
	if w.midLine {
		w.write([]byte("\n"))
	}
	w.midLine = line[len(line)-1] != '\n'
	w.write(line)
}

// Write is Forward as an io.Writer, for a logger. It never fails.
func (w *Writer) Write(line []byte) (int, error) {
	w.Forward(line)
	return len(line), nil
}

// Failed is closed once the destination has failed or the Writer is closed.
func (w *Writer) Failed() <-chan struct{} { return w.failed }

// Idle reports whether nothing is left to write.
func (w *Writer) Idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.backlog == 0
}

// Full reports whether a sender would have to wait.
func (w *Writer) Full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.backlog > maxBacklog
}

// While waits as long as busy holds, unless ctx ends or the Writer fails.
func (w *Writer) While(ctx context.Context, busy func() bool) {
	for ctx.Err() == nil && busy() {
		select {
		case <-w.failed:
			return
		case <-time.After(pollInterval):
		}
	}
}

// WindDown keeps the peer from holding up the end. From now on the Writer fails if the peer
// leaves senders waiting for StallTime, or closes its pipe, which otherwise only a write finds out.
func (w *Writer) WindDown() {
	go w.closeWhen(StallTime, func(stalled bool) bool {
		return stalled && w.backlog > maxBacklog || readerIsGone(w.dst)
	})
}

// Close waits for the backlog to be written, unless the peer takes none of it for
// as long as timeout. It releases waiting senders and leaves the destination open.
func (w *Writer) Close(timeout time.Duration) {
	w.closeWhen(timeout, func(stalled bool) bool { return stalled || w.backlog == 0 })
}

// closeWhen polls done, under the lock, with whether the peer has taken nothing for timeout.
func (w *Writer) closeWhen(timeout time.Duration, done func(stalled bool) bool) {
	start := time.Now()
	w.While(context.Background(), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if done(min(time.Since(start), time.Since(w.progress)) >= timeout) {
			w.fail()
		}
		return !w.closed
	})
}

func (w *Writer) write(p []byte) {
	if w.backlog == 0 && w.nonblocking {
		p = p[writeWhatFits(w.dst, p):]
	}
	if w.backlog == 0 && len(p) > 0 {
		w.progress = time.Now()
		go w.drain()
	}
	w.queue = slices.AppendSeq(w.queue, slices.Chunk(bytes.Clone(p), writeChunk))
	w.backlog += len(p)
}

func (w *Writer) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.backlog > 0 {
		chunk := w.queue[0]
		w.queue[0], w.queue = nil, w.queue[1:]
		w.mu.Unlock()
		_, err := w.dst.Write(chunk)
		w.mu.Lock()
		if err != nil || w.closed {
			w.fail()
			return
		}
		w.backlog, w.progress = w.backlog-len(chunk), time.Now()
		w.changed.Broadcast()
	}
}

func (w *Writer) fail() {
	if !w.closed {
		w.closed, w.queue, w.backlog = true, nil, 0
		close(w.failed)
		w.changed.Broadcast()
	}
}
