package merge

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	methodCall      = "tools/call"
	methodCancelled = "notifications/cancelled"
	methodProgress  = "notifications/progress"

	codeInternal = mcp.INTERNAL_ERROR
)

// A call is a request from the client, or a tools/call without an id.
type call struct {
	hub    *hub
	method string
	text   []byte // nil once it is sent on
	id     []byte // as the client wrote it
	batch  *batch // nil unless it came in one

	link  *link  // where it went, if anywhere yet
	ownID []byte // its id there
}

// A batch collects the responses to its members.
type batch struct {
	open      int
	responses [][]byte
}

// fromClient handles one line from the client.
func (h *hub) fromClient(text []byte, unreadable error) {
	if h.ctx.Err() != nil {
		return
	}
	if unreadable == nil {
		unreadable = jsonrpc.Validate(text)
	}
	var b *batch
	messages, batched := jsonrpc.Split(bytes.Clone(text))
	if batched {
		b = &batch{open: len(messages)}
	}
	for _, text := range messages {
		m, isObject := jsonrpc.Parse(text)
		c := &call{hub: h, method: m.Method, text: text, id: bytes.Clone(m.ID), batch: b}
		h.calls[c] = struct{}{}
		switch {
		case unreadable != nil:
			h.reject(c, &m, unreadable)
		case !isObject:
			h.reject(c, &m, jsonrpc.ErrNotMessage)
		default:
			h.admit(c, &m)
		}
	}
}

// admit handles one object of valid JSON.
func (h *hub) admit(c *call, m *jsonrpc.Message) {
	_, isCall, err := m.Call()
	if isCall {
		c.method = methodCall
	}
	switch {
	case err != nil:
		h.reject(c, m, err)
	case isCall || m.IsRequest():
		h.serve(c, m.Params)
	case m.IsResponse():
		h.answerServer(m.ID, c.text)
		c.finish(nil)
	case m.Method != "":
		h.notification(c.text, m)
		c.finish(nil)
	default:
		h.reject(c, m, errors.New("it has no method, result or error"))
	}
}

// reject answers a message that servers might read in different ways.
func (h *hub) reject(c *call, m *jsonrpc.Message, cause error) {
	h.Log.Warn("a message from the client was not forwarded", zap.Error(cause))
	if subject, isCall, err := m.Call(); isCall || err != nil {
		h.OnUnreadable(subject.Tool)
	}
	reason := "sinkguard did not forward the message: " + cause.Error()
	if m.IsResponse() { // it is a server that waits
		h.answerServer(m.ID, jsonrpc.Error(m.ID, codeInternal, reason))
		c.id = nil
	}
	c.finish(jsonrpc.Error(c.id, jsonrpc.Code(cause), reason))
}

// undelivered reports a message that no server got, if it is a tools/call.
func (h *hub) undelivered(server string, text []byte) {
	m, _ := jsonrpc.Parse(text)
	if subject, isCall, _ := m.Call(); isCall {
		h.OnUndelivered(server, subject)
	}
}

// notification passes on a notification from the client.
func (h *hub) notification(text []byte, m *jsonrpc.Message) {
	switch m.Method {
	case "notifications/initialized":
		h.markInitialized()
	case methodCancelled:
		key := jsonrpc.Key(jsonrpc.Get(m.Params, "requestId"))
		for c := range h.calls {
			if c.id != nil && jsonrpc.Key(c.id) == key {
				c.cancel(text)
			}
		}
	case methodProgress:
		if q := h.serverRequests[jsonrpc.Key(jsonrpc.Get(m.Params, "progressToken"))]; q.token != nil {
			q.link.send(jsonrpc.SetPath(text, q.token, "params", "progressToken"))
		}
	default:
		for _, member := range h.members {
			if member.ready() {
				member.link.send(text)
			}
		}
	}
}

// cancel ends c without a response, and passes on the client's cancellation if a
// server has the request.
func (c *call) cancel(cancellation []byte) {
	if c.link == nil {
		c.hub.undelivered("", c.text)
	} else if c.link.withdraw(c.ownID) {
		c.link.send(jsonrpc.SetPath(cancellation, c.ownID, "params", "requestId"))
	}
	c.finish(nil)
}

// open reports whether c is neither answered nor cancelled.
func (c *call) open() bool {
	_, open := c.hub.calls[c]
	return open
}

// finish ends c, with a response unless that is nil. Only the first call counts.
func (c *call) finish(response []byte) {
	if !c.open() {
		return
	}
	h := c.hub
	if delete(h.calls, c); len(h.calls) == 0 || h.ending {
		h.wake()
	}
	if b := c.batch; b != nil {
		if response != nil {
			b.responses = append(b.responses, response)
		}
		if b.open--; b.open > 0 || len(b.responses) == 0 {
			return
		}
		response = jsonrpc.Array(b.responses...)
	}
	if response != nil {
		h.toClient.Send(response)
	}
}

func (c *call) succeed(result []byte) { c.finish(jsonrpc.Result(c.id, result)) }

func (c *call) fail(code int, format string, args ...any) {
	if c.id == nil {
		c.finish(nil)
		return
	}
	c.finish(jsonrpc.Error(c.id, code, fmt.Sprintf(format, args...)))
}
