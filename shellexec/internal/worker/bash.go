//go:build unix

package worker

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/script"
)

// A bash is a process that waits for its preamble: the commands that give it the
// session's state and its script. Each runs one script.
type bash struct {
	pid              int
	preamble, status *os.File // our ends of its descriptors 3 and 4
	children         *os.File // see openChildren
	dir              string   // where it was started
	dirInfo          os.FileInfo
}

// startBash starts a bash that runs command after its preamble.
func (sh *shell) startBash(command, dir string, files stdio) (_ *bash, err error) {
	b := &bash{dir: dir}
	b.dirInfo, _ = os.Stat(dir) // bash cannot start without it
	var preamble, status *os.File
	if preamble, b.preamble, err = pipe(); err == nil {
		b.status, status, err = pipe()
	}
	if err == nil {
		env := append(slices.Clip(sh.bashEnv), "PWD="+dir)
		b.pid, err = sh.spawn(sh.Bash, dir, bashArgs(command), env, files, preamble, status)
	}
	if ipc.CloseAll(preamble, status); err != nil {
		b.close()
		return nil, &os.PathError{Op: "start", Path: sh.Bash, Err: err}
	}
	return b, nil
}

func (b *bash) close() { ipc.CloseAll(b.preamble, b.status, b.children) }

// send gives bash its preamble, to be run in dir, and fails if bash is gone.
func (b *bash) send(preamble, dir string, mayPark bool) error {
	defer ipc.CloseAll(b.preamble)
	if info, err := os.Stat(dir); err != nil || dir != b.dir || !os.SameFile(info, b.dirInfo) {
		preamble = "cd -- " + quote(dir) + " || exit; unset OLDPWD; export OLDPWD\n" + preamble
	}
	if !mayPark {
		preamble = "exec 3<&- 4>&-; " + preamble
	}
	_, err := b.preamble.WriteString(preamble)
	return err
}

// replaceBash ends a parked bash, and starts the next call's, so that the call waits for neither.
func (sh *shell) replaceBash() {
	if b := sh.parked; b != nil {
		_ = syscall.Kill(b.pid, syscall.SIGKILL) // it is reaped with the next call
		sh.parked = nil
	}
	if sh.ahead, _ = sh.startBash(waiter, sh.Root, sh.stdio); sh.ahead != nil { // that call meets any error again
		sh.ahead.children = openChildren(sh.ahead.pid, sh.ahead.pid)
	}
	proc.Reap(sh.reaped)
}

// park is for a bash that has stopped. If that is because its script is over, and no
// other process is left, it returns the script's status and leaves bash stopped.
func (sh *shell) park(b *bash) (status int, parked bool) {
	var report [8]byte
	fd := int(b.status.Fd())
	_ = syscall.SetNonblock(fd, true) // it is an open pipe
	n, _ := syscall.Read(fd, report[:])
	status, err := strconv.Atoi(strings.TrimSpace(string(report[:max(n, 0)])))
	if err != nil {
		return 0, false // something else has stopped it
	}
	if !sh.isAlone(b) {
		_ = syscall.Kill(b.pid, syscall.SIGCONT) // if it is gone, wait4 says so
		return 0, false
	}
	sh.parked = b
	return status, true
}

var setsXtrace = text.LazyRegexp(`\bset\s+(-\w+\s+(\w+\s+)?)*-\w*x`)

// noticesEval reports whether a script could tell eval from "bash -c": each line
// of a trace gains a "+", and the last command does not replace the shell. Such a
// script gets a bash of its own, as an argument.
func noticesEval(source string) bool {
	return strings.Contains(source, "xtrace") || strings.Contains(source, "SHLVL") ||
		strings.Contains(source, "set") && setsXtrace().MatchString(source)
}

// runInBash starts one stage in bash. Close that once it has ended.
func (sh *shell) runInBash(call *Call, source, savePath string, files stdio) (*bash, error) {
	const maxArgument = 100 << 10
	command, preamble := waiter, sh.preamble(call, savePath)+"BASH_EXECUTION_STRING="+quote(cmp.Or(source, " "))
	if len(source) < maxArgument && noticesEval(source) {
		command = source
	}
	if b := sh.ahead; b != nil && command == waiter && files == sh.stdio {
		if sh.ahead = nil; b.send(preamble, call.Dir, call.EndsAtOnce) == nil {
			return b, nil
		}
		b.close()
	}
	b, err := sh.startBash(command, "/", files)
	if err == nil {
		_ = b.send(preamble, call.Dir, false) // if bash has died, its status and stderr say why
	}
	return b, err
}

// preamble returns commands that are valid in bash 3.2. A kept variable may be one
// that bash holds read-only, so errors from setting variables are dropped.
func (sh *shell) preamble(call *Call, savePath string) string {
	var b strings.Builder
	b.WriteString("SECONDS=0\n")
	set := func(builtin string, values map[string]string) {
		for name, value := range values {
			b.WriteString("builtin " + builtin + " " + quote(name+"="+value) + " 2>&-\n")
		}
	}
	for name := range call.Env.Unset {
		b.WriteString("builtin unset -v " + quote(name) + " 2>&-\n")
	}
	if call.Save.Hooks {
		b.WriteString(script.HookVariable + "=" + quote(saveCommand(savePath, call.Save)) + "\n")
	}
	if call.Save.OnExit {
		b.WriteString("trap " + quote(saveCommand(savePath, call.Save)) + " EXIT\n")
	}
	if len(call.Functions.Set) > 0 {
		// They may have been defined with extglob on, and one may be named export.
		b.WriteString("shopt -s extglob\n")
		for name, definition := range call.Functions.Set {
			definition = strings.Replace(definition, exportSuffix+quote(name), "\nbuiltin export -f "+quote(name), 1)
			b.WriteString(definition + "\n")
		}
		b.WriteString("builtin shopt -u extglob\n")
	}
	set("declare --", call.Vars.Set)
	set("export --", call.Env.apply(sh.late))
	return b.String()
}

// splitEnv divides the session's first environment into what bash is started with
// and what its preamble sets. BASH_ENV would run a file before there is a call to judge it.
func splitEnv(base map[string]string) (start []string, late map[string]string) {
	early, late := maps.Clone(base), map[string]string{}
	delete(early, "PWD")
	for _, name := range []string{"OLDPWD", "BASH_ENV"} {
		if value, ok := early[name]; ok {
			late[name] = value
			delete(early, name)
		}
	}
	return Environ(early), late
}

// pipe returns a blocking pipe. The worker waits in system calls, which wakes it
// sooner than Go's poller would.
func pipe() (r, w *os.File, err error) {
	var fds [2]int
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(fds[:]); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe"), nil
}
