package proxy

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// A localServer answers calls to the added tools.
type localServer struct {
	tools    *server.MCPServer
	session  *clientSession
	lastCall atomic.Int64
	borrowed bool // another relay opened the session, and will close it

	flush  chan struct{} // a send completes when no notification is being written
	closed chan struct{}
}

func openLocal(
	ctx context.Context, tools *server.MCPServer, session *clientSession, borrowed bool,
) (*localServer, error) {
	s := &localServer{tools: tools, session: session, borrowed: borrowed, flush: make(chan struct{}),
		closed: make(chan struct{})}
	if !borrowed {
		if err := tools.RegisterSession(ctx, session); err != nil {
			return nil, fmt.Errorf("proxy: open a session with Tools: %w", err)
		}
	}
	go s.notify(session.toClient)
	return s, nil
}

func (s *localServer) close() {
	if !s.borrowed {
		s.tools.UnregisterSession(context.Background(), s.session.id)
	}
	close(s.closed)
}

// notify relays notifications until the session is closed.
func (s *localServer) notify(toClient *jsonrpc.Writer) {
	send := func(n mcp.JSONRPCNotification) {
		if text, err := json.Marshal(n); err == nil {
			toClient.Send(text)
		}
	}
	for {
		select {
		case n := <-s.session.notifications:
			send(n)
		case <-s.flush:
			for range len(s.session.notifications) {
				send(<-s.session.notifications)
			}
		case <-s.closed:
			return
		}
	}
}

// awaitNotifications returns once the notifications sent so far have gone out.
// The first send starts a flush, and the second is received only after it.
func (s *localServer) awaitNotifications() {
	for range 2 {
		select {
		case s.flush <- struct{}{}:
		case <-s.closed:
		}
	}
}

// call runs a tool and returns the response for id. mcp-go would respell or
// refuse some ids, so it gets one of ours.
func (s *localServer) call(ctx context.Context, id []byte, tool string, params []byte) (response []byte) {
	defer s.awaitNotifications()
	defer func() {
		if v := recover(); v != nil {
			response = jsonrpc.Error(id, mcp.INTERNAL_ERROR, fmt.Sprintf("%s panicked: %v", tool, v))
		}
	}()
	ownID := strconv.AppendInt(nil, s.lastCall.Add(1), 10)
	message := jsonrpc.Request(ownID, methodCall, jsonrpc.Set(params, "name", jsonrpc.Quote(tool)))
	text, err := json.Marshal(s.tools.HandleMessage(s.tools.WithContext(ctx, s.session), message))
	if err != nil {
		return jsonrpc.Error(id, mcp.INTERNAL_ERROR, fmt.Sprintf("encode the result of %s: %v", tool, err))
	}
	return jsonrpc.Set(text, "id", id)
}
