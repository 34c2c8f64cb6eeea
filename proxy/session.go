package proxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// notificationBuffer is generous because mcp-go drops what does not fit.
const notificationBuffer = 1024

// A clientSession is the client as mcp-go code sees it: the added tools, and the
// gate when it asks a person. The handshake, if the client's revision has one,
// is with the upstream; the session only observes it.
type clientSession struct {
	id            string
	toClient      *jsonrpc.Writer
	notifications chan mcp.JSONRPCNotification
	// idPrefix starts the ids of our requests to the client. The upstream never
	// sees it, so its ids cannot collide with them.
	idPrefix string

	info         atomic.Pointer[mcp.Implementation]
	capabilities atomic.Pointer[mcp.ClientCapabilities]

	inputEnded chan struct{} // closed when the client can answer no more

	mu        sync.Mutex
	questions map[string]chan<- []byte // by id; each receives a result, or nil
}

var (
	_ server.SessionWithClientInfo  = (*clientSession)(nil)
	_ server.SessionWithElicitation = (*clientSession)(nil)
)

func newSessionID() string { return "proxy-" + rand.Text() }

func newClientSession(id string, toClient *jsonrpc.Writer) *clientSession {
	s := &clientSession{
		id:            id,
		toClient:      toClient,
		notifications: make(chan mcp.JSONRPCNotification, notificationBuffer),
		inputEnded:    make(chan struct{}),
		idPrefix:      newIDPrefix(),
		questions:     map[string]chan<- []byte{},
	}
	s.readInitialize(nil) // nothing is declared yet
	return s
}

// in returns a context in which mcp-go finds the session. Any server can make one.
func (s *clientSession) in(ctx context.Context) context.Context {
	return new(server.MCPServer).WithContext(ctx, s)
}

// readInitialize notes who the client is and whether it can ask, from the parameters of
// initialize. What cannot be read counts as not declared.
func (s *clientSession) readInitialize(params []byte) {
	var info mcp.Implementation
	_ = json.Unmarshal(jsonrpc.Get(params, "clientInfo"), &info)
	s.SetClientInfo(info)
	// The session relays no other kind of request, so it claims no other capability.
	var capabilities mcp.ClientCapabilities
	if json.Unmarshal(jsonrpc.Get(params, "capabilities", "elicitation"), &capabilities.Elicitation) != nil {
		capabilities.Elicitation = nil
	}
	s.SetClientCapabilities(capabilities)
}

// RequestElicitation implements [server.SessionWithElicitation]. If ctx ends
// first, the client is told to take the question down.
func (s *clientSession) RequestElicitation(
	ctx context.Context, request mcp.ElicitationRequest,
) (*mcp.ElicitationResult, error) {
	params, err := json.Marshal(request.Params)
	if err != nil {
		return nil, err
	}
	id, reply := s.idPrefix+rand.Text(), make(chan []byte, 1)
	s.mu.Lock()
	s.questions[id] = reply
	s.mu.Unlock()
	s.toClient.Send(jsonrpc.Request(jsonrpc.Quote(id), string(mcp.MethodElicitationCreate), params))

	var text []byte
	select {
	case text = <-reply:
	case <-s.inputEnded:
		s.deliverReply(id, nil) // unless the answer came just before the end
		text = <-reply
	case <-ctx.Done():
		s.deliverReply(id, nil)
		s.toClient.Send(jsonrpc.Cancellation(jsonrpc.Quote(id)))
		return nil, ctx.Err()
	}
	var result mcp.ElicitationResult
	if json.Unmarshal(text, &result) != nil {
		return nil, errors.New("the client did not answer the question")
	}
	return &result, nil
}

// endInput fails the questions that are open, and any later ones. Call it once.
func (s *clientSession) endInput() { close(s.inputEnded) }

// takeReply reports whether m replies to a request of ours, however late. If so,
// it is not for the upstream. Only a readable one counts as an answer.
func (s *clientSession) takeReply(m *jsonrpc.Message, readable bool) bool {
	if m.Method != "" {
		return false
	}
	id := jsonrpc.Text(m.ID)
	if !strings.HasPrefix(id, s.idPrefix) {
		return false
	}
	var result []byte
	if readable && (m.Error == nil || string(m.Error) == "null") {
		result = bytes.Clone(m.Result)
	}
	s.deliverReply(id, result)
	return true
}

func (s *clientSession) deliverReply(id string, result []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reply, ok := s.questions[id]; ok {
		delete(s.questions, id)
		reply <- result
	}
}

// SessionID implements [server.ClientSession].
func (s *clientSession) SessionID() string { return s.id }

// Initialize implements [server.ClientSession].
func (s *clientSession) Initialize() {}

// Initialized implements [server.ClientSession].
func (s *clientSession) Initialized() bool { return true }

// NotificationChannel implements [server.ClientSession].
func (s *clientSession) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }

// GetClientInfo implements [server.SessionWithClientInfo].
func (s *clientSession) GetClientInfo() mcp.Implementation { return *s.info.Load() }

// SetClientInfo implements [server.SessionWithClientInfo].
func (s *clientSession) SetClientInfo(info mcp.Implementation) { s.info.Store(&info) }

// GetClientCapabilities implements [server.SessionWithClientInfo].
func (s *clientSession) GetClientCapabilities() mcp.ClientCapabilities { return *s.capabilities.Load() }

// SetClientCapabilities implements [server.SessionWithClientInfo].
func (s *clientSession) SetClientCapabilities(c mcp.ClientCapabilities) { s.capabilities.Store(&c) }
