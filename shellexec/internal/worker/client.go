//go:build unix

package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
	"github.com/sinkguard/sinkguard/shellexec/internal/supervisor"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

const (
	startLimit = 20 * time.Second
	// graceTime is how long a stopped call's processes have after SIGTERM.
	graceTime = time.Second
	// stopLimit is how long a stopped worker has to report its steps.
	stopLimit    = graceTime + 200*time.Millisecond
	measureEvery = 200 * time.Millisecond
	// maxProcesses is how many processes one call may have.
	maxProcesses = 2048
)

// errNotSent means that a worker was dead before it got the call.
var errNotSent = errors.New("the shell was killed before it got the command; send the call again")

// A client is the server's handle on one worker, used by one call at a time.
type client struct {
	key    Key
	setup  Setup
	parent *supervisor.Supervisor
	id     int
	conn   *ipc.Conn[reply, request]
	// Closing lifeline has the worker kill the call's processes.
	lifeline *os.File
	// The pipes serve all its calls. No process of a call can write after the reply.
	stdout, stderr *capture.Pipe
	own            *capture.Pipe // the worker's own stderr, which goes to said
	said           *capture.Buffer
	unwatch        func()
	signal         int // that ended the worker
	dead           bool

	ahead   *waitingBash // nil if none is waiting
	prepare func()       // returns once ahead is set

	mu   sync.Mutex // held while the task hears a notice
	task *Task      // the one that it is running
}

func start(parent *supervisor.Supervisor, key Key, setup Setup) (*client, error) {
	conn, peer, err := ipc.Pair[reply, request]()
	if err != nil {
		return nil, err
	}
	c := &client{key: key, setup: setup, parent: parent, conn: conn, said: capture.New(4096)}
	c.unwatch, c.prepare = func() {}, func() {}
	if err := c.spawn(peer); err != nil {
		c.kill()
		return nil, err
	}
	conn.SetDeadline(time.Now().Add(startLimit))
	_, files, err := conn.Recv()
	if err != nil {
		c.kill()
		return nil, fmt.Errorf("the shell did not start: %s",
			cmp.Or(c.lastWords(), "it was killed, or took too long; send the call again"))
	}
	if len(files) > 0 {
		c.unwatch = intercept.Serve(files[0], intercept.Handler{
			Exec: c.onExec, File: c.onFile, Ignore: c.ignores, Other: c.onSocket, Delegation: setup.Delegation,
		})
	}
	conn.SetDeadline(time.Time{})
	return c, nil
}

// spawn starts the process, whose end of the connection is peer, and sends it its setup.
func (c *client) spawn(peer *os.File) error {
	var errs [4]error
	var lifeline *os.File
	c.stdout, errs[0] = capture.NewPipe()
	c.stderr, errs[1] = capture.NewPipe()
	c.own, errs[2] = capture.NewPipe()
	lifeline, c.lifeline, errs[3] = os.Pipe()
	defer ipc.CloseAll(peer, lifeline)
	err := errors.Join(errs[:]...)
	if err != nil {
		return err
	}
	defer ipc.CloseAll(c.stdout.End, c.stderr.End, c.own.End)
	c.own.Attach(c.said)
	if c.id, err = c.parent.Spawn(&c.setup.Sandbox, role, c.setup.Terminal, peer, c.own.End); err == nil {
		c.conn.SetDeadline(time.Now().Add(startLimit))
		// A worker that is gone shows in the reply.
		_ = c.conn.Send(request{Setup: &c.setup}, c.stdout.End, c.stderr.End, lifeline)
	}
	return err
}

func (c *client) setTask(task *Task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.task = task
}

// onExec and onFile allow everything between calls, when the only process that runs
// is the bash that is being started ahead.
func (c *client) onExec(e *intercept.Exec) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The worker's memory may be unreadable. It starts only stages that were judged, and bash,
	// whose own programs will be.
	if c.task == nil || e.Err != nil && e.ForkedFrom(c.id) || e.Path == c.setup.Bash && IsBash(e.Args) {
		return true
	}
	return c.task.OnExec(e, c.setup.Env)
}

func (c *client) onFile(f *intercept.File) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.task == nil {
		return nil
	}
	return c.task.OnFile(f)
}

func (c *client) ignores(name string, follow bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.task == nil || c.task.Ignore(name, follow)
}

func (c *client) onSocket(call *intercept.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.task == nil || c.task == refuseAll {
		call.Answer(os.ErrPermission)
		return
	}
	c.parent.Network.Handle(c.task.Network, call)
}

