// Package stdio connects mcp-go code to a client on a pair of streams, such as the
// standard input and output of the process.
package stdio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// errCancelled is the cause of a call's context once the client has cancelled it.
var errCancelled = fmt.Errorf("%w by the client", context.Canceled)

// A Session is a client as mcp-go code sees it, and runs the calls that this process answers itself.
type Session struct {
	server.SessionWithClientInfo // keeps the id, and what the client has said of itself

	// Questions sends the session's requests to the client, and must be given its responses.
	Questions *jsonrpc.Caller
	toClient  *jsonrpc.Writer

	notifications chan mcp.JSONRPCNotification
	notified      atomic.Int64  // counts the attempts to send one
	flush         chan struct{} // a send completes when none is being written
	closed        chan struct{}

	ctx       context.Context // of all calls; it carries the session
	cancelAll context.CancelFunc
	maxCalls  int
	running   atomic.Int64
	jobs      chan func() // to the spare goroutine
	hasSpare  atomic.Bool
	mu        sync.Mutex
	calls     []*call // those that the client can still cancel
}

type call struct {
	key    string
	cancel context.CancelCauseFunc
}

var _ server.SessionWithElicitation = (*Session)(nil)

// NewSession returns a session that runs up to maxCalls calls at once. They get the values of
// ctx, but outlive it. The caller must call [Session.Close].
func NewSession(ctx context.Context, id string, toClient *jsonrpc.Writer, maxCalls int) *Session {
	s := &Session{
		SessionWithClientInfo: server.NewInProcessSession(id, nil),
		Questions:             jsonrpc.NewCaller(toClient), toClient: toClient,
		notifications: make(chan mcp.JSONRPCNotification, 1024), // mcp-go drops what does not fit
		flush:         make(chan struct{}), closed: make(chan struct{}),
		maxCalls: maxCalls, jobs: make(chan func()),
	}
	s.Initialize() // the handshake, if the client's revision has one, may be with an upstream
	// Any server can put a session in a context.
	s.ctx, s.cancelAll = context.WithCancel(new(server.MCPServer).WithContext(context.WithoutCancel(ctx), s))
	go s.relayNotifications()
	return s
}

// Go runs a call in a goroutine of its own. Once the client can cancel it no more, done gets the
// response, and whether the client did.
func (s *Session) Go(id []byte, run func(context.Context) []byte, done func(response []byte, cancelled bool)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errors.New("sinkguard is shutting down")
	} else if s.running.Load() >= int64(s.maxCalls) {
		return errors.New("sinkguard: Tool call queue is full; send this one again when others have finished")
	}
	ctx, cancel := context.WithCancelCause(s.ctx)
	c := &call{jsonrpc.Key(id), cancel}
	s.calls = append(s.calls, c)
	s.running.Add(1)
	job := func() {
		defer s.running.Add(-1)
		defer cancel(nil)
		response := run(ctx)
		s.mu.Lock()
		s.calls = slices.DeleteFunc(s.calls, func(other *call) bool { return other == c })
		s.mu.Unlock()
		done(response, errors.Is(context.Cause(ctx), errCancelled))
	}
	select {
	case s.jobs <- job:
	default:
		go s.work(job)
	}
	return nil
}

// work runs a job, and stays for the next unless another goroutine has. A new one would
// have to grow its stack again, which takes a tenth of a short call.
func (s *Session) work(job func()) {
	for job(); s.hasSpare.CompareAndSwap(false, true); job() {
		select {
		case job = <-s.jobs:
			s.hasSpare.Store(false)
		case <-s.closed:
			return
		}
	}
}

// Cancel cancels the call with the given id for the client, and reports whether there was one.
func (s *Session) Cancel(id []byte) (found bool) {
	key := jsonrpc.Key(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		if id != nil && c.key == key {
			c.cancel(errCancelled)
			found = true
		}
	}
	return found
}

// has reports whether a call with the given id is running.
func (s *Session) has(id []byte) bool {
	key := jsonrpc.Key(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.key == key })
}

// Busy reports whether a call is running.
func (s *Session) Busy() bool { return s.running.Load() > 0 }

// Stop ends the context of every call, and refuses new ones. The calls still reply.
func (s *Session) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelAll()
}

// Close stops the session, and waits for its calls for up to timeout.
func (s *Session) Close(timeout time.Duration) {
	s.Stop()
	for start := time.Now(); s.Busy() && time.Since(start) < timeout; {
		time.Sleep(time.Millisecond)
	}
	close(s.closed)
}

// Handle has tools answer a message, under the context that [Session.Go] gave. It returns
// the response, if any, once the notifications that were sent meanwhile have gone out.
func (s *Session) Handle(ctx context.Context, tools *server.MCPServer, message []byte) (response []byte) {
	return s.respond(message, func() ([]byte, error) {
		if reply := tools.HandleMessage(ctx, message); reply != nil {
			return json.Marshal(reply)
		}
		return nil, nil
	})
}

// respond is Handle for any handler. Its error or panic becomes the response to message.
func (s *Session) respond(message []byte, handle func() ([]byte, error)) (response []byte) {
	var err error
	defer s.awaitNotifications(s.notified.Load())
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the handler panicked: %v", v)
		}
		if err != nil {
			response = jsonrpc.Errorf(jsonrpc.Get(message, "id"), mcp.INTERNAL_ERROR, "%v", err)
		}
	}()
	response, err = handle()
	return response
}

func (s *Session) relayNotifications() {
	send := func(n mcp.JSONRPCNotification) {
		text, _ := json.Marshal(n) // one that cannot be encoded is dropped
		s.toClient.Send(text)
	}
	for {
		select {
		case n := <-s.notifications:
			send(n)
		case <-s.flush:
			for range len(s.notifications) {
				send(<-s.notifications)
			}
		case <-s.closed:
			return
		}
	}
}

// awaitNotifications returns once those so far have gone out. A call that sent none since the given
// count pays for no other goroutine. The first send starts a flush, and the second is received only after it.
func (s *Session) awaitNotifications(count int64) {
	for i := 0; i < 2 && s.notified.Load() != count; i++ {
		select {
		case s.flush <- struct{}{}:
		case <-s.closed:
		}
	}
}

// RequestElicitation implements [server.SessionWithElicitation]. If ctx ends
// first, the client is told to take the question down.
func (s *Session) RequestElicitation(ctx context.Context, q mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	params, err := json.Marshal(q.Params)
	if err != nil {
		return nil, err
	}
	text, err := s.Questions.Call(ctx, string(mcp.MethodElicitationCreate), params)
	if err != nil {
		return nil, err
	}
	var result mcp.ElicitationResult
	if err := json.Unmarshal(text, &result); err != nil {
		return nil, err
	}
	return &result, nil
}

// NotificationChannel implements [server.ClientSession]. mcp-go calls it for each notification.
func (s *Session) NotificationChannel() chan<- mcp.JSONRPCNotification {
	s.notified.Add(1)
	return s.notifications
}
