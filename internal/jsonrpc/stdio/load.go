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
	errLoad      = fmt.Errorf("the unanswered requests would pass the limit of %d MiB; send it again once others are answered", maxLoad>>20)
)

// load counts the bytes of the large requests that have no answer yet. It sees
// the answers as the listener writes them, a line at a time.
type load struct {
	replies io.Writer
	limit   int

	mu    sync.Mutex
	sizes map[string]int // by the key of the id
	total int
}

// admit counts a line of the client's, or returns why it must not be served. It
// reads ids as mcp-go does, which answers -0 with 0.
func (l *load) admit(line []byte) error {
	if len(line) <= smallRequest {
		return nil
	}
	var m struct {
		JSONRPC, Method string
		ID              mcp.RequestId
		Result          *json.RawMessage
	}
	switch err := json.Unmarshal(line, &m); {
	case err != nil, m.Method != "" && m.Result != nil:
		return errMalformed // it might be queued, and get no answer that names it
	case m.Method == "", m.ID.IsNil():
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total+len(line) > l.limit {
		return errLoad
	}
	l.sizes[m.ID.String()] += len(line)
	l.total += len(line)
	return nil
}

func (l *load) Write(line []byte) (int, error) {
	l.release(line)
	return l.replies.Write(line)
}

func (l *load) release(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total == 0 {
		return
	}
	var id mcp.RequestId
	if m, _ := jsonrpc.Parse(line); m.IsResponse() && id.UnmarshalJSON(m.ID) == nil {
		l.total -= l.sizes[id.String()]
		delete(l.sizes, id.String())
	}
}
