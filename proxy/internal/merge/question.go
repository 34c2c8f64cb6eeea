package merge

import (
	"bytes"
	"fmt"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// A question is a request from a server to the client.
type question struct {
	link      *link
	id, token []byte // as the server wrote them; the progress token may be nil
}

// ask passes a server's request on. Our id for it also serves as its progress
// token, since two servers may choose the same one.
func (h *hub) ask(from *link, text []byte, m *jsonrpc.Message) {
	if from.asked >= maxOpen {
		from.send(jsonrpc.Error(m.ID, codeInternal, fmt.Sprintf("the client has left %d of this server's requests unanswered", maxOpen)))
		return
	}
	from.asked++
	id := h.newID()
	q := question{from, bytes.Clone(m.ID), bytes.Clone(jsonrpc.Get(m.Params, "_meta", "progressToken"))}
	h.questions[string(id)] = q
	if q.token != nil {
		text = jsonrpc.SetPath(text, id, "params", "_meta", "progressToken")
	}
	h.toClient.Send(jsonrpc.Set(from.member.showTask(text, relatedTask("params")...), "id", id))
}

func (h *hub) answerQuestion(id, response []byte) {
	if q, ok := h.questions[jsonrpc.Key(id)]; ok {
		delete(h.questions, jsonrpc.Key(id))
		q.link.asked--
		q.link.send(jsonrpc.Set(q.link.member.ownTask(response, relatedTask("result")...), "id", q.id))
	}
}

// dropQuestions sends the client the given cancellation for each question that matches.
func (h *hub) dropQuestions(cancellation []byte, match func(question) bool) {
	for id, q := range h.questions {
		if match(q) {
			delete(h.questions, id)
			q.link.asked--
			h.toClient.Send(jsonrpc.SetPath(cancellation, []byte(id), "params", "requestId"))
		}
	}
}
