package stdio

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	flushTimeout = time.Second // for a client that has stopped reading
	pollInterval = 5 * time.Millisecond
)

// A Listener serves JSON-RPC lines until its input or its context ends, as the
// stdio server of mcp-go does.
type Listener interface {
	Listen(ctx context.Context, in io.Reader, out io.Writer) error
}

// Serve runs l within the bounds that the proxy has, and that mcp-go lacks. A
// line over [jsonrpc.MaxMessage] is answered with an error, and so is one that takes
// the unanswered requests past 256 MiB. No request is read while the backlog of
// replies is full. A client that has stopped reading cannot hold up the end, and
// one that has closed out brings it about.
//
// A cancelled request is not answered. At the end of input, the others still are.
//
// It returns nil if ctx or the client ended the session.
func Serve(ctx context.Context, l Listener, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := jsonrpc.NewWriter(out)
	unanswered := newOpenRequests(replies, maxLoad)
	source := &requests{lines: jsonrpc.NewReader(in), replies: replies, open: unanswered, ended: make(chan struct{})}
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		if failure := l.Listen(ctx, source, unanswered); ctx.Err() == nil {
			err = failure
		}
	}()

	select {
	case <-returned:
	case <-ctx.Done():
	case <-source.ended:
	case <-replies.Failed():
		cancel()
	}
	// The listener writes its last replies, and cannot return while they wait for room.
	for done := false; !done && !replies.Full(); {
		select {
		case <-returned:
			done = true
		case <-time.After(pollInterval):
		}
	}
	replies.Close(flushTimeout)
	<-returned
	return err
}

// requests is the client's input, less the lines that there is no room for.
type requests struct {
	lines   *jsonrpc.Reader
	replies *jsonrpc.Writer
	open    *openRequests
	rest    []byte // of the current line
	err     error
	ended   chan struct{}
	watch   sync.Once
}

func (r *requests) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		for r.replies.Full() {
			time.Sleep(pollInterval)
		}
		line, err := r.lines.Next()
		if err == nil {
			err = r.open.admit(line)
		} else if errors.Is(err, io.EOF) {
			line, err = r.awaitReplies()
		}
		switch {
		case errors.Is(err, jsonrpc.ErrTooLong), errors.Is(err, errLoad), errors.Is(err, errMalformed):
			r.refuse(line, err)
		case err != nil:
			r.err = err
			close(r.ended)
		default:
			r.rest = line
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}

// awaitReplies withholds the end of input, on which mcp-go cancels its calls, while
// replies are due and the client still reads. It returns a line to serve, or io.EOF.
func (r *requests) awaitReplies() ([]byte, error) {
	r.watch.Do(r.replies.WatchReader)
	for !r.replies.Full() {
		line, due := r.open.afterEnd()
		if line != nil {
			return line, nil
		}
		if !due {
			break
		}
		select {
		case <-r.replies.Failed():
			return nil, io.EOF
		case <-time.After(pollInterval):
		}
	}
	return nil, io.EOF
}

func (r *requests) refuse(outline []byte, cause error) {
	m, _ := jsonrpc.Parse(jsonrpc.Trim(outline))
	if m.IsResponse() {
		m.ID = nil // it is one of ours, and the client may have a request of the same id
	}
	r.replies.Send(jsonrpc.Error(m.ID, mcp.INVALID_REQUEST, "sinkguard did not read the message: "+cause.Error()))
}
