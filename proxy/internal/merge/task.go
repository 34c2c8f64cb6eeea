package merge

import (
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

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
	if m.hub.tasks.Add(id, own); id == own.id {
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
