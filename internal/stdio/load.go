package stdio

import (
	"fmt"
	"io"
	"sync"

	"github.com/sinkguard/sinkguard/internal/wire"
)

const (
	maxLoad = 256 << 20
	// A listener bounds the number of its requests, which is enough for those up to this size.
	smallRequest = 64 << 10
)

var errLoad = fmt.Errorf("the unanswered requests would pass the limit of %d MiB; send it again once others are answered", maxLoad>>20)

// load counts the bytes of the large requests that have no answer yet. It sees
// the answers as the listener writes them, a line at a time.
type load struct {
	replies io.Writer

	mu    sync.Mutex
	sizes map[string]int // by the key of the id
	total int
}

// admit counts a line of the client's, or returns errLoad.
func (l *load) admit(line []byte) error {
	if len(line) <= smallRequest {
		return nil
	}
	m, _ := wire.Parse(wire.Trim(line))
	if !m.IsRequest() || string(m.ID) == "null" || m.Result != nil { // no answer will come
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total+len(line) > maxLoad {
		return errLoad
	}
	l.sizes[wire.Key(m.ID)] += len(line)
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
	switch m, _ := wire.Parse(wire.Trim(line)); {
	case m.Method != "":
	case m.ID == nil || string(m.ID) == "null":
		// It answers a request that could not be read, and none may be counted for good.
		clear(l.sizes)
		l.total = 0
	default:
		key := wire.Key(m.ID)
		l.total -= l.sizes[key]
		delete(l.sizes, key)
	}
}
