// Package history tells what happened in a workspace, for the log and undo
// commands. It joins the audit log, which has every call, with the journal,
// which has every change.
package history

import (
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/sink"
)

// An entry is a call, a change, or a call with the change that it made. Its JSON
// form is what "sinkguard log --json" prints, and docs/undo.md describes.
type entry struct {
	Time time.Time `json:"time"`

	Tool    string `json:"tool,omitempty"`
	Command string `json:"command,omitempty"`
	Path    string `json:"path,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	Cut     bool   `json:"cut,omitempty"`

	Verdict sink.Verdict `json:"verdict"`
	Reason  string       `json:"reason,omitempty"`
	Detail  string       `json:"detail,omitempty"`
	Error   string       `json:"error,omitempty"`

	Approval   string `json:"approval,omitempty"`
	ApprovalID string `json:"approval_id,omitempty"`

	ExitCode    *int   `json:"exit_code,omitempty"`
	TimedOut    bool   `json:"timed_out,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
	DurationMS  int64  `json:"duration_ms,omitempty"`
	JobID       string `json:"job_id,omitempty"`
	Background  bool   `json:"background,omitempty"`

	ChangeID       string   `json:"change_id,omitempty"`
	Writes         []write  `json:"writes"`
	Git            []write  `json:"git,omitempty"`
	Uncertain      bool     `json:"uncertain,omitempty"`
	Partial        []string `json:"partial,omitempty"`
	Reverted       []write  `json:"put_back,omitempty"`
	NotReverted    []string `json:"not_put_back,omitempty"`
	RestoredGitDir string   `json:"rescued,omitempty"`
	Unrestorable   []string `json:"unrestorable,omitempty"`
	Overlaps       []string `json:"overlaps,omitempty"`
	Undoes         string   `json:"undoes,omitempty"`
	Undone         bool     `json:"undone"`
	UndoneBy       string   `json:"undone_by,omitempty"`
	Expired        bool     `json:"expired,omitempty"`
	Diff           string   `json:"diff,omitempty"`

	folded string // says which of the writes were taken out, for a listing
}

type write struct {
	Path  string     `json:"path"`
	Op    journal.Op `json:"op"`
	IsDir bool       `json:"folder,omitempty"`
}

// callEntry describes a call to one of our own tools, without its change.
func callEntry(r audit.Record) entry {
	s := r.Shell
	return entry{
		Time: r.Time.Add(-time.Duration(s.DurationMS) * time.Millisecond), // a record is written as its call ends
		Tool: r.Tool, Command: s.Command, Path: s.Path, Cwd: s.Cwd, Cut: s.Cut,
		Verdict: r.Verdict, Reason: s.Reason, Detail: s.Detail, Error: s.Error,
		Approval: s.Approval, ApprovalID: s.ApprovalID,
		ExitCode: s.ExitCode, TimedOut: s.TimedOut, DurationMS: s.DurationMS, JobID: s.JobID,
	}
}

// changeEntry describes a change that no audit record tells of.
func changeEntry(c journal.Change) entry {
	e := entry{Time: c.Time, Verdict: sink.Allow}
	e.attach(c)
	return e
}

func (e *entry) attach(c journal.Change) {
	if e.Command == "" && e.Path == "" {
		e.Command, e.Cwd = c.Command, c.Dir
	}
	e.ChangeID, e.Writes, e.Reverted = c.ID, writes(c.Writes), writes(c.Reverted)
	e.Unrestorable, e.Overlaps, e.Interrupted, e.Background = c.Unrestorable, c.Overlaps, c.Interrupted, c.Job
	e.NotReverted, e.RestoredGitDir = c.NotReverted, c.RestoredGitDir
	e.Git, e.Uncertain, e.Partial = writes(c.Git), c.Uncertain, c.Partial
	e.Undoes, e.Undone, e.UndoneBy = c.Undoes, c.UndoneBy != "", c.UndoneBy
}

func (e *entry) hasDiff() bool { return len(e.Writes)+len(e.Reverted) > 0 }

func writes(recorded []journal.Write) (list []write) {
	for _, w := range recorded {
		list = append(list, write(w))
	}
	return list
}
