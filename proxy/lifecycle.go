package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
)

// With no reply due, the first three add up to less than the two seconds that clients
// wait before they signal the proxy.
const (
	exitTime  = 1300 * time.Millisecond // from the end of input to SIGTERM
	termGrace = 400 * time.Millisecond  // from SIGTERM to SIGKILL
	drainTime = 200 * time.Millisecond  // for output still in a pipe whose writer is gone

	lastReplyTime = time.Minute            // for replies that are due when the input ends
	replyTime     = time.Second            // of that, while the upstream's input stays open
	exitGrace     = 500 * time.Millisecond // replaces exitTime when no reply is awaited
	flushTimeout  = time.Second            // for a client that has stopped reading
)

var errHungUp = errors.New("the upstream server closed its input or output, and was ended")

// supervise runs both directions until one side ends, then shuts down the other.
func (r *relay) supervise(ctx context.Context, client io.Reader, process *upstream.Process) error {
	var readErr error
	inputEnded, outputEnded := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(inputEnded)
		readErr = r.read(client, r.fromClient, r.rejectOutline)
	}()
	go func() {
		defer close(outputEnded)
		_ = r.read(process.Stdout, r.fromUpstream, r.dropOversized)
	}()
	lost := r.watchUpstream(process, outputEnded)

	var failure error
	grace, drained := exitGrace, false
	select {
	case <-ctx.Done():
	case <-r.toClient.Failed():
	case <-lost:
		// A service manager may signal both processes at once.
		if ctx.Err() == nil {
			failure = errHungUp
		}
	case <-inputEnded:
		if !errors.Is(readErr, io.EOF) {
			failure = fmt.Errorf("read from the client: %w", readErr)
		}
		termAt := time.Now().Add(exitTime)
		if drained = r.awaitReplies(ctx, process, lost); !drained && r.pending.any(replyIsDue) {
			failure = errHungUp
		}
		grace = max(time.Until(termAt), exitTime-replyTime)
	}

	died := isClosed(lost) && !drained
	answered := make(chan struct{})
	if died {
		// The client need not wait until the group is gone.
		grace = drainTime
		go r.failPending("the upstream server stopped before it answered; its standard error may say why", answered)
	}
	r.calls.cancelAll()
	state := process.Stop(grace, termGrace)
	r.toUpstream.Close(0)
	if !died {
		// The upstream may have answered on its way out.
		waitFor(outputEnded, drainTime)
		go r.failPending("sinkguard shut down before the upstream server answered", answered)
	}
	waitFor(answered, flushTimeout)
	waitFor(r.calls.finished(), flushTimeout)
	_ = process.Stdout.Close()

	if state != nil && ctx.Err() == nil && (!state.Success() || died && failure != nil) {
		return fmt.Errorf("the upstream server stopped (%s)", state)
	}
	return failure
}

// read hands each line of src to handle, or its outline to oversized.
func (r *relay) read(src io.Reader, handle, oversized func([]byte)) error {
	lines := jsonrpc.NewReader(src)
	for {
		line, err := lines.Next()
		switch {
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		case errors.Is(err, jsonrpc.ErrTooLong):
			oversized(line)
		case err != nil:
			return err
		default:
			handle(line)
		}
	}
}

// watchUpstream returns a channel that is closed when the upstream can no longer
// answer and its remaining output has been relayed. The end of its output is not
// enough to go by, since a child may have inherited the pipe.
func (r *relay) watchUpstream(process *upstream.Process, outputEnded <-chan struct{}) <-chan struct{} {
	lost := make(chan struct{})
	go func() {
		defer close(lost)
		select {
		case <-outputEnded:
		case <-process.Exited():
		case <-r.toUpstream.Failed():
		}
		waitFor(outputEnded, drainTime)
	}()
	return lost
}

// awaitReplies waits for the replies that are due when the client's input has ended, while
// the client still reads. The upstream's input stays open at first, since many servers
// drop their work when it closes. Then it closes, as it would without a proxy.
//
// It reports false if the upstream was lost before that.
func (r *relay) awaitReplies(ctx context.Context, process *upstream.Process, lost <-chan struct{}) bool {
	r.session.endInput()
	r.toClient.WatchReader()
	ctx, cancel := context.WithTimeout(ctx, lastReplyTime)
	defer cancel()
	while := func(busy func() bool) {
		for busy() && !isClosed(r.toClient.Failed()) && ctx.Err() == nil {
			time.Sleep(2 * time.Millisecond)
		}
	}
	due := func() bool { return !isClosed(lost) && r.pending.any(replyIsDue) }
	unsent := func() bool { return !isClosed(lost) && !r.toUpstream.Idle() }

	closeAt := time.Now().Add(replyTime)
	while(func() bool {
		return r.calls.any() || due() && unsent() || (due() || unsent()) && time.Now().Before(closeAt)
	})
	if isClosed(lost) {
		return false
	}
	process.CloseInput()
	while(due)
	return true
}

// replyIsDue is false for a subscription, which is answered only when it ends,
// and for a request of our own.
func replyIsDue(method string) bool { return method != "subscriptions/listen" && method != methodProbe }

// failPending answers every request that waits for the upstream, now or later, with
// an error. It closes done, which may take as long as the client does not read.
func (r *relay) failPending(reason string, done chan<- struct{}) {
	defer close(done)
	for _, req := range r.pending.close(reason) {
		r.fail(req, reason)
	}
}

// waitFor returns once done is closed, or after limit.
func waitFor(done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
