package ask

import (
	"crypto/rand"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxTokens = 1024

// Tokens is a bounded set of single-use tokens that expire. An evicted token is invalid.
type Tokens[K comparable] struct{ table *lru.Cache[K, time.Time] }

// NewTokens returns an empty table.
func NewTokens[K comparable]() Tokens[K] {
	table, _ := lru.New[K, time.Time](maxTokens) // it fails only for a size that is not positive
	return Tokens[K]{table}
}

// Issue makes token valid.
func (t Tokens[K]) Issue(token K) {
	// Without the monotonic reading, time spent suspended counts too.
	t.table.Add(token, time.Now().Add(answerTimeout).Round(0))
}

// Redeem reports whether token was valid. It no longer is.
func (t Tokens[K]) Redeem(token K) bool {
	expires, _ := t.table.Peek(token)
	return t.table.Remove(token) && time.Now().Before(expires)
}

// states tracks the questions sent as input_required results. A requestState is
// a random, single-use token and holds no data. So one that a client alters or
// replays approves nothing, and the question is asked again.
type states struct {
	prefix string
	tokens Tokens[state]
}

type state struct{ name, session, key string }

func newStates() *states {
	return &states{prefix: "sinkguard-" + rand.Text()[:8] + "-", tokens: NewTokens[state]()}
}

func (s *states) issue(session, key string) string {
	name := s.prefix + rand.Text()
	s.tokens.Issue(state{name, session, key})
	return name
}

func (s *states) redeem(name, session, key string) bool {
	return s.tokens.Redeem(state{name, session, key})
}
