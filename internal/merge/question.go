package merge

import (
	"bytes"
	"fmt"

	"github.com/sinkguard/sinkguard/internal/wire"
)

// A question is a request from a server to the client.
type question struct {
	link      *link
	id, token []byte // as the server wrote them; the progress token may be nil
}

// ask passes a server's request on. Our id for it also serves as its progress
// token, since two servers may choose the same one.
func (h *hub) ask(from *link, text []byte, m *wire.Message) {
	if from.asked >= maxOpen {
		from.send(wire.Error(m.ID, codeInternal, fmt.Sprintf("the client has left %d of this server's requests unanswered", maxOpen)))
		return
	}
	from.asked++
	id := h.newID()
	q := question{from, bytes.Clone(m.ID), bytes.Clone(wire.Get(m.Params, "_meta", "progressToken"))}
	h.questions[string(id)] = q
	if q.token != nil {
		text = wire.SetPath(text, id, "params", "_meta", "progressToken")
	}
	h.toClient.Send(wire.Set(from.member.showTask(text, relatedTask("params")...), "id", id))
}

func (h *hub) answerQuestion(id, response []byte) {
	if q, ok := h.questions[wire.Key(id)]; ok {
		delete(h.questions, wire.Key(id))
		q.link.asked--
		q.link.send(wire.Set(q.link.member.ownTask(response, relatedTask("result")...), "id", q.id))
	}
}

// dropQuestions sends the client the given cancellation for each question that matches.
func (h *hub) dropQuestions(cancellation []byte, match func(question) bool) {
	for id, q := range h.questions {
		if match(q) {
			delete(h.questions, id)
			q.link.asked--
			h.toClient.Send(wire.SetPath(cancellation, []byte(id), "params", "requestId"))
		}
	}
}
