//go:build unix

package worker

import (
	"cmp"
	"maps"
	"os"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/script"
)

// A bash is a process that waits for its preamble: the commands that give it the
// session's state and its script. Each runs one script.
type bash struct {
	pid      int
	preamble *os.File
}

// startBash starts a bash that runs command after its preamble.
func (sh *shell) startBash(command string, files stdio) (*bash, error) {
	r, w, err := pipe()
	if err != nil {
		return nil, err
	}
	defer ipc.CloseAll(r)
	pid, err := sh.spawn(sh.bash, "/", bashArgs(command), sh.bashEnv, files, r)
	if err != nil {
		ipc.CloseAll(w)
		return nil, &os.PathError{Op: "start", Path: sh.bash, Err: err}
	}
	return &bash{pid: pid, preamble: w}, nil
}

// send gives bash its preamble, and fails if bash is gone.
func (b *bash) send(preamble string) error {
	defer ipc.CloseAll(b.preamble)
	_, err := b.preamble.WriteString(preamble)
	return err
}

// startAhead starts the bash for the next call, so that the call does not wait for it.
func (sh *shell) startAhead() {
	if sh.ahead == nil && !sh.terminal {
		sh.ahead, _ = sh.startBash(waiter, sh.stdio) // that call meets any error again
	}
}

var setsXtrace = text.LazyRegexp(`\bset\s+(-\w+\s+(\w+\s+)?)*-\w*x`)

// noticesEval reports whether a script could tell eval from "bash -c": each line
// of a trace gains a "+", and the last command does not replace the shell. Such a
// script gets a bash of its own, as an argument.
func noticesEval(source string) bool {
	return strings.Contains(source, "xtrace") || strings.Contains(source, "SHLVL") ||
		strings.Contains(source, "set") && setsXtrace().MatchString(source)
}

// runInBash starts one stage in bash, and returns the process id.
func (sh *shell) runInBash(call *Call, source, savePath string, files stdio) (int, error) {
	const maxArgument = 100 << 10
	command, preamble := waiter, sh.preamble(call, savePath)+"BASH_EXECUTION_STRING="+quote(cmp.Or(source, " "))
	if len(source) < maxArgument && noticesEval(source) {
		command = source
	}
	if b := sh.ahead; b != nil && command == waiter && files == sh.stdio {
		if sh.ahead = nil; b.send(preamble) == nil {
			return b.pid, nil
		}
	}
	b, err := sh.startBash(command, files)
	if err != nil {
		return 0, err
	}
	_ = b.send(preamble) // if bash has died, its status and stderr say why
	return b.pid, nil
}

// preamble returns commands that are valid in bash 3.2. A kept variable may be one
// that bash holds read-only, so errors from setting variables are dropped.
func (sh *shell) preamble(call *Call, savePath string) string {
	var b strings.Builder
	b.WriteString("exec 3<&-; SECONDS=0; cd -- " + quote(call.Dir) + " || exit; unset OLDPWD; export OLDPWD\n")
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
