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
	for len(sh.signals) > 0 && !sh.inTrap && !sh.halted() {
		sh.trap(unix.SignalName(<-sh.signals))
	}
}

// trap runs a trap, if it is set. The status stays, unless the trap exits.
func (sh *shell) trap(name string) {
	action := sh.traps[name]
	if action == "" || sh.inTrap {
		return
	}
	status, pipeStatus := sh.status, sh.pipeStatus
	sh.inTrap, sh.beforeTrap = true, status
	sh.evaluate(action, "trap")
	sh.inTrap = false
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
			args = append(args, "ERR")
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

func (sh *shell) listSignals() int {
	var b strings.Builder
	for n := 1; n <= lastSignal; n++ {
		fmt.Fprintf(&b, "%2d) %s%c", n, unix.SignalName(syscall.Signal(n)), "\n\t\t\t\t"[n%5])
	}
	return sh.print(b.String() + "\n")
}

func (sh *shell) killBuiltin(args []string) int {
	name, args := "TERM", args[1:]
	switch {
	case len(args) == 0:
	case args[0] == "-l" || args[0] == "-L":
		return sh.nameSignals(args[1:])
	case (args[0] == "-s" || args[0] == "-n") && len(args) > 1:
		name, args = args[1], args[2:]
	case args[0] != "--" && strings.HasPrefix(args[0], "-"):
		name, args = args[0][1:], args[1:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	sig, ok := parseSignal(name)
	if !ok {
		return sh.fail(1, "kill: %s: invalid signal specification", name)
	}
	if len(args) == 0 {
		return sh.fail(2, "kill: usage: kill [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]")
	}
	status := 1 // unless one of them is reached
	for _, target := range args {
		if err := sh.signal(target, sig); err != nil {
			sh.fail(1, "kill: (%s) - %s", target, reason(err))
		} else {
			status = 0
		}
	}
	return status
}

// nameSignals is kill -l.
func (sh *shell) nameSignals(args []string) (status int) {
	if len(args) == 0 {
		return sh.listSignals()
	}
	for _, arg := range args {
		if n, err := strconv.Atoi(arg); err == nil && trapName(strconv.Itoa(n%128)) != "" {
			sh.print(strings.TrimPrefix(trapName(strconv.Itoa(n%128)), "SIG") + "\n")
		} else if sig, ok := parseSignal(arg); ok {
			sh.print(fmt.Sprintln(int(sig)))
		} else {
			status = sh.fail(1, "kill: %s: invalid signal specification", arg)
		}
	}
	return status
}
