//go:build !linux

package journal

import (
	"errors"
	"time"
)

// Only Linux has a listener, so nothing else needs a watcher.
type watcher struct{}

func newWatcher() (*watcher, error)            { return nil, errors.ErrUnsupported }
func (*watcher) add(_, _ string) error         { return nil }
func (*watcher) read(func(string, event)) bool { return false }
func (*watcher) wait(time.Duration) bool       { return false }
func (*watcher) close()                        {}
