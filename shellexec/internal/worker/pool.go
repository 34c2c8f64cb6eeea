//go:build unix

package worker

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/shellexec/internal/supervisor"
)

const (
	maxIdle  = 8
	idleTime = 5 * time.Minute
)

// Available returns nil: workers can run here.
func Available() error { return nil }

// Pool holds the processes and the temp directory of one session. It is safe for
// concurrent use, and each call has a worker to itself.
type Pool struct {
	tier      sandbox.Tier
	temp      string
	idleTimer *time.Timer

	mu sync.Mutex
	// A process cannot return to the machine's network, so calls with the
	// network and calls without have a supervisor each.
	supervisors map[bool]*supervisor.Supervisor
	idle        []*client
	closed      bool
}

// NewPool returns a pool whose workers use temp, which it removes on Close.
func NewPool(tier sandbox.Tier, temp string) *Pool {
	p := &Pool{tier: tier, temp: temp, supervisors: map[bool]*supervisor.Supervisor{}}
	p.idleTimer = time.AfterFunc(idleTime, func() { p.dismiss(func(*client) bool { return true }) })
	return p
}

// Run carries out a task. When it returns, no process of the call runs. The
// error is ctx's cause, or a failure of the worker.
func (p *Pool) Run(ctx context.Context, task *Task) (Outcome, error) {
	p.dismiss(func(c *client) bool { return c.key.Layout != task.Key.Layout || !c.parent.Alive() })
	for {
		if ctx.Err() != nil { // the waiting bash would have the script before the worker could stop it
			return Outcome{}, context.Cause(ctx)
		}
		c, reused := p.take(task), true
		if c == nil {
			var err error
			if c, err = p.start(task); err != nil {
				return Outcome{}, err
			}
			reused = false
		}
		outcome, err := c.run(ctx, task)
		if !outcome.Reusable || !p.keep(c) {
			c.kill()
		}
		if !reused || !errors.Is(err, errNotSent) {
			return outcome, err
		}
	}
}

func (p *Pool) take(task *Task) *client {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.key == task.Key && !task.Terminal {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c
		}
	}
	return nil
}

func (p *Pool) keep(c *client) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	sameKey := func(other *client) bool { return other.key == c.key }
	if p.closed || len(p.idle) >= maxIdle && slices.ContainsFunc(p.idle, sameKey) {
		return false
	}
	p.idle = append(p.idle, c)
	p.idleTimer.Reset(idleTime)
	return true
}

// dismiss ends the idle workers for which unwanted is true.
func (p *Pool) dismiss(unwanted func(*client) bool) {
	var leaving []*client
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *client) bool {
		if !unwanted(c) {
			return false
		}
		leaving = append(leaving, c)
		return true
	})
	p.mu.Unlock()
	for _, c := range leaving {
		c.kill()
	}
}

func (p *Pool) start(task *Task) (*client, error) {
	key := task.Key
	setup, err := task.Setup()
	if err != nil {
		return nil, err
	}
	setup.Terminal = task.Terminal
	parent, err := p.supervisor(key.Network && p.tier == sandbox.Namespaces)
	if err != nil {
		return nil, err
	}
	return start(parent, key, setup)
}

// Mount brings layers up to date for calls with a grant, and returns those that could be mounted.
func (p *Pool) Mount(grant Grant, layers []sandbox.Layer) ([]sandbox.Layer, error) {
	if p.tier != sandbox.Namespaces || len(layers) == 0 {
		return nil, nil
	}
	parent, err := p.supervisor(grant.Network)
	if err != nil {
		return nil, err
	}
	return parent.Mount(layers)
}

func (p *Pool) supervisor(network bool) (*supervisor.Supervisor, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, os.ErrClosed
	}
	if s := p.supervisors[network]; s != nil {
		if s.Alive() {
			return s, nil
		}
		s.Close()
	}
	s, err := supervisor.Start(p.tier, network, p.temp)
	if err != nil {
		return nil, err
	}
	p.supervisors[network] = s
	if other := p.supervisors[!network]; other != nil {
		s.Network.Join(other.Network)
	}
	return s, nil
}

// Close ends every process of the pool, and removes its temp directory.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	p.idleTimer.Stop()
	p.mu.Unlock()
	p.dismiss(func(*client) bool { return true })
	for _, s := range p.supervisors {
		s.Close()
	}
	return sandbox.RemoveTemp(p.temp)
}
