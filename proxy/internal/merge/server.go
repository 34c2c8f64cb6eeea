package merge

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// fromServer handles one line from the server.
func (l *link) fromServer(line []byte, tooLong error) {
	messages, _ := jsonrpc.Split(line)
	for _, text := range messages {
		m, ok := jsonrpc.Parse(text)
		switch {
		case !ok:
		case m.IsResponse():
			r := l.pending[jsonrpc.Key(m.ID)]
			if r != nil && tooLong != nil {
				l.fail(r, "sinkguard did not forward the response: "+tooLong.Error())
			} else if r != nil {
				l.forget(r)
				r.done(text, true)
			}
		case tooLong != nil:
		case m.IsRequest():
			l.hub.forwardToClient(l, text, &m)
		case m.Method != "":
			l.notification(text, &m)
		}
	}
}

// notification passes on a notification from the server.
func (l *link) notification(text []byte, m *jsonrpc.Message) {
	switch {
	case m.Method == methodCancelled:
		id := jsonrpc.Key(jsonrpc.Get(m.Params, "requestId"))
		l.hub.cancelServerRequests(text, func(q serverRequest) bool { return q.link == l && jsonrpc.Key(q.id) == id })
	case m.Method == methodProgress && !l.ownsProgressToken(jsonrpc.Get(m.Params, "progressToken")):
	case !l.ready && slices.ContainsFunc(kinds, func(k *kind) bool { return k.notification == m.Method }):
	case m.Method == "notifications/tasks/status":
		l.hub.toClient.Send(l.member.toClientTask(text, "params", "taskId"))
	default:
		if m.Method == resources.notification {
			l.member.lists[resources].current = false
		}
		l.hub.toClient.Send(l.member.toClientTask(text, relatedTask("params")...))
	}
}

// ownsProgressToken reports whether a progress token can be one that this server was given.
// The token of a task outlives its request.
func (l *link) ownsProgressToken(token []byte) bool {
	for _, r := range l.pending {
		if r.token != nil && jsonrpc.Key(r.token) == jsonrpc.Key(token) {
			return true
		}
	}
	return l.hasTasks
}
