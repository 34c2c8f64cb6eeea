package stdio

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const (
	maxLoad = 256 << 20
	// A listener bounds the number of its requests, which is enough for those up to this size.
	smallRequest = 64 << 10
)

var (
	errMalformed = errors.New("it is not a JSON-RPC request")
	errLoad      = fmt.Errorf("the unanswered requests would pass the limit of %d MiB; "+
		"send it again once others are answered", maxLoad>>20)
)

// openRequests tracks the requests that have no answer yet, in both directions. It sees
// the listener's messages as they are written, a line at a time.
type openRequests struct {
	replies io.Writer
	limit   int

	mu    sync.Mutex
	open  map[string]openRequest // the client's, by the key of the id
	total int
	asked map[string]bool // the ids, as written, of the listener's
}

type openRequest struct {
	size      int  // 0 for a small one
	due       bool // the client waits for the answer
	cancelled bool
}

func newOpenRequests(replies io.Writer, limit int) *openRequests {
	return &openRequests{replies: replies, limit: limit, open: map[string]openRequest{}, asked: map[string]bool{}}
}

// admit notes a line of the client's, or returns why it must not be served. It
// reads ids as mcp-go does, which answers -0 with 0.
func (o *openRequests) admit(line []byte) error {
	var m struct {
		JSONRPC, Method string
		ID              mcp.RequestId
		Result          *json.RawMessage
	}
	size := len(line)
	if size <= smallRequest {
		size = 0
	}
	if err := json.Unmarshal(line, &m); err != nil || m.Method != "" && m.Result != nil {
		if size > 0 {
			return errMalformed // it might be queued, and get no answer that names it
		}
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case m.Method == "":
		delete(o.asked, string(jsonrpc.Get(jsonrpc.Trim(line), "id")))
	case m.ID.IsNil():
		key := idKey(jsonrpc.Get(jsonrpc.Trim(line), "params", "requestId"))
		if r, ok := o.open[key]; ok && m.Method == "notifications/cancelled" {
			o.open[key] = openRequest{size: r.size, cancelled: true}
		}
	case o.total+size > o.limit:
		return errLoad
	default:
		r, duplicate := o.open[m.ID.String()]
		r.due = r.due || !duplicate && m.Method != "subscriptions/listen"
		r.size += size
		o.open[m.ID.String()] = r
		o.total += size
	}
	return nil
}

func idKey(written []byte) string {
	var id mcp.RequestId
	if id.UnmarshalJSON(written) != nil {
		return ""
	}
	return id.String()
}

// Write passes on a message of the listener's, unless it answers a cancelled request.
func (o *openRequests) Write(line []byte) (int, error) {
	m, _ := jsonrpc.Parse(jsonrpc.Trim(line))
	var r openRequest
	o.mu.Lock()
	switch key := idKey(m.ID); {
	case m.IsRequest():
		o.asked[string(m.ID)] = true
	case m.IsResponse():
		r = o.open[key]
		o.total -= r.size
		delete(o.open, key)
	}
	o.mu.Unlock()
	if r.cancelled {
		return len(line), nil
	}
	return o.replies.Write(line)
}

// afterEnd is for when the client's input has ended. It reports whether a reply is still
// due, and returns a line that fails one of the listener's own requests, if any is open.
func (o *openRequests) afterEnd() (line []byte, due bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id := range o.asked {
		delete(o.asked, id)
		return append(jsonrpc.Error([]byte(id), mcp.INTERNAL_ERROR, "the client's input has ended"), '\n'), true
	}
	for _, r := range o.open {
		due = due || r.due
	}
	return nil, due
}
