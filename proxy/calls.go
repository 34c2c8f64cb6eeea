package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
)

const maxRunningCalls = 1024

// errCancelled is the cause of a call's context once the client has cancelled it.
var errCancelled = errors.New("cancelled by the client")

// runningCalls tracks the calls that the proxy works on itself.
type runningCalls struct {
	mu     sync.Mutex
	calls  map[*runningCall]struct{}
	closed bool
	group  sync.WaitGroup
}

type runningCall struct {
	key    string
	cancel context.CancelCauseFunc
}

type callKey struct{}

// start runs a call in a new goroutine and passes its response to reply, unless
// there is none or the client has cancelled the call.
func (c *runningCalls) start(ctx context.Context, id []byte, run func(context.Context) []byte,
	reply func([]byte)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return errors.New("sinkguard is shutting down")
	case len(c.calls) >= maxRunningCalls:
		return fmt.Errorf("sinkguard is already running %d calls; send this one again when some have finished",
			maxRunningCalls)
	case c.calls == nil:
		c.calls = map[*runningCall]struct{}{}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	call := &runningCall{jsonrpc.Key(id), cancel}
	c.calls[call] = struct{}{}
	c.group.Go(func() {
		if response := run(context.WithValue(ctx, callKey{}, call)); response != nil && id != nil &&
			!errors.Is(context.Cause(ctx), errCancelled) {
			reply(response)
		}
		cancel(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, call)
	})
	return nil
}

// cancel cancels the call with the given id, and reports whether there was one.
func (c *runningCalls) cancel(id []byte) (found bool) {
	key := jsonrpc.Key(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	for call := range c.calls {
		if id != nil && call.key == key {
			call.cancel(errCancelled)
			found = true
		}
	}
	return found
}

// release stops tracking the call that runs under ctx, so that a cancellation
// goes to the upstream from now on. It reports whether one came before.
func (c *runningCalls) release(ctx context.Context) (cancelled bool) {
	call, _ := ctx.Value(callKey{}).(*runningCall)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call)
	return errors.Is(context.Cause(ctx), errCancelled)
}

// cancelAll cancels every call and refuses new ones. The calls still reply.
func (c *runningCalls) cancelAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for call := range c.calls {
		call.cancel(nil)
	}
}

func (c *runningCalls) any() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.calls) > 0
}

// finished returns a channel that is closed when all calls have returned. Call
// cancelAll first.
func (c *runningCalls) finished() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.group.Wait()
	}()
	return done
}
