//go:build !linux

package inotify

import "time"

// Watcher does not exist on this system.
type Watcher struct{}

// New returns nil.
func New() *Watcher { return nil }

// Add does nothing.
func (*Watcher) Add(_, _ string, _ ...Event) (bool, error) { return false, nil }

// Len returns 0.
func (*Watcher) Len() int { return 0 }

// Read returns false.
func (*Watcher) Read(func(string, Event)) bool { return false }

// Wait returns false.
func (*Watcher) Wait(time.Duration) bool { return false }

// Close does nothing.
func (*Watcher) Close() {}
