//go:build unix

package worker

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// A pipeline runs the stages of one call, and measures each. A script that is not
// a plain pipeline is a single stage.
type pipeline struct {
	*shell
	call *Call
	Outcome
}

// run runs the stages from first on. A stage with an input limit starts only once
// those before it have ended, so that too much input leaves its files untouched.
func (p *pipeline) run(first int, files stdio) error {
	stages := p.call.Stages
	held := slices.IndexFunc(stages[first+1:], func(s Stage) bool { return s.InputLimit > 0 })
	if held < 0 {
		return p.runTogether(first, len(stages), files)
	}
	held += first + 1
	r, w, err := pipe()
	if err != nil {
		return err
	}
	limit, input := stages[held].InputLimit, make(chan []byte)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(r, limit+1)) // a pipe gives no errors
		ipc.CloseAll(r)
		input <- data
	}()
	err = p.runTogether(first, held, stdio{files[0], w, files[2]})
	ipc.CloseAll(w)
	data := <-input
	if p.Steps[held-1].OutputSize = int64(len(data)); err != nil || p.stopped.Load() {
		return err
	} else if int64(len(data)) > limit {
		return &refusedError{Oversize(limit)}
	}
	if files[0], w, err = pipe(); err != nil {
		return err
	}
	defer ipc.CloseAll(files[0])
	go func() {
		_, _ = w.Write(data) // the stage need not read it all
		ipc.CloseAll(w)
	}()
	return p.run(held, files)
}

// runTogether starts the stages from first up to end, and waits for them.
func (p *pipeline) runTogether(first, end int, files stdio) (err error) {
	var relays sync.WaitGroup
	running := map[int]int{} // stage by process id
	startAll := func() {
		stdin := files[0]
		for i := first; i < end && err == nil; i++ {
			own, next := stdio{stdin, files[1], files[2]}, (*os.File)(nil)
			if i < end-1 {
				own[1], next, err = link(&relays, &p.Steps[i].OutputSize)
			}
			if err == nil {
				var pid int
				if pid, err = p.start(p.call.Stages[i], own); err == nil {
					running[pid] = i
				}
			}
			if i < end-1 {
				ipc.CloseAll(own[1])
			}
			if i > first {
				ipc.CloseAll(stdin)
			}
			stdin = next
		}
		ipc.CloseAll(stdin)
	}
	began := time.Now()
	if end-first > 1 {
		p.starter.do(startAll)
	} else {
		startAll() // the bash that is waiting needs no starter
	}
	for len(running) > 0 {
		var status syscall.WaitStatus
		pid, waitErr := syscall.Wait4(-1, &status, 0, nil)
		if waitErr != nil && !errors.Is(waitErr, syscall.EINTR) {
			return os.NewSyscallError("wait4", waitErr)
		}
		i, isStage := running[pid]
		if delete(running, pid); !isStage {
			p.reaped(pid, status)
			continue
		}
		if p.Steps[i].Duration = time.Since(began); i == end-1 {
			if p.ExitCode = status.ExitStatus(); status.Signaled() {
				p.ExitCode = 128 + int(status.Signal())
			}
		}
	}
	relays.Wait()
	return err
}

// start runs a program directly if the server judged the file that bash would find.
// Bash takes every other stage, and words the error for one that cannot start.
func (p *pipeline) start(stage Stage, files stdio) (pid int, err error) {
	if p.call.Started {
		pid, p.ahead = p.ahead, 0
		return pid, nil
	}
	if stage.Path != "" && !p.call.ExportsFunction() {
		env := p.call.Env.apply(p.Env)
		if LookPath(stage.Args[0], env["PATH"], p.call.Dir) == stage.Path {
			env["PWD"], env["_"], env["SHLVL"] = p.call.Dir, stage.Path, cmp.Or(env["SHLVL"], "1")
			if pid, err = p.spawn(stage.Path, p.call.Dir, stage.Args, Environ(env), files); err == nil {
				return pid, nil
			}
		}
	}
	return p.startBash(p.call, stage.Text, files)
}

// link returns the two ends of a pipe that adds what passes through it to *size.
func link(relays *sync.WaitGroup, size *int64) (w, r *os.File, err error) {
	src, w, err := pipe()
	if err != nil {
		return nil, nil, err
	}
	r, dst, err := pipe()
	if err != nil {
		ipc.CloseAll(src, w)
		return nil, nil, err
	}
	relays.Go(func() { *size = relay(src, dst) })
	return w, r, nil
}

// relay moves bytes until either end is closed, and then closes the other, as if
// the two were one pipe.
func relay(src, dst *os.File) (total int64) {
	const bulkAfter = 256 << 10
	defer ipc.CloseAll(src, dst)
	for bulk := false; ; {
		ends := []unix.PollFd{{Fd: int32(src.Fd()), Events: unix.POLLIN}, {Fd: int32(dst.Fd())}}
		_, err := unix.Poll(ends, -1)
		var n int64
		if err == nil && ends[1].Revents == 0 {
			n, err = move(src, dst)
		}
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return total
		}
		if total += n; total >= bulkAfter && total-n < bulkAfter {
			bulk = enlarge(src) && enlarge(dst)
		}
		if bulk && n < bulkAfter/2 { // let the pipe fill, rather than wake for each small write
			_, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 100})
		}
	}
}
