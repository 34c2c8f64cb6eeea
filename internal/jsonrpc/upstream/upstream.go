// Package upstream starts a stdio server and makes sure that it ends, together
// with the processes it started.
package upstream

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// stderrDrain bounds how long a child that inherited the server's standard error
// can delay the report of the server's exit.
const stderrDrain = 100 * time.Millisecond

// A Process is a running server. It leads a process group (on Windows, a job)
// that is killed if this process dies first.
type Process struct {
	// Stdin and Stdout are our ends of the server's pipes. The caller closes Stdout.
	Stdin, Stdout *os.File
	// OutputInode identifies the server's end of Stdout, except on Windows.
	OutputInode uint64

	cmd    *exec.Cmd
	group  *group
	exited chan struct{}
}

// Command returns the command for argv, and finds the program as a direct start
// would. That includes a relative entry in PATH, such as node_modules/.bin, but not
// the working directory that Windows searches unasked.
func Command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) && runtime.GOOS != "windows" {
		cmd.Err = nil
	}
	return cmd
}

// Start starts cmd with pipes for its standard input and output. Its other settings,
// SysProcAttr among them, are kept. The caller must call [Process.Stop].
func Start(cmd *exec.Cmd) (*Process, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(childIn)
	stdout, childOut, err := os.Pipe()
	if err != nil {
		closeAll(stdin)
		return nil, err
	}
	defer closeAll(childOut)
	enlargePipe(childIn)
	enlargePipe(childOut)
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = childIn, childOut, stderrDrain

	p := &Process{Stdin: stdin, Stdout: stdout, OutputInode: inode(childOut), cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		closeAll(stdin, stdout)
		return nil, err
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var err error
	p.group, err = startGroup(p.cmd)
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}
}

// PID returns the id of the command's process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the server itself has exited, whatever its children do.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// CloseInput closes the server's input, without waiting.
func (p *Process) CloseInput() {
	go closeAll(p.Stdin) // on Windows this waits for a blocked write
}

// Stop closes the server's input and gives it exitGrace to exit. What is left of
// its group is then asked to terminate, and killed after termGrace. Call it once.
//
// Stop returns the server's status if it exited before it was signalled, and
// otherwise nil.
func (p *Process) Stop(exitGrace, termGrace time.Duration) *os.ProcessState {
	p.CloseInput()
	var state *os.ProcessState
	select {
	case <-p.exited:
		state = p.cmd.ProcessState
	case <-time.After(exitGrace):
	}
	p.group.end(termGrace)
	_ = p.cmd.Process.Kill() // in case it left its group
	select {
	case <-p.exited:
	case <-time.After(time.Second): // not ours to kill, or stuck in the kernel
	}
	return state
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
