package stdio

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// The bounds on unanswered requests. The manual states them.
const (
	maxCalls     = 1100
	maxLoad      = 256 << 20
	smallRequest = 64 << 10 // up to this size, maxCalls is bound enough
)

const notRead = "sinkguard did not read the message: "

// quickMethods are answered before the next line is read.
var quickMethods = []string{"initialize", "ping", "tools/list"}

// Serve serves tools to a client, within the bounds that the stdio server of mcp-go lacks. A line
// over 64 MiB is answered with an error, and so is a request past the bounds on unanswered ones.
// No request is read while the backlog of replies is full. A client that has stopped reading
// cannot hold up the end, and one that has closed out brings it about.
//
// A cancelled request is not answered. At the end of input, the others still are.
//
// If middleware is not nil, plain calls go through it straight to their tool's handler, with only
// RawArguments set. It must do all that the hooks, filters and middleware of tools would.
//
// It returns nil if ctx or the client ended the session.
func Serve(
	ctx context.Context, tools *server.MCPServer, middleware server.ToolHandlerMiddleware, in io.Reader, out io.Writer,
) error {
	return (&service{tools: tools, middleware: middleware, maxLoad: maxLoad}).serve(ctx, in, out)
}

func (s *service) serve(ctx context.Context, in io.Reader, out io.Writer) error {
	toClient := jsonrpc.NewWriter(out)
	defer toClient.Close(jsonrpc.StallTime)
	s.Session = NewSession(ctx, "stdio", toClient, maxCalls)
	err := s.tools.RegisterSession(ctx, s.Session)
	defer s.tools.UnregisterSession(context.WithoutCancel(ctx), s.SessionID())
	defer s.Close(time.Minute)
	if err != nil {
		return err
	}

	inputEnded := make(chan error, 1)
	go func() { inputEnded <- jsonrpc.ReadLines(s.ctx, in, s.handle) }()
	select {
	case <-ctx.Done():
	case <-toClient.Failed():
	case err = <-inputEnded:
	}
	s.Questions.End()
	toClient.WindDown()
	toClient.While(ctx, func() bool { return s.due.Load() > 0 })
	return err
}

// A service is the state of one Serve.
type service struct {
	*Session
	tools      *server.MCPServer
	middleware server.ToolHandlerMiddleware
	maxLoad    int64
	load       atomic.Int64 // the bytes of the large requests that are running
	due        atomic.Int64 // the replies that the client waits for
}

func (s *service) handle(line []byte, tooLong error) {
	m, _ := jsonrpc.Parse(bytes.Clone(jsonrpc.Trim(line)))
	m.Fault = tooLong
	if tooLong == nil && !m.IsRequest() { // mcp-go checks all that it gets, but not what is acted on here
		m.Fault = jsonrpc.Validate(m.Text)
	}
	switch {
	case s.Questions.Take(&m):
	case tooLong != nil:
		if m.IsResponse() {
			m.ID = nil // the client may have a request of the same id
		}
		s.toClient.Send(jsonrpc.Errorf(m.ID, mcp.INVALID_REQUEST, notRead+"%v", tooLong))
	case len(m.Text) == 0:
	case m.ID == nil && m.Fault == nil && m.Method == jsonrpc.MethodCancelled:
		s.Cancel(jsonrpc.Get(m.Params, "requestId"))
	case !m.IsRequest():
		s.toClient.Send(s.Handle(s.ctx, s.tools, m.Text))
	case s.has(m.ID): // a response with that id could be taken for the first request's
		s.toClient.Send(jsonrpc.Errorf(nil, mcp.INVALID_REQUEST, "Request ID is already in use"))
	case slices.Contains(quickMethods, m.Method):
		s.toClient.Send(s.Handle(s.ctx, s.tools, m.Text))
	default:
		s.start(&m)
	}
	s.toClient.While(s.ctx, s.toClient.Full)
}

// start answers a request in a goroutine of its own.
func (s *service) start(m *jsonrpc.Message) {
	var size, due int64
	if len(m.Text) > smallRequest {
		size = int64(len(m.Text))
	}
	if m.Method != jsonrpc.MethodListen {
		due = 1
	}
	finish := func(response []byte, cancelled bool) {
		s.load.Add(-size)
		if !cancelled {
			s.toClient.Send(response)
		}
		s.due.Add(-due)
	}
	run := func(ctx context.Context) []byte { return s.answer(ctx, m) }
	s.due.Add(due)
	if s.load.Add(size) > s.maxLoad {
		finish(jsonrpc.Errorf(m.ID, mcp.INVALID_REQUEST, notRead+"the unanswered requests would pass the limit of "+
			"%d MiB; send it again once others are answered", s.maxLoad>>20), false)
	} else if err := s.Go(m.ID, run, finish); err != nil {
		finish(jsonrpc.Errorf(m.ID, mcp.INTERNAL_ERROR, "%v", err), false)
	}
}
