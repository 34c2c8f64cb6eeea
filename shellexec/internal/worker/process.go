//go:build unix

package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	role proc.Role = "sinkguard-worker"
	// linger is how long a process may outlast its script, as the reader of a
	// process substitution does.
	linger = 150 * time.Millisecond
)

// A request sets one field. Setup comes first, and once.
type request struct {
	Setup  *Setup // comes with stdout and stderr
	Call   *Call
	Stop   bool
	Answer *answer
}

// An answer follows each Write.
type answer struct {
	Refused bool
	Error   string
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
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	server := &reporter{conn: conn, answers: make(chan answer, 1), stopped: ctx.Done()}
	sh := shell{base: first.Setup.Env, root: first.Setup.Policy.Root, stdout: output[0], stderr: output[1], report: server.report}
	if sh.policy, err = policy.New(first.Setup.Policy); err != nil {
		return err
	}
	if err := ready(conn, first.Setup.Watch); err != nil {
		return err
	}
	// Should the supervisor be gone too, this is the last who can clean up.
	defer proc.Sweep(nil, nil)
	calls := make(chan *Call, 1)
	go func() { // one goroutine for all, whose stack has grown to fit the interpreter
		for call := range calls {
			outcome := sh.run(ctx, call)
			endStrays(ctx, &outcome)
			_ = conn.Send(reply{Outcome: outcome}) // Recv notices that the server has left
		}
	}()
	for {
		switch q, _, err := conn.Recv(); {
		case err != nil:
			return nil // the server has left
		case q.Stop:
			stop()
		case q.Answer != nil:
			server.answers <- *q.Answer
		default:
			calls <- q.Call
		}
	}
}

// ready answers Setup, with the listener for this process tree if it is to be watched.
func ready(conn *ipc.Conn[request, reply], watch bool) error {
	if !watch {
		return conn.Send(reply{})
	}
	listener, err := intercept.Self(intercept.Execs)
	if err != nil {
		return err
	}
	return errors.Join(conn.Send(reply{}, listener), listener.Close())
}

// A reporter tells the server of writes, one at a time. The worker cannot keep
// the mirror itself: it has no more access than the commands that it runs.
type reporter struct {
	mu      sync.Mutex
	conn    *ipc.Conn[request, reply]
	answers chan answer
	stopped <-chan struct{}
}

func (r *reporter) report(w Write, files ...*os.File) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.conn.Send(reply{Write: &w}, files...); err != nil {
		return err
	}
	select {
	case <-r.stopped:
		return context.Canceled
	case a := <-r.answers:
		if !a.Refused {
			return nil
		}
		return &refusedError{policy.Decision{
			Verdict: policy.Deny, Reason: policy.Limit,
			Detail:     fmt.Sprintf("%s was left as it is, because its mirror cannot be written: %s", text.Line(w.Path), text.Line(a.Error)),
			Suggestion: "Tell the user, who can free disk space or set shell.mirror_dir.",
		}}
	}
}

// endStrays kills what the script has left running.
func endStrays(ctx context.Context, outcome *Outcome) {
	// Orphans that cannot be seen from here end with the worker's process group.
	outcome.Spent = outcome.Spent || !proc.CanAdopt
	for deadline := time.Now().Add(linger); proc.Reap(nil); time.Sleep(2 * time.Millisecond) {
		if outcome.Refusal == nil && ctx.Err() == nil && time.Now().Before(deadline) {
			continue
		}
		for _, p := range proc.Descendants(os.Getpid(), nil) {
			if !p.Zombie && len(outcome.Strays) < 10 && !slices.Contains(outcome.Strays, p.Name) {
				outcome.Strays = append(outcome.Strays, p.Name)
			}
		}
		if !proc.Sweep(nil, nil) {
			outcome.Spent = true
		}
		return
	}
}
