package history

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
	"github.com/sinkguard/sinkguard/shellexec"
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
	own, gitDir, protected, err := c.JournalScope()
	if err != nil {
		return nil, err
	}
	limits := c.Journal
	j, err := journal.Open(journal.Config{
		Root: c.Root, GitDir: gitDir, StateDir: c.StateDir, Own: own, Protected: protected,
		Exclude: limits.Exclude, Include: limits.Include,
		MaxFileSize: limits.MaxFileSize, MaxFiles: limits.MaxFiles, MaxSize: limits.MaxSize, MaxAge: limits.MaxAge,
	})
	if err != nil {
		return nil, err
	}
	layout := workspace.New(workspace.Config{Root: c.Root, Hide: c.Hide, Tracked: git.Tracked})
	return &History{root: c.Root, stateDir: c.StateDir, journal: j, layout: layout, warn: warn}, nil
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
			callOf[id], e.ChangeID, e.Expired = len(entries), id, true
		}
		entries = append(entries, e)
	}
	changes, err := h.journal.Changes()
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		i, ok := callOf[c.ID]
		if start := jobStart(entries, c); start >= 0 {
			if ok && i != start { // the look at the job that saw its end
				entries[start].ExitCode, entries[start].TimedOut = entries[i].ExitCode, entries[i].TimedOut
				entries[i].ChangeID, entries[i].Expired = "", false
			}
			i, ok = start, true
		}
		if ok {
			entries[i].attach(c)
			entries[i].Expired = false
		} else {
			entries = append(entries, changeEntry(c))
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Time.Compare(b.Time) })
	return entries, nil
}

// jobStart finds the call that started the job which made c, or returns -1. That
// call's record was written before there was a change to name.
func jobStart(entries []entry, c journal.Change) int {
	found, least := -1, time.Duration(math.MaxInt64)
	for i := 0; c.Job && i < len(entries); i++ {
		e := &entries[i]
		if e.JobID == "" || e.Tool == "job" || e.ChangeID != "" ||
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
	if call == nil || call.Root != "" {
		return call != nil && call.Root == h.root
	}
	return filepath.IsAbs(call.Cwd) && workspace.Within(h.root, call.Cwd) // root is an optional field
}

func (h *History) unknown(id string) error {
	return fmt.Errorf(`%s has no change %q; "sinkguard log" lists those that are kept`, h.root, id)
}
