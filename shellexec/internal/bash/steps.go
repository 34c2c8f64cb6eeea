//go:build unix

package bash

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxSteps      = 100
	maxStepLength = 200
)

// A stepLog keeps the first steps of a script. It is a tree, so that commands
// which run side by side are still listed in the order they were written.
type stepLog struct {
	mu    sync.Mutex
	count int
	root  step
}

// A step is either a command or a branch that holds a subshell's steps.
type step struct {
	command  string
	direct   bool
	start    time.Time
	size     atomic.Int64
	duration atomic.Int64
	children []*step
}

// add appends a command, or a branch if command is empty. Once the log is full
// it returns nil. A branch's place is paid for when it is added, so a busy stage
// cannot crowd out the first command of the next.
func (l *stepLog) add(parent *step, command string, direct bool) *step {
	if parent == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if parent == &l.root || len(parent.children) > 0 {
		if l.count == maxSteps {
			return nil
		}
		l.count++
	}
	if len(command) > maxStepLength {
		command = strings.ToValidUTF8(command[:maxStepLength-len("…")], "") + "…"
	}
	s := &step{command: command, direct: direct, start: time.Now()}
	parent.children = append(parent.children, s)
	return s
}

func (s *step) wrote(n int64) {
	if s != nil {
		s.size.Add(n)
	}
}

func (s *step) end() {
	if s != nil {
		s.duration.Store(int64(time.Since(s.start)))
	}
}

func (l *stepLog) list() []Step {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.root.flatten(nil)
}

func (s *step) flatten(list []Step) []Step {
	if s.command != "" {
		list = append(list, Step{s.command, s.size.Load(), s.direct, time.Duration(s.duration.Load())})
	}
	for _, child := range s.children {
		list = child.flatten(list)
	}
	return list
}
