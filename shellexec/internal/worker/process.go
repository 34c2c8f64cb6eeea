//go:build unix

package worker

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const role proc.Role = "sinkguard-worker"

// A request is the setup, which comes first and once, a call, one for a bash started
// ahead, or the answer to a Write.
type request struct {
	Setup   *Setup // comes with stdout, stderr and the lifeline
	Call    *Call  // may come with stdin
	Ahead   bool   // comes with its descriptors 3 and 4
	Refusal *policy.Decision
}

// A reply answers each request but an answer. One with a Write is
// instead a question in the middle of a call.
type reply struct {
	Write   *Write
	Outcome Outcome
}

func init() {
	role.Play(func([]string) error {
		// The goroutine that runs init is tied to its thread, and so is slow to wake.
		ended := make(chan error)
		go func() { ended <- serve() }()
		return <-ended
	})
}

func serve() error {
	conn, err := ipc.Open[request, reply](ipc.FirstExtra)
	if err != nil {
		return err
	}
	if err := errors.Join(sandbox.DisablePtrace(), proc.Adopt(), ipc.WithholdInherited()); err != nil {
		return err
	}
	first, files, err := conn.Recv()
	if err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil || len(files) != 3 {
		return errors.Join(errors.New("too many open files"), err)
	}
	// A script's "kill 0" is for its own processes. Ignoring the signals instead
	// would make every command ignore them too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	dropChildSignals()
	// Each stage of a pipeline blocks a thread, and none should wait for the scheduler to notice.
	runtime.GOMAXPROCS(8)

	sh := &shell{Setup: first.Setup, conn: conn, stdio: stdio{null, files[0], files[1]}, starter: newStarter()}
	if sh.starter.do(func() { err = ready(conn, first.Setup) }); err != nil {
		return err
	}
	go sh.stopAtEnd(files[2])
	// Should the supervisor be gone too, this is the last who can clean up.
	defer proc.Sweep(nil, nil)
	sh.serve()
	return nil
}

// ready answers Setup, with the listener for the calling thread if it is to be watched.
func ready(conn *ipc.Conn[request, reply], setup *Setup) error {
	if !setup.Watch {
		return conn.Send(reply{})
	}
	listener, err := intercept.Thread(setup.Scope, setup.SocketCalls...)
	if err != nil {
		return err
	}
	if err := setup.Delegation.Restrict(); err != nil {
		return err
	}
	return errors.Join(conn.Send(reply{}, listener), listener.Close())
}

// serve runs calls until the server leaves.
func (sh *shell) serve() {
	for {
		q, files, err := sh.conn.Recv()
		if err != nil {
			return
		}
		var outcome Outcome
		var attached []*os.File
		if q.Ahead {
			attached = sh.startAhead(files)
		} else {
			outcome = sh.run(q.Call, files)
		}
		// Seatbelt's profile is made for one call, and orphans that cannot be adopted end only with the worker.
		outcome.Reusable = outcome.Reusable && proc.CanAdopt && !sh.Terminal && sh.Sandbox.Tier != sandbox.Seatbelt
		ipc.CloseAll(files...)
		_ = sh.conn.Send(reply{Outcome: outcome}, attached...) // Recv notices that the server has left
		ipc.CloseAll(attached...)
	}
}

// stopAtEnd kills the worker's processes once the server closes the lifeline, or dies.
func (sh *shell) stopAtEnd(lifeline *os.File) {
	_, _ = lifeline.Read(make([]byte, 1)) // nothing is ever written
	sh.grace.Lock()
	sh.stopped.Store(true)
	told := map[int]bool{}
	for end := time.Now().Add(graceTime); terminate(told) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	for sh.grace.Unlock(); ; time.Sleep(10 * time.Millisecond) {
		for _, p := range proc.Descendants(os.Getpid(), nil) {
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended by itself
		}
	}
}

// terminate sends SIGTERM to each process that is not yet told, so that it can clean up, as git
// must remove its locks. A shell is killed, or it could go on to its next command. It reports whether any runs.
func terminate(told map[int]bool) (running bool) {
	shells := []string{"bash", "sh", "dash", "zsh"}
	isShell := func(name string) bool { return slices.Contains(shells, filepath.Base(name)) }
	for _, p := range proc.Descendants(os.Getpid(), nil) {
		if running = running || !p.Zombie; told[p.PID] {
			continue
		}
		if isShell(p.Name) || isShell(proc.Argv(p.PID)[0]) { // a script's process is named after the script
			_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended by itself
		} else {
			_ = syscall.Kill(p.PID, syscall.SIGTERM)
		}
		told[p.PID] = true
	}
	return running
}
