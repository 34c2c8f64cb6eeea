// Package history tells what happened in a workspace, for the log and undo
// commands. It joins the audit log, which has every call, with the journal,
// which has every change.
package history

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

// History is the record of one workspace.
type History struct {
	root, stateDir string
	journal        *journal.Journal
	layout         *workspace.Layout // knows what is hidden
	warn           func(message string)
}

// Open returns the history of c.Root, as [FindRoot] gives it, and creates
// nothing. warn is told of records that had to be skipped.
func Open(c shellexec.Config, warn func(message string)) (*History, error) {
	scope, err := c.JournalScope()
	if err != nil {
		return nil, err
	}
	j, err := journal.Open(scope)
	layout := workspace.New(workspace.Config{Root: c.Root, Hide: c.Hide, Tracked: git.Tracked})
	return &History{root: c.Root, stateDir: c.StateDir, journal: j, layout: layout, warn: warn}, err
}

// FindRoot returns the workspace that the user means: the one named, or else the
// nearest at or above the working directory in which anything is recorded.
func FindRoot(named, stateDir string) (string, error) {
	wd, err := os.Getwd()
	if err != nil && !filepath.IsAbs(named) {
		return "", fmt.Errorf("the working directory is gone (%w); name the workspace by its full path", err)
	}
	hasState := func(root string) bool { return workspace.Exists(workspace.StateDirFor(stateDir, root)) }
	root := workspace.Resolve(workspace.Abs(wd, named))
	if named == "" && !hasState(root) {
		audited := map[string]bool{} // a workspace in which calls have only read has no state
		for r, err := range audit.Read(stateDir, func(string) {}) {
			if err == nil && r.Shell != nil {
				audited[r.Shell.Root] = true
			}
		}
		for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if audited[dir] || hasState(dir) {
				root = dir
				break
			}
		}
	}
	switch {
	case hasState(root):
	case workspace.HoldsHome(root):
		return "", fmt.Errorf("%s is the home folder or above it, which is never a workspace; "+
			"name a project directory with --root", root)
	case !workspace.IsDir(root):
		return "", fmt.Errorf("%s is not a folder, and has no journal", root)
	}
	return root, nil
}

// An entry is a call, a change, or a call with the change that it made. Its JSON
// form is what "sinkguard log --json" prints, and docs/undo.md describes.
type entry struct {
	Time    time.Time    `json:"time"`
	Tool    string       `json:"tool,omitempty"`
	Command string       `json:"command,omitempty"`
	Path    string       `json:"path,omitempty"`
	Cwd     string       `json:"cwd,omitempty"`
	Cut     bool         `json:"cut,omitempty"`
	Verdict sink.Verdict `json:"verdict"`
	Reason  string       `json:"reason,omitempty"`
	Detail  string       `json:"detail,omitempty"`
	Error   string       `json:"error,omitempty"`

	Access     string `json:"access,omitempty"`
	Approval   string `json:"approval,omitempty"`
	ApprovalID string `json:"approval_id,omitempty"`
	ExitCode   *int   `json:"exit_code,omitempty"`
	TimedOut   bool   `json:"timed_out,omitempty"`
	DurationMS int64  `json:"duration_ms,omitempty"`
	JobID      string `json:"job_id,omitempty"`

	journal.Change
	Undone  bool   `json:"undone"`
	Expired bool   `json:"expired,omitempty"`
	Diff    string `json:"diff,omitempty"`

	folded     string // says which of the writes were taken out, for a listing
	passedOver bool   // its undo could restore nothing
}

// callEntry describes a call to one of our own tools, without its change.
func callEntry(r audit.Record) entry {
	s := r.Shell
	return entry{
		Time: r.Time.Add(-time.Duration(s.DurationMS) * time.Millisecond), // a record is written as its call ends
		Tool: r.Tool, Command: s.Command, Path: s.Path, Cwd: s.Cwd, Cut: s.Cut,
		Verdict: r.Verdict, Reason: s.Reason, Detail: s.Detail, Error: s.Error,
		Access: s.Access, Approval: s.Approval, ApprovalID: s.ApprovalID,
		ExitCode: s.ExitCode, TimedOut: s.TimedOut, DurationMS: s.DurationMS, JobID: s.JobID,
	}
}

// entries returns everything recorded for the workspace, oldest first.
func (h *History) entries() ([]entry, error) {
	// The journal is read last: a call that ends meanwhile is there before it is
	// in the audit log, so its change is never taken for an expired one.
	var entries []entry
	callOf := map[string]int{} // by change ID
	for r, err := range audit.Read(h.stateDir, h.warn) {
		if err != nil {
			return nil, err
		}
		if !h.owns(r.Shell) || r.Outcome == audit.Approved { // not a call; the one that uses it says so
			continue
		}
		e, id := callEntry(r), r.Shell.ChangeID
		if _, seen := callOf[id]; id != "" && !seen { // each look at a finished job names its change
			callOf[id], e.ID, e.Expired = len(entries), id, true
		}
		entries = append(entries, e)
	}
	changes, err := h.journal.Changes()
	for _, c := range changes {
		i, ok := callOf[c.ID]
		if start := jobStart(entries, c); start >= 0 {
			if ok && i != start { // the look at the job that saw its end
				entries[start].ExitCode, entries[start].TimedOut = entries[i].ExitCode, entries[i].TimedOut
				entries[i].ID, entries[i].Expired = "", false
			}
			i = start
		} else if !ok { // no audit record tells of it
			i, entries = len(entries), append(entries, entry{Time: c.Time, Verdict: sink.Allow})
		}
		e := &entries[i]
		if e.Change, e.Undone, e.Expired = c, c.UndoneBy != "", false; e.Command == "" && e.Path == "" {
			e.Command, e.Cwd = c.Command, c.Dir
		}
		e.passedOver = e.Undone && slices.ContainsFunc(changes, func(undo journal.Change) bool {
			return undo.ID == c.UndoneBy && restoredNothing(undo)
		})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Time.Compare(b.Time) })
	return entries, err
}

// jobStart finds the call that started the job which made c, or returns -1. That
// call's record was written before there was a change to name.
func jobStart(entries []entry, c journal.Change) int {
	found, least := -1, time.Duration(math.MaxInt64)
	for i := 0; c.Job && i < len(entries); i++ {
		e := &entries[i]
		if e.JobID == "" || e.Tool == "job" || e.ID != "" ||
			!strings.HasPrefix(e.Command, c.Command) && !strings.HasPrefix(c.Command, e.Command) {
			continue // either command may be shortened
		}
		// A job's record is opened during its call, and mostly just before that returns.
		took := time.Duration(e.DurationMS) * time.Millisecond
		if gap := e.Time.Add(took).Sub(c.Time).Abs(); gap < min(least, took+time.Second) {
			found, least = i, gap
		}
	}
	return found
}

func (h *History) owns(call *audit.Shell) bool {
	return call != nil && (call.Root == h.root || call.Root == "" && workspace.Within(h.root, call.Cwd))
}

func (h *History) unknown(id string) error {
	return fmt.Errorf(`%s has no change %q; "sinkguard log" lists those that are kept`, h.root, id)
}
