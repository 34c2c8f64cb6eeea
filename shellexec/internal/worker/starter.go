//go:build unix

package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
)

// A starter is the thread from which the worker starts every process. The listener
// covers that thread and what it starts, and so none of the worker's own files.
type starter struct {
	work     chan func()
	done     chan struct{}
	busy     bool
	children *os.File
	orphans  *os.File // the children of the main thread, which adopts them
}

func newStarter() *starter {
	s := &starter{work: make(chan func()), done: make(chan struct{})}
	thread := make(chan int)
	go func() {
		runtime.LockOSThread() // for good
		thread <- threadID()
		for f := range s.work {
			f()
			s.done <- struct{}{}
		}
	}()
	s.children, s.orphans = openChildren(os.Getpid(), <-thread), openChildren(os.Getpid(), os.Getpid())
	return s
}

// do runs f on the thread. f may call do, which then costs no change of threads.
func (s *starter) do(f func()) {
	if s.busy {
		f()
		return
	}
	s.busy = true
	s.work <- f
	<-s.done
	s.busy = false
}

// isAlone reports whether b is the worker's only process.
func (sh *shell) isAlone(b *bash) bool {
	var found []string
	for _, file := range []*os.File{b.children, sh.starter.children, sh.starter.orphans} {
		var buffer [64]byte // two are too many
		n, err := file.ReadAt(buffer[:], 0)
		if !errors.Is(err, io.EOF) {
			return len(proc.Descendants(os.Getpid(), nil)) == 1
		}
		found = append(found, strings.Fields(string(buffer[:n]))...)
	}
	return len(found) == 1
}

// openChildren returns the file in which Linux lists the children of a thread, or nil.
// It is far quicker to read than all of /proc.
func openChildren(pid, thread int) *os.File {
	file, _ := os.Open(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))
	return file
}
