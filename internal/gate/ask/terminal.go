package ask

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/mark3labs/mcp-go/mcp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// The advice in a refusal starts with one of these.
const (
	adviceNotAsked = "Tell the user that this needs their approval."
	adviceDeclined = "The user was asked and did not approve, so do not try another way to the same end."
	adviceOpen     = "The user has not answered yet. " +
		"The question stays open: send the identical call again to get their answer."
)

// Defer leaves q to "sinkguard approve" without asking anyone, or uses up the approval that was
// given there. Without one, it returns the command that keeps q.Always, if q could be stored.
func (p *Prompter) Defer(ctx context.Context, q approval.Question) (approved bool, command string) {
	key := callOf(ctx, mcp.CallToolRequest{}, q).key
	if _, ok := p.takeApproval(key); ok {
		return true, ""
	}
	if id := p.queue(key, q, adviceNotAsked, "").ApprovalID; id != "" {
		command = p.Command("approve --always " + id)
	}
	return false, command
}

func (p *Prompter) takeApproval(key string) (id string, ok bool) {
	if p.stateDirErr != nil {
		return "", false
	}
	return pending.In(p.stateDir).Take(key)
}

// queue stores q for "sinkguard approve", and returns a refusal with its id. It does so even
// after a no, since some clients decline without showing anything.
func (p *Prompter) queue(key string, q approval.Question, advice, audit string) Outcome {
	o := Outcome{Audit: audit, Always: q.Always, Waiting: advice == adviceOpen}
	err := p.stateDirErr
	if err == nil {
		o.ApprovalID, err = pending.In(p.stateDir).Add(key, q)
	}
	if err != nil {
		o.Suggestion = fmt.Sprintf("Tell the user that this needs their approval, "+
			"and that it could not be saved for sinkguard approve: %v.", err)
		return o
	}
	o.Suggestion = fmt.Sprintf("%s If they want it to run, ask them to run `%s` in a terminal of their own; "+
		"then send the identical call again. You cannot approve it yourself.",
		advice, p.Command("approve "+o.ApprovalID))
	if q.Always != nil {
		o.Suggestion += " With --always they are not asked about such calls again."
	}
	return o
}

// Command returns a sinkguard command line that finds this prompter's store.
func (p *Prompter) Command(arguments string) string {
	command := "sinkguard " + arguments
	if p.ConfigPath != "" {
		return command + " --config " + quotePath(p.ConfigPath)
	}
	if usual, _ := workspace.StateDir(); p.stateDir != usual {
		return command + " --state-dir " + quotePath(p.stateDir)
	}
	return command
}

// quotePath returns a path as a word that means it in any working directory.
func quotePath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if quoted, err := syntax.Quote(path, syntax.LangBash); err == nil && runtime.GOOS != "windows" {
		return quoted
	}
	return `"` + path + `"`
}
