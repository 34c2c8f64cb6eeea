package shellexec

import (
	"slices"
	"sync"
)

// maxFindings bounds what one result is told of.
const maxFindings = 32

// findings gathers distinct strings from notices, for the call's next result. It is
// safe for concurrent use.
type findings struct {
	mu    sync.Mutex
	items []string
	ever  bool
}

func (f *findings) add(items ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, item := range items {
		if f.ever = true; len(f.items) < maxFindings && !slices.Contains(f.items, item) {
			f.items = append(f.items, item)
		}
	}
}

// take returns what was added since the last take.
func (f *findings) take() (items []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	items, f.items = f.items, nil
	return items
}

// any reports whether anything was ever added.
func (f *findings) any() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ever
}
