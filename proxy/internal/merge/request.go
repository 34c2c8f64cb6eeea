package merge

import (
	"bytes"
	"fmt"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// A serverRequest is a request from a server to the client.
type serverRequest struct {
	link      *link
	id, token []byte // as the server wrote them; the progress token may be nil
}

// forwardToClient passes a server's request on. Our id for it also serves as its progress
// token, since two servers may choose the same one.
func (h *hub) forwardToClient(from *link, text []byte, m *jsonrpc.Message) {
	if from.openRequests >= maxOpen {
		from.send(jsonrpc.Error(m.ID, codeInternal,
			fmt.Sprintf("the client has left %d of this server's requests unanswered", maxOpen)))
		return
	}
	from.openRequests++
	id := h.newID()
	q := serverRequest{from, bytes.Clone(m.ID), bytes.Clone(jsonrpc.Get(m.Params, "_meta", "progressToken"))}
	h.serverRequests[string(id)] = q
	if q.token != nil {
		text = jsonrpc.SetPath(text, id, "params", "_meta", "progressToken")
	}
	h.toClient.Send(jsonrpc.Set(from.member.toClientTask(text, relatedTask("params")...), "id", id))
}

func (h *hub) answerServer(id, response []byte) {
	if q, ok := h.serverRequests[jsonrpc.Key(id)]; ok {
		delete(h.serverRequests, jsonrpc.Key(id))
		q.link.openRequests--
		q.link.send(jsonrpc.Set(q.link.member.toServerTask(response, relatedTask("result")...), "id", q.id))
	}
}

// cancelServerRequests sends the client the given cancellation for each server request that matches.
func (h *hub) cancelServerRequests(cancellation []byte, match func(serverRequest) bool) {
	for id, q := range h.serverRequests {
		if match(q) {
			delete(h.serverRequests, id)
			q.link.openRequests--
			h.toClient.Send(jsonrpc.SetPath(cancellation, []byte(id), "params", "requestId"))
		}
	}
}
