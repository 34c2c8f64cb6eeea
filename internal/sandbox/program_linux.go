package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const parentRole proc.Role = "sinkguard-confined"

func init() { parentRole.Play(runProgram) }

// launch tells the program's parent what to start. The parent replies with the listener,
// and then with why the start failed, or "".
type launch struct {
	Spec  Spec
	Scope intercept.Scope
	Calls []int
	Path  string
	Args  []string
}

// Start has start run cmd, changed so that its program is confined. cmd's process is then a
// parent of ours, in the same process group. That ignores the group's signals, and exits with
// the program's status, taking all that the program started along. What the program listens
// on is published on the machine's loopback.
//
// Call stop once the process has ended. If start itself succeeded, the caller must wait for
// the process even after an error.
func (p Program) Start(cmd *exec.Cmd, start func() error) (stop func(), err error) {
	calls, _ := broker.Calls() // CanConfine has seen it succeed
	request := launch{p.Spec, p.Scope, calls, cmd.Path, cmd.Args}
	conn, peer, err := ipc.Pair[string, launch]()
	if err != nil {
		return nil, err
	}
	cmd.Path, cmd.Args, cmd.ExtraFiles = proc.Self(), []string{string(parentRole)}, []*os.File{peer}
	network, err := p.Spec.Tier.Isolate(cmd, p.Spec.Network)
	if err != nil {
		conn.Close()
		return nil, errors.Join(err, peer.Close())
	}
	client, unserve := p.Spec.NewClient(broker.Rules{Filter: p.Filter}), func() {}
	client.Publish()
	stop = func() {
		conn.Close()
		unserve()
		client.Close()
		network.Close()
		_ = RemoveTemp(p.Spec.Temp) // the parent has done so, unless it was killed
	}
	err = start()
	if ipc.CloseAll(cmd.ExtraFiles...); err != nil {
		stop()
		return nil, err
	}
	_ = conn.Send(request) // Recv fails too
	failure, files, err := conn.Recv()
	if len(files) == 1 {
		handler, started := p.Handler, false
		handler.Other = func(call *intercept.Call) { network.Handle(client, call) }
		handler.Exec = func(e *intercept.Exec) bool {
			first := !started
			started = true
			return first || p.Handler.Exec == nil || p.Handler.Exec(e)
		}
		unserve = intercept.Serve(files[0], handler)
		failure, _, err = conn.Recv()
	}
	if failure != "" || err != nil {
		stop()
		return nil, fmt.Errorf("start %s in the sandbox: %s", request.Path, cmp.Or(failure, "its parent process died"))
	}
	return stop, nil
}

func runProgram([]string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	conn, err := ipc.Open[launch, string](ipc.FirstExtra)
	if err != nil {
		return err
	}
	request, _, err := conn.Recv()
	if err != nil {
		return err
	}
	// Only this goroutine's thread is confined, and it ends once the program has started.
	started := make(chan int)
	go func() {
		pid, err := request.start(conn)
		if err != nil {
			_ = conn.Send(err.Error())
			os.Exit(1)
		}
		started <- pid
	}()
	pid := <-started
	ipc.CloseAll(os.Stdin, os.Stdout) // or the program could not close them
	_ = conn.Send("")                 // before the program's end ends this process too
	go func() {
		_, _, _ = conn.Recv() // until the other side has left
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}()
	var status syscall.WaitStatus
	for ended := 0; ended != pid && (err == nil || errors.Is(err, syscall.EINTR)); {
		ended, err = syscall.Wait4(-1, &status, 0, nil)
	}
	proc.Sweep(nil, nil)
	_ = RemoveTemp(request.Spec.Temp) // out of reach in the Namespaces tier, where stop does it
	if status.Signaled() {
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
	return nil
}

// start confines the calling thread, and starts the program from it.
func (l *launch) start(conn *ipc.Conn[launch, string]) (pid int, err error) {
	if err := errors.Join(ipc.WithholdInherited(), proc.Adopt()); err != nil {
		return 0, err
	}
	if l.Spec.Tier == Namespaces {
		if err := InitNamespaces(l.Spec.Network, ipc.FirstExtra+1); err != nil {
			return 0, err
		}
	}
	if err := cmp.Or(confineThread(&l.Spec), DisablePtrace()); err != nil {
		return 0, err
	}
	listener, err := intercept.Thread(l.Scope, l.Calls...)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(conn.Send("", listener), listener.Close()); err != nil {
		return 0, err
	}
	attr := &syscall.ProcAttr{Dir: l.Spec.Dir, Env: os.Environ(), Files: []uintptr{0, 1, 2}}
	return syscall.ForkExec(l.Path, l.Args, attr)
}
