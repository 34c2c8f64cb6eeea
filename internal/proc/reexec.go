// Package proc inspects and ends process trees, and starts the running program
// again as a helper with a [Role]. The package that implements a role takes the
// process over from its init function, so importers need nothing in main.
package proc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Role is the name under which a helper process runs, as ps shows it.
type Role string

// Self returns a path that starts the running program. On Linux it works even
// after the file was replaced or hidden.
func Self() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // starting "" fails with a clear error
	return path
}

// Command prepares a process in this role. It inherits no environment.
func (r Role) Command(args ...string) *exec.Cmd {
	// The race detector would otherwise sleep for a second at every exit.
	return &exec.Cmd{
		Path: Self(), Args: append([]string{string(r)}, args...), Env: []string{"GORACE=atexit_sleep_ms=0"}, Dir: "/",
	}
}

// Play runs main and exits if this process was started in this role, and
// returns at once if not.
func (r Role) Play(main func(args []string) error) {
	if len(os.Args) == 0 || os.Args[0] != string(r) {
		return
	}
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
