//go:build unix

package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/proc"
)

// A starter is the thread from which the worker starts every process. The listener
// covers that thread and what it starts, and so none of the worker's own files.
type starter struct {
	work     chan func()
	done     chan struct{}
	busy     bool
	thread   int
	children []*os.File
}

func newStarter() *starter {
	s := &starter{work: make(chan func()), done: make(chan struct{})}
	thread := make(chan int)
	go func() {
		runtime.LockOSThread() // for good
		proc.RestoreTimers()
		thread <- threadID()
		for f := range s.work {
			f()
			s.done <- struct{}{}
		}
	}()
	s.thread = <-thread
	s.children = s.openChildren()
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

// openChildren opens the lists of the starter's children, and of the main thread's, which adopts orphans.
func (s *starter) openChildren() []*os.File {
	return []*os.File{openChildren(os.Getpid(), s.thread), openChildren(os.Getpid(), os.Getpid())}
}

// openChildren returns the file in which Linux lists the children of a thread, or nil.
// It is far quicker to read than all of /proc.
func openChildren(pid, thread int) *os.File {
	return openProc(pid, fmt.Sprint("task/", thread, "/children"))
}

func openProc(pid int, name string) *os.File {
	file, _ := os.Open(fmt.Sprint("/proc/", pid, "/", name))
	return file
}

// countProcesses counts the first few entries of each list of children.
func countProcesses(lists []*os.File) (count int, ok bool) {
	for _, list := range lists {
		var buffer [64]byte
		n, err := list.ReadAt(buffer[:], 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, false
		}
		count += bytes.Count(buffer[:n], []byte(" ")) // one follows each
	}
	return count, true
}
