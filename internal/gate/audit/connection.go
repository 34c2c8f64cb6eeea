package audit

import (
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/sink"
)

// Connection is an attempt by a command or a confined server to connect through the host filter.
type Connection struct {
	Target  string `json:"target"`            // the host and port that it asked for
	Address string `json:"address,omitempty"` // what was connected to, if anything was
	Error   string `json:"error,omitempty"`
}

// Dialed records a connection that was made to address, or that failed with err. needs is
// set if the filter refused it, to the rule that would allow it.
func Dialed(logger *zap.Logger, call Call, target, address string, err error, needs *approval.Grant) {
	r := Record{Verdict: sink.Allow, Outcome: Connected, Connection: &Connection{Target: target, Address: address}}
	if err != nil {
		r.Connection.Error = err.Error()
	}
	if needs != nil {
		r.Verdict, r.Outcome, r.note = DenyAccess, Blocked, &Note{Why: r.Connection.Error, Always: needs}
	}
	write(logger, Call{Server: call.Server, Tool: call.Tool}, r)
}