// run carries out one call. Unless the outcome is reusable, the caller must kill the worker.
func (c *client) run(ctx context.Context, task *Task) (Outcome, error) {
	killed := false
	task.kill = func() {
		killed = true
		_, _ = c.parent.Kill(c.id) // if the supervisor is gone, so is the worker
	}
	c.prepare()
	c.setTask(task)
	c.stdout.Attach(task.Stdout)
	c.stderr.Attach(task.Stderr)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unlink := context.AfterFunc(ctx, func() {
		c.conn.SetDeadline(time.Now().Add(stopLimit))
		_ = c.lifeline.Close()
	})

	var err error
	bash, outcome := c.feed(task), Outcome{}
	if bash != nil && task.Call.EndsAtOnce {
		outcome.ExitCode, outcome.Reusable = bash.await(c.key.ReadOnly)
	}
	next := refuseAll
	if !outcome.Reusable {
		measure := time.AfterFunc(measureEvery, func() {
			err := c.measure(ctx, task.MaxMemory)
			if cancel(err); err != nil && errors.Is(context.Cause(ctx), err) { // else the worker may be another call's
				_, _ = c.parent.Kill(c.id) // with no time to grow further
			}
		})
		outcome, err = c.exchange(task)
		measure.Stop()
		if bash != nil {
			bash.close()
		}
		bash, next = nil, nil
	}
	stopped := !unlink()
	if stopped || err != nil {
		c.kill()
	}
	c.stdout.Detach()
	c.stderr.Detach()
	if c.setTask(next); bash != nil || outcome.Reusable && c.ahead == nil {
		c.prepareSoon(bash)
	}
	switch overrun, over := errors.AsType[*refusedError](context.Cause(ctx)); {
	case stopped && over:
		return Outcome{Refusal: &overrun.Decision}, nil
	case stopped:
		return Outcome{Steps: outcome.Steps}, context.Cause(ctx)
	case err == nil || errors.Is(err, errNotSent):
		outcome.Reusable = outcome.Reusable && !killed
		return outcome, err
	case c.signal == 0:
		return Outcome{}, errors.New("the shell ended unexpectedly: " + c.lastWords())
	}
	note := fmt.Sprintf("The shell itself got signal %d, so the script ended there.", c.signal)
	return Outcome{ExitCode: 128 + c.signal, Notes: []string{note}}, nil
}

// feed gives the task's script to the waiting bash and returns that, if it can take it.
func (c *client) feed(task *Task) *waitingBash {
	b, call := c.ahead, &task.Call
	if call.Save.Env {
		call.SavePath = filepath.Join(c.setup.Sandbox.Tier.TempDir(c.setup.Sandbox.Temp), SavePrefix+rand.Text())
	}
	if b == nil || task.Stdin != nil || len(call.Stages) != 1 || call.Stages[0].Path != "" ||
		noticesEval(call.Stages[0].Text) {
		return nil
	}
	if c.ahead, call.Started = nil, b.feed(&c.setup, call) == nil; !call.Started {
		b.close()
		return nil
	}
	return b
}

// exchange sends a call, and answers the worker's questions until the outcome comes.
func (c *client) exchange(task *Task) (Outcome, error) {
	var stdin []*os.File
	if task.Stdin != nil {
		stdin = append(stdin, task.Stdin)
	}
	if c.conn.Send(request{Call: &task.Call}, stdin...) != nil && !task.Call.Started {
		return Outcome{}, errNotSent
	}
	for {
		r, files, err := c.conn.Recv()
		if ipc.CloseAll(files...); err != nil || r.Write == nil {
			return r.Outcome, err
		}
		_ = c.conn.Send(request{Refusal: task.OnWrite(*r.Write)}) // a worker that is gone shows in the next reply
	}
}

// measure returns once the call holds too much, or has ended. It looks at memory in use. An
// rlimit would count what is only reserved, of which Go, Java and sanitizers take far more.
func (c *client) measure(ctx context.Context, maxMemory int64) error {
	for ; ctx.Err() == nil; time.Sleep(measureEvery) {
		d := policy.Decision{Verdict: policy.Deny, Reason: policy.Limit, Suggestion: "Work on less at a time."}
		switch usage, err := c.parent.Measure(c.id); {
		case err != nil:
			return err
		case usage.Memory > maxMemory:
			d.Detail = fmt.Sprintf("the command was killed: it held more than %d bytes of memory", maxMemory)
			d.Suggestion += " The user can raise shell.max_memory."
			return &refusedError{d}
		case usage.Processes > maxProcesses:
			d.Detail = fmt.Sprintf("the command was killed: it held more than %d processes", maxProcesses)
			return &refusedError{d}
		}
	}
	return nil
}

// kill ends the worker and all that it started.
func (c *client) kill() {
	if c.dead {
		return
	}
	if c.dead = true; c.id != 0 {
		// If the supervisor is gone, closing the lifeline makes the worker clean up.
		if status, err := c.parent.Kill(c.id); err == nil && status.Signaled() {
			c.signal = int(status.Signal())
		}
	}
	_ = c.lifeline.Close()
	c.conn.Close()
	if c.prepare(); c.ahead != nil { // it has nothing left to wait for
		c.ahead.close()
	}
	c.unwatch()
	for _, pipe := range []*capture.Pipe{c.stdout, c.stderr, c.own} {
		if pipe != nil {
			pipe.Close()
		}
	}
}

// lastWords returns the first line of a dead worker's stderr.
func (c *client) lastWords() string {
	said, _ := c.said.Text()
	line, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
	return line
}
