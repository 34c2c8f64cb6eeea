package shellexec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// ErrClosed is the error of a call whose session or executor was closed.
var ErrClosed = errors.New("the shell session is closed")

// Session is one client's shell. The working directory, exported variables, functions
// and temp files pass from call to call, and no other session sees them. It is safe for
// concurrent use; calls do not wait for one another.
type Session struct {
	executor         *Executor
	life             context.Context
	end              context.CancelCauseFunc
	names            hostfilter.Names
	calls            sync.WaitGroup
	warnedIncomplete atomic.Bool // a result has said that not all directories were searched
	warnedUnignored  atomic.Bool // see noteUnignored
	warnedLinked     atomic.Bool // see askAboutEnvFiles
	stores           storeCache
	mountPoints      mountPoints

	envFiles envAnswers

	mu        sync.Mutex
	dir       string
	state     worker.State
	approvals approvals
	jobs      []*job
	saved     []string // the names of the files with cut output, oldest first
	temp      string
	pool      *worker.Pool // nil until the first call
}

// NewSession returns a session at the root. It costs nothing until it is used.
func (e *Executor) NewSession() *Session {
	s := &Session{executor: e, dir: e.config().Root, approvals: newApprovals()}
	s.envFiles.asking = make(chan struct{}, 1)
	s.life, s.end = context.WithCancelCause(context.Background())
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sessions == nil {
		s.end(ErrClosed)
	} else {
		e.sessions[s] = true
	}
	return s
}

// Close kills the session's processes, jobs too, and removes its temp files.
func (s *Session) Close() error {
	s.mu.Lock()
	s.end(ErrClosed)
	pool := s.pool
	s.mu.Unlock()
	s.calls.Wait()
	s.executor.mu.Lock()
	delete(s.executor.sessions, s)
	s.executor.mu.Unlock()
	if pool == nil {
		return nil
	}
	return pool.Close()
}

// enter begins a call. The context ends with the session, and leave ends the call.
func (s *Session) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	if s.pool == nil {
		temp, err := sandbox.NewTemp(s.config().Tier.TempParent())
		if err != nil {
			return nil, nil, fmt.Errorf("make the session's temp directory: %w", err)
		}
		s.temp, s.pool = temp, worker.NewPool(s.config().Tier, temp)
	}
	s.calls.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(s.life, func() { cancel(ErrClosed) })
	return ctx, func() {
		unlink()
		cancel(nil)
		s.calls.Done()
	}, nil
}
