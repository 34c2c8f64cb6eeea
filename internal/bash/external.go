//go:build unix

package bash

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/bash/fd"
)

const standardPath = "/bin:/usr/bin"

// candidates lists the files called name in the folders of path, spelled as
// path spells them.
func (sh *shell) candidates(name, path string, yield func(file string, runnable bool) bool) {
	dirs := strings.Split(path, ":")
	if strings.Contains(name, "/") {
		dirs = []string{""}
	} else if !sh.vars.Get("PATH").IsSet() && path == "" {
		dirs = strings.Split("/usr/local/bin:"+standardPath, ":")
	}
	for _, dir := range dirs {
		file := name
		if !strings.Contains(name, "/") {
			file = strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + name
		}
		abs := sh.abs(file)
		if info, err := os.Stat(abs); err == nil && !info.IsDir() && !yield(file, unix.Access(abs, unix.X_OK) == nil) {
			return
		}
	}
}

// findProgram returns the absolute path of the file that name would run, or "".
// As in bash, one that may not be run is better than none.
func (sh *shell) findProgram(name, path string) (found string) {
	sh.candidates(name, path, func(file string, runnable bool) bool {
		if runnable || found == "" {
			found = sh.abs(file)
		}
		return !runnable
	})
	return found
}

// abs makes a path absolute. Like the kernel, it follows links before "..".
func (sh *shell) abs(path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = strings.TrimSuffix(sh.lib.Dir, "/") + "/" + path
	}
	if i := strings.LastIndex(path+"/", "/../"); i >= 0 {
		dir, err := filepath.EvalSymlinks(path[:i+3])
		if err != nil {
			return path
		}
		path = dir + path[i+3:]
	}
	if clean := filepath.Clean(path); !strings.HasSuffix(path, "/") || clean == "/" {
		return clean
	}
	return filepath.Clean(path) + "/"
}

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
	meter, err := fd.NewMeter(sh.run.ctx, &sh.run.tasks, sh.fds[1])
	if err != nil {
		return 0, err
	}
	defer func() { sh.step.wrote(meter.Total()) }()

	argv := append([]string{cmp.Or(t.argv0, t.Args[0])}, t.Args[1:]...)
	attr := &os.ProcAttr{Dir: t.Dir, Env: t.environ(), Files: sh.fds.Files(meter.Input)}
	var proc *os.Process
	// A script just written is busy while another child, between fork and exec,
	// still has a copy of our descriptor for it.
	for wait := time.Millisecond; ; wait *= 2 {
		withUmask(sh.umask, func() { proc, err = os.StartProcess(t.Path, argv, attr) })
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

// environ is what the program is started with. $_ is its path, unless exec runs it.
func (t target) environ() []string {
	env := slices.DeleteFunc(append([]string{}, t.Env...), func(v string) bool { return strings.HasPrefix(v, "_=") })
	if t.replace {
		return env
	}
	return append(env, "_="+t.Path)
}

// script runs a file that has no #! line in a new shell, under the same hooks.
func (sh *shell) script(t target) int {
	sh.started(0)
	src, err := sh.readSource(t.Path)
	if err != nil {
		return sh.fail(126, "%s: %s", t.Args[0], reason(err))
	}
	if line, _, _ := bytes.Cut(src, []byte("\n")); bytes.IndexByte(line, 0) >= 0 {
		return sh.fail(126, "%s: cannot execute binary file: Exec format error", t.Args[0])
	}
	prog, err := load(string(src), t.Args[0])
	if err != nil {
		return sh.unloadable(err)
	}
	env := slices.DeleteFunc(slices.Clone(t.Env), func(v string) bool { return strings.HasPrefix(v, functionPrefix) })
	sub, err := sh.run.newShell(t.Dir, env, sh.fds.Clone())
	if err != nil {
		sub.fds.Close()
		return sh.fail(126, "%s: %s", t.Args[0], reason(err))
	}
	for name, fn := range sh.funcs {
		if fn.exported {
			sub.funcs[name] = fn
		}
	}
	sub.ctx, sub.depth, sub.umask, sub.steps = sh.ctx, sh.depth, sh.umask, sh.steps
	sub.name, sub.pid, sub.lib.Params = t.Args[0], sh.run.madeUpPID(), t.Args[1:]
	return sub.live(func() { sub.program(prog) })
}

// The umask belongs to the process, so a shell's own is put in place only for
// the moment in which it creates a file or a child.
var (
	umaskMu      sync.RWMutex
	processUmask = sync.OnceValue(func() fs.FileMode {
		mask := syscall.Umask(0o077)
		syscall.Umask(mask)
		return fs.FileMode(mask)
	})
)

func withUmask(mask fs.FileMode, do func()) {
	if mask == processUmask() {
		umaskMu.RLock()
		defer umaskMu.RUnlock()
	} else {
		umaskMu.Lock()
		defer umaskMu.Unlock()
		defer syscall.Umask(syscall.Umask(int(mask)))
	}
	do()
}
