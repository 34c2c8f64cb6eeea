package jsonrpc

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	maxBacklog = 32 << 20
	writeChunk = 256 << 10 // so that a slow reader can be told from a stopped one
)

// A Writer writes whole lines, in order, for any number of goroutines.
//
// A line goes straight to a non-blocking file that has room for it. The rest
// waits in a backlog, so a peer that pauses holds up only its own lines. Senders
// wait once the backlog passes 32 MiB.
type Writer struct {
	dst    io.Writer
	try    func([]byte) int // writes what fits without waiting; may be nil
	failed chan struct{}

	mu       sync.Mutex
	changed  sync.Cond
	queue    [][]byte
	backlog  int       // bytes queued or being written; a goroutine drains while it is positive
	progress time.Time // of the last chunk written
	midLine  bool      // the last line had no line end
	err      error
}

// NewWriter returns a Writer to dst.
func NewWriter(dst io.Writer) *Writer {
	w := &Writer{dst: dst, try: tryWriter(dst), failed: make(chan struct{})}
	w.changed.L = &w.mu
	return w
}

// Send writes a message and a line end.
func (w *Writer) Send(message []byte) {
	w.Forward(append(message[:len(message):len(message)], '\n'))
}

// Forward writes line unchanged and keeps no reference to it. A missing line end
// is supplied only if another line follows. After a failure, lines are dropped.
func (w *Writer) Forward(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.backlog > maxBacklog && w.err == nil {
		w.changed.Wait()
	}
	if w.err != nil {
		return
	}
	if w.midLine {
		w.write(newline)
	}
	w.midLine = !bytes.HasSuffix(line, newline)
	w.write(line)
}

// Write is Forward as an io.Writer, for a logger. It never fails.
func (w *Writer) Write(line []byte) (int, error) {
	w.Forward(line)
	return len(line), nil
}

// Failed is closed once the destination has failed or the Writer is closed.
func (w *Writer) Failed() <-chan struct{} { return w.failed }

// WatchReader makes the Writer fail soon after the reader of its pipe or socket has
// closed it, which otherwise only a write finds out.
func (w *Writer) WatchReader() {
	go func() {
		for !readerIsGone(w.dst) {
			select {
			case <-w.failed:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fail(io.ErrClosedPipe)
	}()
}

// Idle reports whether nothing is left to write.
func (w *Writer) Idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.backlog == 0 || w.err != nil
}

// Full reports whether a sender would have to wait.
func (w *Writer) Full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.backlog > maxBacklog && w.err == nil
}

// Close waits for the backlog to be written, unless the peer takes none of it for
// as long as timeout. It releases waiting senders and leaves the destination open.
func (w *Writer) Close(timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.progress = time.Now()
	for w.backlog > 0 && w.err == nil && time.Since(w.progress) < timeout {
		w.mu.Unlock()
		time.Sleep(time.Millisecond)
		w.mu.Lock()
	}
	w.fail(io.ErrClosedPipe)
}

func (w *Writer) write(p []byte) {
	idle := w.backlog == 0
	if idle && w.try != nil {
		p = p[w.try(p):]
	}
	if len(p) == 0 {
		return
	}
	w.queue = append(w.queue, bytes.Clone(p))
	w.backlog += len(p)
	if idle {
		go w.drain()
	}
}

func (w *Writer) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.backlog > 0 && w.err == nil {
		chunk := w.queue[0]
		if len(chunk) > writeChunk {
			chunk, w.queue[0] = chunk[:writeChunk], chunk[writeChunk:]
		} else {
			w.queue[0] = nil
			w.queue = w.queue[1:]
		}
		w.mu.Unlock()
		_, err := w.dst.Write(chunk)
		w.mu.Lock()
		if err != nil {
			w.fail(err)
		}
		w.backlog -= len(chunk)
		w.progress = time.Now()
		w.changed.Broadcast()
	}
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err, w.queue = err, nil
		close(w.failed)
		w.changed.Broadcast()
	}
}
