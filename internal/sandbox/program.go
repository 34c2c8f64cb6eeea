package sandbox

import (
	"errors"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

// CanConfine says why a [Program] cannot run with this support, or returns nil.
func (s Support) CanConfine() error {
	switch {
	case s.Tier == None:
		return errors.New("this machine cannot confine a server: " + s.Why)
	case s.NoBroker != "":
		return errors.New("this machine cannot confine a server: " + s.NoBroker)
	}
	return nil
}

// Program says how to confine one long-running program, such as an MCP server.
type Program struct {
	// Spec is what it may reach. Its Temp is removed when the program has ended.
	Spec Spec
	// Filter decides on its TCP connections, unless Spec.Network is set. The program's
	// environment should hold hostfilter.Env.
	Filter broker.Filter
	// Handler hears the calls in Scope, but for the program's own start. Its Exec may be nil.
	Scope   intercept.Scope
	Handler intercept.Handler
}
