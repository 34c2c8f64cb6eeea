package proxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/wire"
)

// notificationBuffer is generous because mcp-go drops what does not fit.
const notificationBuffer = 1024

// A localServer answers calls to the added tools. To their mcp-go server it is
// the client's session.
type localServer struct {
	tools    *server.MCPServer
	id       string
	lastCall atomic.Int64

	notifications chan mcp.JSONRPCNotification
	flush         chan struct{} // a send completes when no notification is being written
	closed        chan struct{}
}

func openLocal(ctx context.Context, tools *server.MCPServer, toClient *wire.Writer) (*localServer, error) {
	s := &localServer{
		tools:         tools,
		id:            "proxy-" + rand.Text(),
		notifications: make(chan mcp.JSONRPCNotification, notificationBuffer),
		flush:         make(chan struct{}),
		closed:        make(chan struct{}),
	}
	if err := tools.RegisterSession(ctx, s); err != nil {
		return nil, fmt.Errorf("proxy: open a session with Tools: %w", err)
	}
	go s.notify(toClient)
	return s, nil
}

func (s *localServer) close() {
	s.tools.UnregisterSession(context.Background(), s.id)
	close(s.closed)
}

// SessionID implements [server.ClientSession].
func (s *localServer) SessionID() string { return s.id }

// Initialize implements [server.ClientSession].
func (s *localServer) Initialize() {}

// Initialized implements [server.ClientSession]. The handshake, if the client's
// revision has one, is with the upstream.
func (s *localServer) Initialized() bool { return true }

// NotificationChannel implements [server.ClientSession].
func (s *localServer) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }

// notify relays notifications until the session is closed.
func (s *localServer) notify(toClient *wire.Writer) {
	send := func(n mcp.JSONRPCNotification) {
		if text, err := json.Marshal(n); err == nil {
			toClient.Send(text)
		}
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
			response = wire.Error(id, mcp.INTERNAL_ERROR, fmt.Sprintf("%s panicked: %v", tool, v))
		}
	}()
	ownID := strconv.AppendInt(nil, s.lastCall.Add(1), 10)
	message := wire.Request(ownID, methodCall, wire.Set(params, "name", wire.Quote(tool)))
	text, err := json.Marshal(s.tools.HandleMessage(s.tools.WithContext(ctx, s), message))
	if err != nil {
		return wire.Error(id, mcp.INTERNAL_ERROR, fmt.Sprintf("encode the result of %s: %v", tool, err))
	}
	return wire.Set(text, "id", id)
}
