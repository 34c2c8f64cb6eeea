//go:build unix

package worker

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	role proc.Role = "sinkguard-worker"
	// aheadDelay lets the server send its result before the next bash competes with it.
	aheadDelay = time.Millisecond
	// After a call that came within backToBack of the last reply, the next bash cannot wait for that.
	backToBack = 3 * time.Millisecond
)

// A request sets one field. Setup comes first, and once.
type request struct {
	Setup  *Setup // comes with stdout and stderr
	Call   *Call  // may come with stdin
	Stop   bool
	Answer *answer
}

// An answer follows each Write.
type answer struct {
	Refusal *policy.Decision
}

// A reply answers Setup, with nothing, and each Call. One with a Write is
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
	if err := errors.Join(sandbox.DisablePtrace(), proc.Adopt()); err != nil {
		return err
	}
	first, output, err := conn.Recv()
	if err != nil {
		return err
	}
	if len(output) != 2 {
		return errors.New("the output pipes did not arrive: too many open files")
	}
	// A script's "kill 0" is for its own processes. Ignoring the signals instead
	// would make every command ignore them too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	dropChildSignals()
	// Each stage of a pipeline blocks a thread, and none should wait for the scheduler to notice.
	runtime.GOMAXPROCS(8)

	sh, err := newShell(first.Setup, output[0], output[1])
	if err != nil {
		return err
	}
	if sh.starter.do(func() { err = ready(conn, first.Setup) }); err != nil {
		return err
	}
	// Should the supervisor be gone too, this is the last who can clean up.
	defer proc.Sweep(nil, nil)
	sh.serve(conn)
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
	return errors.Join(conn.Send(reply{}, listener), listener.Close())
}

// serve runs calls until the server leaves.
func (sh *shell) serve(conn *ipc.Conn[request, reply]) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// The worker cannot keep the mirror itself: it has no more access than commands do.
	answers := make(chan answer, 1)
	sh.report = func(w Write) error {
		if err := conn.Send(reply{Write: &w}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case a := <-answers:
			if a.Refusal != nil {
				return &refusedError{*a.Refusal}
			}
			return nil
		}
	}
	calls := make(chan func(), 1)
	go func() {
		var replied time.Time
		for idle := time.NewTimer(time.Hour); ; {
			select {
			case call := <-calls:
				delay := aheadDelay
				if time.Since(replied) < backToBack {
					delay = 0
				}
				call()
				replied = time.Now()
				idle.Reset(delay)
			case <-idle.C:
				if ctx.Err() == nil {
					sh.startAhead()
				}
			}
		}
	}()
	for {
		switch q, files, err := conn.Recv(); {
		case err != nil:
			return
		case q.Stop:
			stop()
			for _, p := range proc.Descendants(os.Getpid(), nil) {
				_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have ended by itself
			}
		case q.Answer != nil:
			answers <- *q.Answer
		default:
			calls <- func() {
				outcome := sh.run(ctx, q.Call, files)
				ipc.CloseAll(files...)
				_ = conn.Send(reply{Outcome: outcome}) // Recv notices that the server has left
			}
		}
	}
}
