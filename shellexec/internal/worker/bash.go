//go:build unix

package worker

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/script"
)

// waiter is the command of a bash that is started before its script is known. If the preamble
// leaves descriptor 4 open, bash reports the script's status there, and waits for leave to exit.
const waiter = `if [[ -S /dev/fd/4 ]]; then builtin eval "$BASH_EXECUTION_STRING" 3<&- 4>&-; ` +
	`builtin set -- "$?"; builtin echo "$1" >&4; builtin read -u 4; builtin exit "$1"; fi; ` +
	`builtin eval "$BASH_EXECUTION_STRING"`

// noReport starts the preamble of a bash that is to exit as any other does. See [waiter].
const noReport = "exec 3<&- 4>&-; "

// startAhead starts a bash that the server will feed through channels, and returns
// the files by which the server can tell that it is the only process.
func (sh *shell) startAhead(channels []*os.File) []*os.File {
	var err error
	sh.ahead, err = sh.spawn(sh.Bash, sh.Root, bashArgs(waiter), bashEnv(sh.Setup), sh.stdio, channels...)
	if err != nil {
		return nil // the server finds the channels closed
	}
	files := []*os.File{openProc(sh.ahead, ""), openChildren(sh.ahead, sh.ahead)}
	if files = append(files, sh.starter.openChildren()...); slices.Contains(files, nil) {
		ipc.CloseAll(files...)
		return nil
	}
	return files
}

// startBash starts a bash for one stage, and returns the process id.
func (sh *shell) startBash(call *Call, source string, files stdio) (int, error) {
	r, w, err := pipe()
	if err != nil {
		return 0, err
	}
	defer ipc.CloseAll(w)
	command := waiter
	if noticesEval(source) {
		command = source
	}
	pid, err := sh.spawn(sh.Bash, "/", bashArgs(command), bashEnv(sh.Setup), files, r)
	if ipc.CloseAll(r); err != nil {
		return 0, &os.PathError{Op: "start", Path: sh.Bash, Err: err}
	}
	// If bash has died, its status and stderr say why.
	_, _ = w.WriteString(noReport + changeDir(call.Dir) + preamble(sh.Setup, call, source))
	return pid, nil
}

var setsXtrace = text.LazyRegexp(`\bset\s+(-\w+\s+(\w+\s+)?)*-\w*x`)

// noticesEval reports whether a script could tell eval from "bash -c": each line
// of a trace gains a "+", and the last command does not replace the shell. Such a
// script gets a bash of its own, as an argument.
func noticesEval(source string) bool {
	const maxArgument = 100 << 10
	return len(source) < maxArgument && (strings.Contains(source, "xtrace") || strings.Contains(source, "SHLVL") ||
		strings.Contains(source, "set") && setsXtrace().MatchString(source))
}

func changeDir(dir string) string {
	return "cd -- " + quote(dir) + " || exit; unset OLDPWD; export OLDPWD\n"
}

// preamble returns the commands that give bash the session's state and its script. They are valid in bash
// 3.2. A kept variable may be one that bash holds read-only, so errors from setting variables are dropped.
func preamble(setup *Setup, call *Call, source string) string {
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
		b.WriteString(script.HookVariable + "=" + quote(saveCommand(call)) + "\n")
	}
	if call.Save.OnExit {
		b.WriteString("trap " + quote(saveCommand(call)) + " EXIT\n")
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
	late := map[string]string{}
	for _, name := range lateVariables {
		if value, ok := setup.Env[name]; ok {
			late[name] = value
		}
	}
	set("export --", call.Env.apply(late))
	return b.String() + "BASH_EXECUTION_STRING=" + quote(cmp.Or(source, " "))
}

// lateVariables are set by the preamble. BASH_ENV would run a file before there is a call to judge it.
var lateVariables = []string{"OLDPWD", "BASH_ENV"}

// bashEnv returns the environment that bash is started with.
func bashEnv(setup *Setup) []string {
	env := maps.Clone(setup.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(lateVariables, name) })
	return Environ(env)
}

// pipe returns a blocking pipe. Waiting in a system call wakes a thread sooner than Go's poller would.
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
