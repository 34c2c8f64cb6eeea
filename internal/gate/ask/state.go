package ask

import (
	"crypto/rand"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxTickets = 1024

// Tickets is a bounded table of permissions that each work once, for a limited
// time. One that was pushed out does not work.
type Tickets[K comparable] struct{ table *lru.Cache[K, time.Time] }

// NewTickets returns an empty table.
func NewTickets[K comparable]() Tickets[K] {
	table, _ := lru.New[K, time.Time](maxTickets) // it fails only for a size that is not positive
	return Tickets[K]{table}
}

// Issue makes ticket valid.
func (t Tickets[K]) Issue(ticket K) {
	// Without the monotonic reading, time spent suspended counts too.
	t.table.Add(ticket, time.Now().Add(answerTime).Round(0))
}

// Redeem reports whether ticket was valid. It no longer is.
func (t Tickets[K]) Redeem(ticket K) bool {
	expires, _ := t.table.Peek(ticket)
	return t.table.Remove(ticket) && time.Now().Before(expires)
}

// states tracks the questions sent as input_required results. A requestState is
// a random name for a ticket and holds no data, so there is nothing to alter.
type states struct {
	prefix  string
	tickets Tickets[state]
}

type state struct{ name, session, key string }

func newStates() *states {
	return &states{prefix: "sinkguard-" + rand.Text()[:8] + "-", tickets: NewTickets[state]()}
}

func (s *states) issue(session, key string) string {
	name := s.prefix + rand.Text()
	s.tickets.Issue(state{name, session, key})
	return name
}

func (s *states) redeem(name, session, key string) bool {
	return s.tickets.Redeem(state{name, session, key})
}
