package sandbox

import (
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
)

// Program says how to confine one long-running program, such as an MCP server.
type Program struct {
	// Spec is what it may reach. Its Temp is removed when the program has ended.
	Spec Spec
	// Filter decides on its TCP connections, unless Spec.Network is set. The program's
	// environment should hold [hostfilter.Env].
	Filter *hostfilter.Filter
	// Handler hears the calls in Scope, but for the program's own start. Its Exec may be nil.
	Scope   intercept.Scope
	Handler intercept.Handler
}
