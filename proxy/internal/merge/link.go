package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	maxQueued = 1024   // requests that wait for a server to start
	maxOpen   = 16_384 // unanswered requests to one server, and from it
)

// A link is the connection to one run of a server. Its open requests fail when it
// closes, so none is ever sent twice.
type link struct {
	hub    *hub
	member *member
	ctx    context.Context
	stop   context.CancelCauseFunc

	input    *io.PipeReader // the far end of toServer
	pipe     *io.PipeWriter // its near end
	toServer *jsonrpc.Writer

	ready, closed bool
	queue         []*request          // until it is ready
	pending       map[string]*request // queued or sent, by id
	openRequests  int                 // its requests that the client has not answered
	hasTasks      bool
}

// A request waits for the server's response.
type request struct {
	id    []byte // nil for a tools/call that expects no response
	text  []byte // nil once sent
	token []byte // for progress; may be nil
	// done gets the response, which it must copy to keep, and whether the request was sent.
	done func(response []byte, sent bool)
}

func newLink(m *member) *link {
	input, in := io.Pipe()
	l := &link{hub: m.hub, member: m, input: input, pipe: in, toServer: jsonrpc.NewWriter(in),
		pending: map[string]*request{}}
	l.ctx, l.stop = context.WithCancelCause(m.hub.ctx)
	return l
}

// endInput flushes and closes the server's input. It is called without the lock.
func (l *link) endInput() {
	l.toServer.Close(flushTimeout)
	_ = l.pipe.Close()
}

// send writes a message, unless the server is so far behind that this would wait.
func (l *link) send(text []byte) (sent bool) {
	if l.closed || l.toServer.Full() {
		return false
	}
	l.toServer.Send(text)
	return true
}

// transmit sends r now.
func (l *link) transmit(r *request) {
	if r.id != nil {
		l.pending[string(r.id)] = r
	}
	if !l.send(r.text) {
		l.fail(r, "server "+l.member.quoted()+" is not reading its input")
		return
	}
	if r.text = nil; r.id == nil {
		r.done(nil, true)
	}
}

// submit sends r, in its turn, once the server is ready.
func (l *link) submit(r *request) {
	const starting = "server %s is still starting; try again later"
	switch {
	case len(l.pending) >= maxOpen:
		l.fail(r, fmt.Sprintf("server %s has left %d requests unanswered; cancel some, or restart it",
			l.member.quoted(), maxOpen))
	case l.ready:
		l.transmit(r)
	case len(l.queue) >= maxQueued:
		l.fail(r, fmt.Sprintf(starting, l.member.quoted()))
	default:
		if l.queue = append(l.queue, r); r.id != nil {
			l.pending[string(r.id)] = r
		}
		l.hub.goLocked(func() {
			if !l.hub.await(time.Now().Add(callWait), func() bool { return l.ready || l.closed }) &&
				slices.Contains(l.queue, r) {
				l.fail(r, fmt.Sprintf(starting, l.member.quoted()))
			}
		})
	}
}

// open sends the requests that have waited for the handshake.
func (l *link) open() {
	queue := l.queue
	l.ready, l.queue = true, nil
	for _, r := range queue {
		l.transmit(r)
	}
}

// withdraw forgets the request with the given id, and reports whether the server has it.
func (l *link) withdraw(id []byte) (sent bool) {
	r := l.pending[string(id)]
	if l.forget(r); r != nil && r.text != nil {
		l.hub.undelivered(l.member.Name, r.text)
	}
	return r != nil && r.text == nil
}

func (l *link) forget(r *request) {
	if r != nil {
		delete(l.pending, string(r.id))
		l.queue = slices.DeleteFunc(l.queue, func(queued *request) bool { return queued == r })
	}
}

// fail answers r in the server's place.
func (l *link) fail(r *request, reason string) {
	l.forget(r)
	r.done(jsonrpc.Error(r.id, codeInternal, reason), r.text == nil)
}

// close fails all that waits for the server, and cancels its requests to the client.
func (l *link) close(reason string) {
	l.ready, l.closed = false, true
	for len(l.queue) > 0 {
		l.fail(l.queue[0], reason)
	}
	for _, r := range l.pending {
		l.fail(r, reason)
	}
	l.hub.cancelServerRequests(jsonrpc.Notification(methodCancelled), func(q serverRequest) bool { return q.link == l })
}

// sendUnawaited sends a request of our own whose outcome does not matter.
func (l *link) sendUnawaited(method string, params []byte) {
	l.send(jsonrpc.Request(l.hub.newID(), method, params))
}

// roundTrip sends a request of our own, and gives up the lock until it has the result.
func (l *link) roundTrip(method string, params []byte, limit time.Duration) (result []byte, err error) {
	var response []byte
	id := l.hub.newID()
	l.transmit(&request{id: id, text: jsonrpc.Request(id, method, params), done: func(text []byte, _ bool) {
		response = bytes.Clone(text)
		l.hub.wake()
	}})
	if !l.hub.await(time.Now().Add(limit), func() bool { return response != nil }) {
		l.withdraw(id)
		return nil, errors.New("no response came in time")
	}
	// Parts of it will stand beside those of other servers, which it must not spoil.
	if err := jsonrpc.Validate(response); err != nil {
		return nil, fmt.Errorf("the response cannot be used: %w", err)
	}
	if result = jsonrpc.Get(response, "result"); !jsonrpc.IsObject(result) {
		return nil, &responseError{string(jsonrpc.Get(response, "error", "code")),
			jsonrpc.Text(jsonrpc.Get(response, "error", "message"))}
	}
	return result, nil
}

// A responseError is what a server sent in place of a result.
type responseError struct{ code, message string }

func (e *responseError) Error() string { return fmt.Sprintf("it answered %.300q", e.message) }
