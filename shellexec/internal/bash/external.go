//go:build unix

package bash

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash/fd"
)

func (sh *shell) external(t target) int {
	name := t.Args[0]
	if t.Path == "" {
		if !strings.Contains(name, "/") {
			return sh.fail(127, "%s: command not found", name)
		}
		_, err := os.Stat(sh.abs(name))
		if errors.Is(err, fs.ErrNotExist) {
			return sh.fail(127, "%s: %s", name, reason(err))
		}
		return sh.fail(126, "%s: %s", name, reason(cmp.Or[error](err, syscall.EISDIR)))
	}
	release, ok := sh.holdOutputs(t.Command)
	defer release()
	if !ok {
		return 1
	}
	status, err := sh.spawn(t)
	switch {
	case err == nil:
		return status
	case errors.Is(err, syscall.ENOEXEC):
		return sh.script(t)
	case !errors.Is(err, fs.ErrNotExist):
		return sh.fail(126, "%s: %s", name, reason(err))
	}
	if _, err := os.Stat(t.Path); err != nil { // it was hashed
		return sh.fail(127, "%s: %s", t.Path, reason(err))
	}
	if _, err := os.Stat(t.Dir); err != nil {
		return sh.fail(1, "%s: the working directory %s is gone; cd to another", name, t.Dir)
	}
	return sh.fail(127, "%s: cannot execute: required file not found", name)
}

// spawn runs a program to its end. The error is for one that did not start.
func (sh *shell) spawn(t target) (int, error) {
	meter, err := fd.NewMeter(sh.run.ctx, sh.run.tasks.start, sh.fds[1])
	if err != nil {
		return 0, err
	}
	defer func() { sh.step.wrote(meter.Total()) }()

	argv := append([]string{cmp.Or(t.argv0, t.Args[0])}, t.Args[1:]...)
	// With Sys set, os.StartProcess does not stat the folder first.
	attr := &os.ProcAttr{Sys: &syscall.SysProcAttr{}, Dir: t.Dir, Env: t.environ(), Files: sh.fds.Files(meter.Input)}
	var proc *os.Process
	// A script just written is busy while another child, between fork and exec,
	// still has a copy of our descriptor for it.
	for wait := time.Millisecond; ; wait *= 2 {
		withUmask(sh.umask, func() { proc, err = os.StartProcess(t.spelling(), argv, attr) })
		if !errors.Is(err, syscall.ETXTBSY) || wait > 100*time.Millisecond {
			break
		}
		time.Sleep(wait)
	}
	meter.Started()
	if err != nil {
		return 0, err
	}
	sh.started(proc.Pid)

	ctx := sh.ctx
	defer context.AfterFunc(sh.run.ctx, func() { _ = proc.Kill() })()
	defer context.AfterFunc(ctx, func() {
		if sig, ok := errors.AsType[killedBy](context.Cause(ctx)); ok {
			_ = proc.Signal(syscall.Signal(sig)) // it may have ended already
		}
	})()
	state, err := proc.Wait()
	if err != nil {
		return 0, err
	}
	sh.self.settle(ctx)
	sh.run.userTime.Add(int64(state.UserTime()))
	sh.run.sysTime.Add(int64(state.SystemTime()))
	status := state.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		return status.ExitStatus(), nil
	}
	if name := unix.SignalName(status.Signal()); sh.ignores(name) && sh.run.ctx.Err() == nil {
		sh.refuse(&Unsupported{"passing an ignored " + name + " on to a program, which has now died of it,", "run the trap and the program through bash -c '...'"})
	}
	if sig := status.Signal(); sig != syscall.SIGPIPE && sig != syscall.SIGINT && sh.sole == nil && ctx.Err() == nil {
		sh.fail(0, "%d %s%s %s", proc.Pid, strings.ToUpper(sig.String()[:1]), sig.String()[1:], t.Args[0])
	}
	return 128 + int(status.Signal()), nil
}

// spelling is the path that the program is started by, which a script sees as $0.
// A ".." after a name could be led elsewhere than Path, which was judged, by a link
// such as /proc/self/cwd. Bash's exec too uses the full path.
func (t target) spelling() string {
	if t.file == "" || t.replace || strings.Contains(strings.TrimLeft(t.file, "./"), "/../") {
		return t.Path
	}
	return t.file
}

// environ is what the program is started with. $_ is its path, unless exec runs it.
func (t target) environ() []string {
	env := slices.DeleteFunc(append([]string{}, t.Env...), func(v string) bool { return strings.HasPrefix(v, "_=") })
	if i := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "SHLVL=") }); i >= 0 && t.inPlace {
		level, _ := strconv.Atoi(env[i][len("SHLVL="):])
		env[i] = "SHLVL=" + strconv.Itoa(max(level-1, 0))
	}
	if t.replace {
		return env
	}
	return append(env, "_="+t.spelling())
}
