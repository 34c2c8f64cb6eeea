//go:build unix

package bash

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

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

// signal sends sig to a job or a process. What is meant for the shell itself must
// not reach the process that hosts it.
func (sh *shell) signal(target string, sig syscall.Signal) error {
	if j := sh.findJob(strings.TrimPrefix(target, "-")); j != nil {
		switch <-j.known; {
		case j.finished():
			return syscall.ESRCH
		case j.pid != 0 && (!j.piped || target[0] != '%'):
			return syscall.Kill(j.pid, sig)
		}
		j.shell.deliver(sig)
		return nil
	}
	pid, err := strconv.Atoi(target)
	switch self := os.Getpid(); {
	case err != nil:
		return errors.New("no such job or process id")
	case pid == 0 || pid == -self || pid == -syscall.Getpgrp():
		for _, e := range sh.jobs {
			e.shell.deliver(sig)
		}
		sh.run.top.deliver(sig)
	case sh.self.is(pid):
		sh.deliver(sig)
	case pid == self:
		sh.run.top.deliver(sig)
	default:
		return syscall.Kill(pid, sig)
	}
	return nil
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

func (sh *shell) listSignals() int {
	var b strings.Builder
	for n := 1; n <= lastSignal; n++ {
		fmt.Fprintf(&b, "%2d) %s%c", n, unix.SignalName(syscall.Signal(n)), "\n\t\t\t\t"[n%5])
	}
	return sh.print(b.String() + "\n")
}
