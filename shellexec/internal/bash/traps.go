//go:build unix

package bash

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// killedBy is why the context of a shell ended, when a signal was the cause.
type killedBy syscall.Signal

func (k killedBy) Error() string { return syscall.Signal(k).String() }

const lastSignal = 31

// parseSignal reads TERM, SIGTERM, sigterm or 15.
func parseSignal(s string) (syscall.Signal, bool) {
	if n, err := strconv.Atoi(s); err == nil {
		return syscall.Signal(n), n >= 0 && n <= lastSignal
	}
	sig := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(s), "SIG"))
	return sig, sig != 0
}

// trapName is the name under which a trap is kept and listed, or "".
func trapName(s string) string {
	if name := strings.ToUpper(s); slices.Contains([]string{"EXIT", "ERR", "DEBUG", "RETURN"}, name) {
		return name
	} else if s == "0" {
		return "EXIT"
	}
	sig, _ := parseSignal(s)
	return unix.SignalName(sig)
}

func (sh *shell) setTrap(name, action string) {
	sh.trapMu.Lock()
	defer sh.trapMu.Unlock()
	if sh.traps[name] = action; action == "-" {
		delete(sh.traps, name)
	} else if sh.signals == nil {
		sh.signals = make(chan syscall.Signal, lastSignal)
	}
}

// inheritedWith names the option under which functions and subshells inherit a trap.
var inheritedWith = map[string]string{"ERR": "errtrace", "RETURN": "functrace"}

// hideTrap keeps a trap from a function that does not inherit it. If the function
// sets its own, that one stays.
func (sh *shell) hideTrap(name string) (restore func()) {
	action, set := sh.traps[name]
	if !set || sh.options[inheritedWith[name]] {
		return func() {}
	}
	sh.setTrap(name, "-")
	return func() {
		if _, set := sh.traps[name]; !set {
			sh.setTrap(name, action)
		}
	}
}

func (sh *shell) ignores(signal string) bool {
	action, trapped := sh.traps[signal]
	return trapped && action == "" && signal != "SIGKILL"
}

// endedBy reports whether sig ends this shell. Any goroutine may call it.
func (sh *shell) endedBy(sig syscall.Signal) bool {
	sh.trapMu.Lock()
	defer sh.trapMu.Unlock()
	_, trapped := sh.traps[unix.SignalName(sig)]
	harmless := []syscall.Signal{0, unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH}
	return sig == unix.SIGKILL || !trapped && !slices.Contains(harmless, sig)
}

// deliver sends a signal to a shell. Any goroutine may call it.
func (sh *shell) deliver(sig syscall.Signal) {
	switch {
	case sig == unix.SIGSTOP || sig == unix.SIGTSTP:
		sh.refuse(&Unsupported{"stopping a shell or a job that is not a single program", useBash})
	case !sh.endedBy(sig):
		sh.trapMu.Lock()
		defer sh.trapMu.Unlock()
		if sh.traps[unix.SignalName(sig)] != "" && len(sh.signals) < cap(sh.signals) {
			sh.signals <- sig
		}
	case sh.kill != nil:
		sh.kill(killedBy(sig))
	}
}

func (sh *shell) pendingTraps() {
	for len(sh.signals) > 0 && sh.runningTrap == "" && !sh.halted() {
		sh.trap(unix.SignalName(<-sh.signals))
	}
}

// trap runs a trap, if it is set. The status stays, unless the trap exits.
func (sh *shell) trap(name string) {
	action := sh.traps[name]
	if action == "" || sh.runningTrap == name || sh.runningTrap != "" && name != "RETURN" {
		return
	}
	status, pipeStatus, outer, before := sh.status, sh.pipeStatus, sh.runningTrap, sh.beforeTrap
	sh.runningTrap, sh.beforeTrap = name, status
	sh.evaluate(action, "trap")
	sh.runningTrap, sh.beforeTrap = outer, before
	if sh.flow != flowExit && sh.flow != flowReturn {
		sh.status, sh.pipeStatus = status, pipeStatus
	}
}

func (sh *shell) trapBuiltin(opts options, args []string) (status int) {
	if opts.has('l') {
		return sh.listSignals()
	}
	if len(args) == 0 || opts.has('p') {
		if len(args) == 0 {
			for n := range lastSignal + 1 {
				args = append(args, strconv.Itoa(n))
			}
			args = append(args, "ERR", "RETURN")
		}
		listed := sh.outerTraps
		if listed == nil {
			listed = sh.traps
		}
		for _, arg := range args {
			if action, ok := listed[trapName(arg)]; ok {
				sh.print(fmt.Sprintf("trap -- %s %s\n", singleQuoted(action), trapName(arg)))
			}
		}
		return 0
	}
	action := "-"
	sh.outerTraps = nil
	if _, err := strconv.Atoi(args[0]); len(args) > 1 && err != nil {
		action, args = args[0], args[1:]
	}
	for _, arg := range args {
		if name := trapName(arg); name == "" {
			status = sh.fail(1, "trap: %s: invalid signal specification", arg)
		} else {
			sh.setTrap(name, action)
		}
	}
	return status
}
