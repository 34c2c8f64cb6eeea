package merge

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	methodProgress    = "notifications/progress"
	methodUnsubscribe = "resources/unsubscribe"
)

// A call is a message from the client. Only a request, or a tools/call without an id, lasts.
type call struct {
	*jsonrpc.Message // a stub once it is sent on
	hub              *hub
	ownID            ownID
	batch            *batch

	member *member // whom it is for, once that is known
	sent   bool
	token  string // the key of its progress token, once it is sent
	uri    string // the resource that it is about
}

// A batch collects the responses to the messages of one line.
type batch struct {
	open      int
	responses [][]byte
}

// fromClient handles one line from the client.
func (h *hub) fromClient(line []byte, tooLong error) {
	messages := jsonrpc.Inspect(bytes.Clone(line), tooLong)
	b := &batch{open: len(messages)}
	for _, m := range messages {
		c := &call{Message: m, hub: h, ownID: h.newID(), batch: b}
		h.calls[c.ownID] = c
		if m.Method == "" && !m.IsResponse() {
			m.Fault = cmp.Or(m.Fault, errors.New("it has no method, result or error"))
		}
		switch {
		case m.Fault != nil:
			h.reject(c)
		case m.IsRequest() || m.Method == jsonrpc.MethodCall:
			h.serve(c)
		case m.IsResponse():
			h.answerServer(m.ID, m.Text)
			c.finish(nil)
		default:
			h.notifyServers(m)
			c.finish(nil)
		}
	}
}

// reject answers a message that servers might read in different ways.
func (h *hub) reject(c *call) {
	h.Log.Warn("a message from the client was not forwarded", zap.Error(c.Fault))
	record := audit.Call{Tool: c.Call.Tool}
	if s := subjectOf(c); s.kind == prompts || s.kind == resources { // a tool's name has the server's in it
		if m, _ := h.owner(c, s); m != nil {
			record.Server = m.Name
		}
	}
	if c.Screened {
		audit.Screened(h.Audit, record, sink.Decision{Verdict: sink.DenyUninspectable})
	}
	toClient, toServer := c.Rejection()
	if toServer != nil {
		h.answerServer(c.ID, toServer)
	}
	c.finish(toClient)
}

// notifyServers passes on a notification from the client.
func (h *hub) notifyServers(m *jsonrpc.Message) {
	switch m.Method {
	case "notifications/initialized":
		h.markInitialized()
	case jsonrpc.MethodCancelled:
		key := jsonrpc.Key(jsonrpc.Get(m.Params, "requestId"))
		for _, c := range h.callsWhere(func(c *call) bool { return c.ID != nil && jsonrpc.Key(c.ID) == key }) {
			c.finish(nil)
			if c.sent {
				c.member.send(jsonrpc.SetPath(m.Text, c.ownID.json(), "params", "requestId"))
			}
		}
	case methodProgress:
		if q := h.serverRequests[parseID(jsonrpc.Get(m.Params, "progressToken"))]; q.token != nil {
			q.member.send(jsonrpc.SetPath(m.Text, q.token, "params", "progressToken"))
		}
	default:
		for _, member := range h.members {
			if member.ready {
				member.send(m.Text)
			}
		}
	}
}

// callsWhere returns the open calls that match, oldest first.
func (h *hub) callsWhere(match func(*call) bool) (calls []*call) {
	for _, c := range h.calls {
		if match(c) {
			calls = append(calls, c)
		}
	}
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Compare(a.ownID, b.ownID) })
	return calls
}

// open reports whether c is neither answered nor cancelled.
func (c *call) open() bool { return c.hub.calls[c.ownID] != nil }

// finish ends c, with a response unless that is nil. Only the first call counts.
func (c *call) finish(response []byte) {
	if !c.open() {
		return
	}
	h, b := c.hub, c.batch
	delete(h.calls, c.ownID)
	record := audit.Call{Tool: c.Call.Tool, Arguments: c.Call.Arguments}
	if c.member != nil {
		record.Server = c.member.Name
		c.member.openCalls--
		if c.Method == methodUnsubscribe {
			delete(c.member.subscriptions, c.uri)
		}
	}
	if c.Method == jsonrpc.MethodCall && !c.sent && c.Fault == nil {
		audit.NotDelivered(h.Audit, record)
	}
	b.open--
	if response != nil {
		b.responses = append(b.responses, response)
	}
	if !c.Batched {
		h.toClient.Send(response)
	} else if b.open == 0 && b.responses != nil {
		h.toClient.Send(jsonrpc.Array(b.responses...))
	}
}

func (c *call) succeed(result []byte) { c.finish(jsonrpc.Result(c.ID, result)) }

func (c *call) fail(code int, format string, args ...any) {
	var response []byte
	if c.ID != nil {
		response = jsonrpc.Errorf(c.ID, code, format, args...)
	}
	c.finish(response)
}
