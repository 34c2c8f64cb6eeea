package proxy

import (
	"bytes"
	"slices"
	"sync"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

// maxListSize bounds the bytes held for tool lists that are not yet whole.
const maxListSize = 64 << 20

// A listCollector puts together the pages of the upstream's tools as they pass, for
// Config.OnTools. Only the goroutine that reads the upstream calls addPage.
type listCollector struct {
	onTools func(definitions [][]byte)

	reported bool                // the current list has gone to onTools
	earlier  map[string][][]byte // the pages so far, by the next page's cursor
	size     int

	mu   sync.Mutex
	last chan struct{} // closed when every call of onTools so far has returned
}

// wants reports whether addPage needs a message. req is the request that m
// answers, if any.
func (w *listCollector) wants(m *jsonrpc.Message, req request) bool {
	if m.Method == methodListChanged {
		w.reported = false
	}
	return w.onTools != nil && !w.reported && req.method == methodList && jsonrpc.IsObject(m.Result)
}

// addPage stores the page that answers cursor, and reports the list once it is whole.
func (w *listCollector) addPage(cursor string, page []byte) {
	pages, fromStart := w.earlier[cursor]
	if !fromStart && cursor != "" {
		return
	}
	if w.size += len(page); w.size > maxListSize || w.earlier == nil {
		w.earlier, w.size = map[string][][]byte{}, len(page)
		if cursor != "" {
			return
		}
	}
	pages = append(slices.Clip(pages), bytes.Clone(page))
	if next := nextCursor(page); next != "" {
		delete(w.earlier, cursor)
		w.earlier[next] = pages
		return
	}
	w.reported, w.earlier, w.size = true, nil, 0
	before, done := w.finished(), make(chan struct{})
	w.mu.Lock()
	w.last = done
	w.mu.Unlock()
	go func() {
		defer close(done)
		<-before
		var definitions [][]byte
		for _, page := range pages {
			tools, _ := jsonrpc.Elements(jsonrpc.Get(page, "tools"))
			definitions = append(definitions, tools...)
		}
		w.onTools(definitions)
	}()
}

// finished returns a channel that is closed once onTools has had every list so far.
func (w *listCollector) finished() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		w.last = make(chan struct{})
		close(w.last)
	}
	return w.last
}
