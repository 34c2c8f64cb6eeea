package shelltool

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/shellexec"
)

// maxSessions bounds the table, since HTTP clients often leave without a word.
const maxSessions = 256

// sessions gives each MCP session its shell session.
type sessions struct {
	executor *shellexec.Executor

	mu    sync.Mutex // makes looking up and adding one step
	table *lru.Cache[string, *shellexec.Session]
}

func newSessions(s *server.MCPServer, executor *shellexec.Executor) *sessions {
	// It fails only for a size that is not positive.
	table, _ := lru.NewWithEvict(maxSessions, func(_ string, session *shellexec.Session) { closeSoon(session) })
	gate.Hooks(s).AddOnUnregisterSession(func(_ context.Context, client server.ClientSession) {
		table.Remove(client.SessionID())
	})
	return &sessions{executor: executor, table: table}
}

// closeSoon does not make a client wait for clean-up; the executor's Close does.
// All that can fail is the removal of temp files, and there is nobody to tell.
func closeSoon(session *shellexec.Session) {
	go func() { _ = session.Close() }()
}

// of returns the shell session for a call, and whether it outlasts the call.
// If not, the caller closes it.
func (s *sessions) of(ctx context.Context) (session *shellexec.Session, lasting bool) {
	id := ask.SessionID(ctx)
	if id == "" {
		return s.executor.NewSession(), false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session, ok := s.table.Get(id)
	if !ok {
		session = s.executor.NewSession()
		s.table.Add(id, session)
	}
	return session, true
}
