//go:build unix

package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/shellexec/internal/supervisor"
)

const (
	startLimit = 20 * time.Second
	// stopLimit is how long a stopped worker has to report its steps.
	stopLimit    = 200 * time.Millisecond
	measureEvery = 200 * time.Millisecond
)

// errNotSent means that a worker was dead before it got the call.
var errNotSent = errors.New("the shell was killed before it got the command; send the call again")

// A client is the server's handle on one worker, used by one call at a time.
type client struct {
	key     Key
	parent  *supervisor.Supervisor
	id      int
	conn    *ipc.Conn[reply, request]
	output  output
	replies chan delivery // closed when the worker is gone
	dead    *DiedError
	unwatch func()
	bash    string
	env     map[string]string

	mu   sync.Mutex // held while the task hears a notice
	task *Task      // the one that it is running
}

// A delivery is a reply and the file that came with it, if any.
type delivery struct {
	reply
	file *os.File
}

func start(parent *supervisor.Supervisor, key Key, setup Setup) (*client, error) {
	conn, peer, err := ipc.Pair[reply, request]()
	if err != nil {
		return nil, err
	}
	c := &client{key: key, parent: parent, conn: conn, replies: make(chan delivery), unwatch: func() {}}
	c.bash, c.env = setup.Bash, setup.Env
	if c.output, err = newOutput(); err != nil {
		conn.Close()
		ipc.CloseAll(peer)
		return nil, err
	}
	c.id, err = parent.Spawn(&setup.Sandbox, role, setup.Terminal, peer, c.output.own.End)
	ipc.CloseAll(peer, c.output.own.End)
	go c.receive()
	if err != nil {
		c.kill()
		return nil, err
	}
	conn.SetDeadline(time.Now().Add(startLimit))
	// A worker that is gone shows in the reply.
	_ = conn.Send(request{Setup: &setup}, c.output.stdout.End, c.output.stderr.End)
	ipc.CloseAll(c.output.stdout.End, c.output.stderr.End)
	r, ok := <-c.replies
	if !ok {
		return nil, fmt.Errorf("the shell did not start: %s",
			cmp.Or(c.died().Stderr, "it was killed, or took too long; send the call again"))
	}
	if r.file != nil {
		c.unwatch = intercept.Serve(r.file, intercept.Handler{Exec: c.onExec, File: c.onFile, Other: c.onSocket})
	}
	conn.SetDeadline(time.Time{})
	return c, nil
}

func (c *client) setTask(task *Task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.task = task
}

// onExec and onFile allow everything between calls, when the only process is the
// bash that is being started ahead.
func (c *client) onExec(e *intercept.Exec) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The worker's memory may be unreadable. It starts only stages that were judged, and bash,
	// whose own programs will be.
	if c.task == nil || e.Err != nil && e.ForkedFrom(c.id) || e.Path == c.bash && IsBash(e.Args) {
		return true
	}
	return c.task.OnExec(e, c.env)
}

func (c *client) onFile(f *intercept.File) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.task == nil {
		return nil
	}
	return c.task.OnFile(f)
}

func (c *client) onSocket(call *intercept.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.task == nil {
		call.Answer(os.ErrPermission)
		return
	}
	c.parent.Network.Handle(c.task.Network, call)
}

func (c *client) receive() {
	defer close(c.replies)
	for {
		r, files, err := c.conn.Recv()
		if err != nil {
			return
		}
		d := delivery{reply: r}
		if len(files) > 0 {
			d.file, files = files[0], files[1:]
		}
		ipc.CloseAll(files...)
		c.replies <- d
	}
}

// run carries out one call. After an error the worker and all that it started are gone.
func (c *client) run(ctx context.Context, task *Task) (outcome Outcome, _ error) {
	killed := false
	task.kill = func() {
		killed = true
		_, _ = c.parent.Kill(c.id) // if the supervisor is gone, so is the worker
	}
	c.setTask(task)
	defer func() {
		c.setTask(nil)
		outcome.Spent = outcome.Spent || killed
	}()
	c.output.attach(task.Stdout, task.Stderr)
	defer c.output.detach()
	var stdin []*os.File
	if task.Stdin != nil {
		stdin = append(stdin, task.Stdin)
	}
	if err := c.conn.Send(request{Call: &task.Call}, stdin...); err != nil {
		c.kill()
		return Outcome{}, errNotSent
	}
	measure := time.NewTicker(measureEvery)
	defer measure.Stop()
	for {
		select {
		case r, ok := <-c.replies:
			if !ok {
				return Outcome{}, c.died()
			}
			if r.Write == nil {
				return r.Outcome, nil
			}
			// A worker that is gone shows in the next reply.
			_ = c.conn.Send(request{Answer: &answer{task.OnWrite(*r.Write)}})
		case <-measure.C:
			if err := c.check(task.Limits); err != nil {
				c.kill()
				return Outcome{}, err
			}
		case <-ctx.Done():
			return c.stop(), context.Cause(ctx)
		}
	}
}

// check measures memory in use. An rlimit would count memory that is only
// reserved, of which Go, Java and sanitizers take far more than they touch.
func (c *client) check(limits Limits) error {
	switch usage, err := c.parent.Measure(c.id); {
	case err != nil:
		return err
	case usage.Memory > limits.Memory:
		return &OverrunError{Memory, limits.Memory}
	case usage.Processes > limits.Processes:
		return &OverrunError{Processes, int64(limits.Processes)}
	}
	return nil
}

// stop ends a call, and returns its steps if the worker can still tell them.
func (c *client) stop() Outcome {
	defer c.kill()
	c.conn.SetDeadline(time.Now().Add(stopLimit))
	_ = c.conn.Send(request{Stop: true}) // it is killed either way
	for r := range c.replies {
		if r.Write == nil {
			return Outcome{Steps: r.Outcome.Steps}
		}
		ipc.CloseAll(r.file)
	}
	return Outcome{}
}

// died cleans up after a worker that has gone, and returns how it ended.
func (c *client) died() *DiedError {
	c.kill()
	return c.dead
}

// kill ends the worker and all that it started.
func (c *client) kill() {
	if c.dead != nil {
		return
	}
	c.dead = new(DiedError)
	if c.id != 0 {
		// If the supervisor is gone, closing the connection makes the worker clean up.
		if status, err := c.parent.Kill(c.id); err == nil && status.Signaled() {
			c.dead.Signal = int(status.Signal())
		}
	}
	c.conn.Close()
	for r := range c.replies {
		ipc.CloseAll(r.file)
	}
	c.unwatch()
	c.dead.Stderr = c.output.close()
}
