package gate

import (
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// Watched records a finding in a program that the server was about to start for a
// call to tool. value is the text at fault, if known. late says that the client no longer waits for that call.
func (g *Gate) Watched(tool string, d sink.Decision, value string, late bool) {
	audit.Watched(g.Audit, g.Server, tool, d, value, late)
	if g.Log == nil {
		return
	}
	message := "--watch stopped a program: "
	if d.Allowed {
		message = "warn mode let a program start that --watch would stop: "
	}
	g.Log.Warn(message+d.Detail,
		zap.String("server", g.Server),
		zap.String("tool", argshape.Printable([]byte(tool))),
		zap.String("verdict", string(d.Verdict)),
	)
}
