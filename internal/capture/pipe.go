package capture

import (
	"io"
	"os"
	"sync"
	"time"
)

var chunks = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Pipe fills a Buffer from an OS pipe.
type Pipe struct {
	*Buffer
	// End is the end to write to. The caller closes it once a child has it.
	End *os.File

	reader *os.File
	done   chan struct{}
}

// NewPipe returns a pipe of which at most limit bytes are kept.
func NewPipe(limit int) (*Pipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &Pipe{Buffer: New(limit), End: w, reader: r, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		chunk := chunks.Get().(*[64 << 10]byte)
		defer chunks.Put(chunk)
		_, _ = io.CopyBuffer(p.Buffer, struct{ io.Reader }{r}, chunk[:]) // ends with the writers, or in Finish
	}()
	return p, nil
}

// Finish reads until every writer has closed the pipe, but gives up soon on
// one that keeps it open.
func (p *Pipe) Finish() {
	_ = p.End.Close()
	select {
	case <-p.done:
	case <-time.After(time.Second):
	}
	_ = p.reader.Close()
	<-p.done
}
