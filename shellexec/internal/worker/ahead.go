//go:build unix

package worker

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

const (
	// aheadDelay lets the server send its result before the next bash competes with it.
	aheadDelay = time.Millisecond
	// shortScript is how long the server waits for bash's own report. For a script
	// that takes longer, the detour through the worker does not count.
	shortScript = 20 * time.Millisecond
	// pipeRoom is what an empty pipe takes without a reader.
	pipeRoom = 4096
	// procFiles is the length of a complete [waitingBash.proc].
	procFiles = 4
)

// A waitingBash is the server's hold on the bash that a worker has started ahead. The
// server hands it a script directly, and learns of a short script's end from bash itself:
// waking the worker, and waiting for bash to exit, would take longer than the script.
type waitingBash struct {
	preamble, report *os.File // our ends of its descriptors 3 and 4
	// proc is its directory in /proc, and then the lists of the worker's processes.
	// It falls short if the kernel has no such lists, or we have no room for them.
	proc []*os.File
	dir  os.FileInfo // in which it was started
}

func (b *waitingBash) close() {
	ipc.CloseAll(append(b.proc, b.preamble, b.report)...)
}

// feed gives bash a call's script, and fails if bash is gone.
func (b *waitingBash) feed(setup *Setup, call *Call) error {
	text := preamble(setup, call, call.Stages[0].Text)
	if dir, err := os.Stat(call.Dir); err != nil || call.Dir != setup.Root || !os.SameFile(dir, b.dir) {
		text = changeDir(call.Dir) + text
	}
	if !call.EndsAtOnce || len(b.proc) < procFiles {
		text = noReport + text
	}
	pipe := b.preamble
	b.preamble = nil
	n, err := pipe.WriteString(text[:min(len(text), pipeRoom)])
	if err != nil || n == len(text) {
		ipc.CloseAll(pipe)
		return err
	}
	go func() { // a bash that another call has stopped must not hold up a timeout
		_, _ = pipe.WriteString(text[n:]) // if bash has died, its status says so
		ipc.CloseAll(pipe)
	}()
	return nil
}

// await returns the script's status if it ends soon and leaves no other process. Otherwise bash goes on to exit.
//
// A script can forge the report, so bash is stopped before the processes are counted. A stop lets a fork
// that has begun go through, and only a kill does not. Since dying takes time from the server, a bash
// that cannot write is killed later.
func (b *waitingBash) await(readOnly bool) (status int, ended bool) {
	var report [8]byte
	_ = b.report.SetReadDeadline(time.Now().Add(shortScript)) // it fails only once closed
	n, _ := b.report.Read(report[:])
	if status, err := strconv.ParseUint(strings.TrimSpace(string(report[:n])), 10, 8); err == nil {
		if b.aloneAfter(syscall.SIGSTOP) && (readOnly || b.aloneAfter(syscall.SIGKILL)) {
			return int(status), true
		}
		_ = signalProcess(b.proc[0], syscall.SIGCONT) // if it is gone, the worker says so
	}
	_, _ = b.report.WriteString("\n") // its leave to exit, unless it has
	return 0, false
}

// aloneAfter signals bash, and reports whether it is then the worker's only process.
func (b *waitingBash) aloneAfter(signal syscall.Signal) bool {
	if signalProcess(b.proc[0], signal) != nil {
		return false
	}
	count, ok := countProcesses(b.proc[1:])
	return ok && count == 1
}

// refuseAll stands in for a call that has its result, until the worker has cleaned up after it.
var refuseAll = &Task{
	Call:   Call{Stages: make([]Stage, 1), Started: true},
	Ignore: func(string, bool) bool { return false },
	OnExec: func(*intercept.Exec, map[string]string) bool { return false },
	OnFile: func(*intercept.File) error { return os.ErrPermission },
}

// prepareSoon has the next call's bash started, once the server is idle or that call comes.
// stopped is the last call's, if await has left it so.
func (c *client) prepareSoon(stopped *waitingBash) {
	c.prepare = sync.OnceFunc(func() {
		c.conn.SetDeadline(time.Now().Add(startLimit))
		defer c.conn.SetDeadline(time.Time{})
		if stopped != nil {
			_ = signalProcess(stopped.proc[0], syscall.SIGKILL) // it may be gone
			stopped.close()
			if outcome, err := c.exchange(refuseAll); err != nil || !outcome.Reusable {
				c.conn.Close() // the next call takes another worker
				return
			}
			c.setTask(nil)
		}
		c.ahead = c.startAhead()
	})
	time.AfterFunc(aheadDelay, c.prepare)
}

// startAhead returns nil after an error, which the next call meets again.
func (c *client) startAhead() *waitingBash {
	b := new(waitingBash)
	b.dir, _ = os.Stat(c.setup.Root) // bash cannot start without it
	var preamble, report *os.File
	var err error
	if preamble, b.preamble, err = pipe(); err == nil {
		b.report, report, err = socketPair()
	}
	defer ipc.CloseAll(preamble, report)
	if err == nil {
		_ = c.conn.Send(request{Ahead: true}, preamble, report) // a worker that is gone shows in the reply
		if _, b.proc, err = c.conn.Recv(); err == nil {
			return b
		}
		c.conn.Close()
	}
	b.close()
	return nil
}

// socketPair returns connected sockets, of which ours takes deadlines.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := ipc.Sockets()
	if err != nil {
		return nil, nil, err
	}
	err = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), err
}
