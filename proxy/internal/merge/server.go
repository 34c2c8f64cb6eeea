package merge

import (
	"bytes"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

// A serverRequest is a request from a server to the client.
type serverRequest struct {
	member    *member
	id, token []byte // as the server wrote them; the progress token may be nil
}

// fromServer handles one line from the server.
func (m *member) fromServer(line []byte, tooLong error) {
	for _, message := range jsonrpc.ParseLine(line, tooLong) {
		switch c := m.hub.calls[parseID(message.ID)]; {
		case m.caller.Take(message):
		case message.IsResponse():
			if c != nil && c.member == m && c.sent {
				m.respond(c, message)
			}
		case message.Fault != nil:
		case message.IsRequest():
			m.askClient(message)
		case message.Method != "":
			m.notifyClient(message)
		}
	}
}

// respond passes on the server's response to c.
func (m *member) respond(c *call, response *jsonrpc.Message) {
	text := response.Text
	switch {
	case response.Fault != nil:
		text = jsonrpc.Errorf(c.ID, mcp.INTERNAL_ERROR, "sinkguard did not forward the response: %v", response.Fault)
	case c.Method == "resources/subscribe" && response.Result != nil:
		m.subscriptions[c.uri] = jsonrpc.Set(nil, "uri", jsonrpc.Quote(c.uri))
	case c.Method == "completion/complete" && response.Result == nil && !m.hasCapability("completions"):
		// The client asked because another server completes.
		text = jsonrpc.Result(c.ID, []byte(`{"completion":{"values":[]}}`))
	default:
		m.rememberLinks(response.Result)
	}
	c.finish(jsonrpc.Set(m.toClientTasks(c.Method, text), "id", c.ID))
}

// rememberLinks notes the resources that a result names, since no list need have them, and
// whether it starts a task.
func (m *member) rememberLinks(result []byte) {
	m.hasTasks = m.hasTasks || jsonrpc.Get(result, "task", "taskId") != nil
	blocks, _ := jsonrpc.Elements(jsonrpc.Get(result, "content"))
	messages, _ := jsonrpc.Elements(jsonrpc.Get(result, "messages"))
	for _, message := range messages {
		blocks = append(blocks, jsonrpc.Get(message, "content"))
	}
	for _, block := range blocks {
		for _, uri := range [][]byte{jsonrpc.Get(block, "uri"), jsonrpc.Get(block, "resource", "uri")} {
			if uri != nil && len(uri) <= maxRememberedKey && m.hasCapability("resources") {
				m.hub.linked.Add(jsonrpc.Text(uri), m)
			}
		}
	}
}

// notifyClient passes on a notification from the server.
func (m *member) notifyClient(n *jsonrpc.Message) {
	switch {
	case n.Method == jsonrpc.MethodCancelled:
		id := jsonrpc.Key(jsonrpc.Get(n.Params, "requestId"))
		m.cancelRequests(n.Text, func(q serverRequest) bool { return jsonrpc.Key(q.id) == id })
	case n.Method == methodProgress && !m.ownsProgressToken(jsonrpc.Key(jsonrpc.Get(n.Params, "progressToken"))):
	case !m.ready && slices.ContainsFunc(kinds, func(k *kind) bool { return k.notification == n.Method }):
	case n.Method == "notifications/tasks/status":
		m.hub.toClient.Send(m.toClientTask(n.Text, "params", "taskId"))
	default:
		if n.Method == resources.notification {
			m.lists[resources].current = false
		}
		m.hub.toClient.Send(m.toClientTask(n.Text, relatedTask("params")...))
	}
}

// ownsProgressToken reports whether a progress token can be one that this server was given.
// The token of a task outlives its request.
func (m *member) ownsProgressToken(key string) bool {
	hasToken := func(c *call) bool { return c.member == m && c.token == key }
	return m.hasTasks || key != "" && m.hub.callsWhere(hasToken) != nil
}

// askClient passes a server's request on. Our id for it also serves as its progress
// token, since two servers may choose the same one.
func (m *member) askClient(request *jsonrpc.Message) {
	if m.openRequests >= maxOpen {
		m.send(jsonrpc.Errorf(request.ID, mcp.INTERNAL_ERROR,
			"the client has left %d of this server's requests unanswered", maxOpen))
		return
	}
	m.openRequests++
	id, text, token := m.hub.newID(), request.Text, jsonrpc.Get(request.Params, "_meta", "progressToken")
	m.hub.serverRequests[id] = serverRequest{m, bytes.Clone(request.ID), bytes.Clone(token)}
	if token != nil {
		text = jsonrpc.SetPath(text, id.json(), "params", "_meta", "progressToken")
	}
	m.hub.toClient.Send(jsonrpc.Set(m.toClientTask(text, relatedTask("params")...), "id", id.json()))
}

func (h *hub) answerServer(id, response []byte) {
	if q, ok := h.serverRequests[parseID(id)]; ok {
		delete(h.serverRequests, parseID(id))
		q.member.openRequests--
		q.member.send(jsonrpc.Set(q.member.toServerTask(response, relatedTask("result")...), "id", q.id))
	}
}

// cancelRequests sends the client the given cancellation for each of the server's requests that matches.
func (m *member) cancelRequests(cancellation []byte, match func(serverRequest) bool) {
	for id, q := range m.hub.serverRequests {
		if q.member == m && match(q) {
			delete(m.hub.serverRequests, id)
			m.openRequests--
			m.hub.toClient.Send(jsonrpc.SetPath(cancellation, id.json(), "params", "requestId"))
		}
	}
}

// A task is one that a server runs. The client knows it by the server's id, unless
// another server's task had that first: then the id gets the server's prefix.
type task struct {
	member *member
	id     string // as the server knows it
}

// relatedTask returns where a message names the task that it belongs to.
func relatedTask(body string) []string {
	return []string{body, "_meta", "io.modelcontextprotocol/related-task", "taskId"}
}

// toClientTask gives the task at path, if there is one, the id that the client sees.
func (m *member) toClientTask(text []byte, path ...string) []byte {
	own := task{m, jsonrpc.Text(jsonrpc.Get(text, path...))}
	if own.id == "" || len(own.id) > maxRememberedKey {
		return text
	}
	id := own.id
	for holder, taken := m.hub.tasks.Get(id); taken && holder != own; holder, taken = m.hub.tasks.Get(id) {
		id = rules.ToolPrefix(m.Name) + id
	}
	m.hub.tasks.Add(id, own)
	if id == own.id {
		return text
	}
	return jsonrpc.SetPath(text, jsonrpc.Quote(id), path...)
}

// toClientTasks is toClientTask for each place in the response to method.
func (m *member) toClientTasks(method string, response []byte) []byte {
	response = m.toClientTask(response, relatedTask("result")...)
	if method == "tasks/get" || method == "tasks/cancel" {
		return m.toClientTask(response, "result", "taskId")
	}
	return m.toClientTask(response, "result", "task", "taskId")
}

// toServerTask undoes toClientTask in a message for m.
func (m *member) toServerTask(text []byte, path ...string) []byte {
	id := jsonrpc.Text(jsonrpc.Get(text, path...))
	if t, _ := m.hub.tasks.Get(id); t.member == m && t.id != id {
		return jsonrpc.SetPath(text, jsonrpc.Quote(t.id), path...)
	}
	return text
}
