package ask

import (
	"fmt"
	"path/filepath"
	"runtime"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// file leaves q waiting for the terminal, and completes the refusal o.
func (d *Desk) file(key string, q approval.Question, o Outcome) Outcome {
	err := d.noStore
	if err == nil {
		o.ApprovalID, err = pending.In(d.stateDir).File(key, q)
	}
	if err != nil {
		o.Suggestion = fmt.Sprintf("Tell the user that this needs their approval, and that it could not be saved for sinkguard approve: %v.", err)
		return o
	}
	// Some clients decline without showing anything, so a no may not be the user's.
	lead := "Tell the user that this needs their approval."
	if o.Via != "" {
		lead = "The user was asked and did not approve, so do not try another way to the same end."
	}
	o.Suggestion = fmt.Sprintf("%s If they want it to run, ask them to run `%s` in a terminal of their own; then send the identical call again. You cannot approve it yourself.",
		lead, d.approveCommand(o.ApprovalID))
	return o
}

// approveCommand returns a command line that finds this desk's store.
func (d *Desk) approveCommand(id string) string {
	command := "sinkguard approve " + id
	if d.ConfigPath != "" {
		return command + " --config " + quotePath(d.ConfigPath)
	}
	if usual, _ := workspace.StateDir(); d.stateDir != usual {
		return command + " --state-dir " + quotePath(d.stateDir)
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
