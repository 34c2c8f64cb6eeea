//go:build unix

package worker

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/internal/proc"
)

// A starter is the thread from which the worker starts every process. The listener
// covers that thread and what it starts, and so none of the worker's own files.
type starter struct {
	work     chan func()
	done     chan struct{}
	busy     bool
	children childList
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
	s.children = openChildList(<-thread)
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

// hasChildBut reports whether the worker has a child other than pid.
func (s *starter) hasChildBut(pid int) bool {
	if pids, ok := s.children.read(); ok {
		return slices.ContainsFunc(pids, func(child string) bool { return child != strconv.Itoa(pid) })
	}
	return len(proc.Descendants(os.Getpid(), func(child int) bool { return child == pid })) > 0
}

// A childList holds the files in which Linux lists the children of the starter,
// and of the main thread, which adopts orphans. They are far quicker to read than
// all of /proc.
type childList []*os.File

func openChildList(thread int) (list childList) {
	for _, id := range []int{thread, os.Getpid()} {
		file, err := os.Open("/proc/self/task/" + strconv.Itoa(id) + "/children")
		if err != nil {
			return nil
		}
		list = append(list, file)
	}
	return list
}

// read returns at least the first few children of each thread.
func (l childList) read() (pids []string, ok bool) {
	var buffer [64]byte
	for _, file := range l {
		n, err := file.ReadAt(buffer[:], 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, false
		}
		pids = append(pids, strings.Fields(string(buffer[:n]))...)
	}
	return pids, l != nil
}
