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

// Defer stores q for "sinkguard approve" without asking anyone. It returns the approval
// id, and the command that keeps q.Always. Both are empty if q could not be stored.
func (p *Prompter) Defer(ctx context.Context, q approval.Question) (id, command string) {
	p = p.inherit(ctx)
	if id = p.queue(Key(mcp.CallToolRequest{}, q), q, Outcome{}).ApprovalID; id == "" {
		return "", ""
	}
	return id, p.Command("approve --always " + id)
}

// Approved uses up the approval that the person gave in a terminal to a question left with Defer.
func (p *Prompter) Approved(q approval.Question) bool {
	if p.stateDirErr != nil {
		return false
	}
	_, ok := pending.In(p.stateDir).Take(Key(mcp.CallToolRequest{}, q))
	return ok
}

// queue stores q for "sinkguard approve", and adds its id and the advice to the refusal o.
func (p *Prompter) queue(key string, q approval.Question, o Outcome) Outcome {
	o.Always = q.Always
	err := p.stateDirErr
	if err == nil {
		o.ApprovalID, err = pending.In(p.stateDir).Add(key, q)
	}
	if err != nil {
		o.Suggestion = fmt.Sprintf("Tell the user that this needs their approval, "+
			"and that it could not be saved for sinkguard approve: %v.", err)
		return o
	}
	// Some clients decline without showing anything, so a no may not be the user's.
	lead := "Tell the user that this needs their approval."
	if o.Waiting {
		lead = "The user has not answered yet. " +
			"The question stays open: send the identical call again to get their answer."
	} else if o.Via != "" {
		lead = "The user was asked and did not approve, so do not try another way to the same end."
	}
	o.Suggestion = fmt.Sprintf("%s If they want it to run, ask them to run `%s` in a terminal of their own; "+
		"then send the identical call again. You cannot approve it yourself.",
		lead, p.Command("approve "+o.ApprovalID))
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
