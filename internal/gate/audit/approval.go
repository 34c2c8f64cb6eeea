package audit

import (
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/sink"
)

// Asked records a screened call that needed approval, and how asking went. The
// call ran if d.Allowed is set.
func Asked(logger *zap.Logger, call Call, d sink.Decision, how, id string) {
	r := Record{Verdict: d.Verdict, Outcome: Refused, Argument: d.Argument, Approval: how, ApprovalID: id}
	if d.Allowed {
		r.Outcome = Allowed
	} else {
		r.note = noteOn(call, d)
	}
	write(logger, call, r)
}

// ApprovedInTerminal records that "sinkguard approve" said yes to q. A command
// for another server is an argument's value, and is left out.
func ApprovedInTerminal(logger *zap.Logger, q approval.Question, id string) {
	const how = "approved in a terminal"
	r := Record{Verdict: sink.AskCommand, Outcome: Approved}
	if q.Tool != "" {
		r.Approval, r.ApprovalID = how, id
	} else {
		r.Shell = &Shell{Command: q.Command, Cwd: q.Dir, Root: q.Workspace, Approval: how, ApprovalID: id}
		r.Shell.shorten(&r.Shell.Command, maxCommand)
	}
	write(logger, Call{Server: q.Server, Tool: q.Tool}, r)
}

// Kept records that "sinkguard approve --always" kept a rule under the given id.
func Kept(logger *zap.Logger, g approval.Grant, id string) {
	r := Record{Verdict: sink.AskCommand, Outcome: Approved, Approval: "always in a terminal", ApprovalID: id}
	write(logger, Call{Server: g.Server, Tool: g.Tool}, r)
}
