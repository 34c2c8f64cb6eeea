package shellexec

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxListed is how many writes a result lists. The journal has them all.
const maxListed = 100

// record holds the journal and mirror state of a call that may write.
type record struct {
	id        string
	began     time.Time
	recording *journal.Recording // nil if the journal is off
	ended     bool               // by a rollback
	mirror    os.FileInfo        // its directory as the call began, if commands can reach it
}

// JournalScope tells "sinkguard log" and "sinkguard undo" how an executor with this
// config would open the journal. It creates nothing.
func (c Config) JournalScope() (journal.Config, error) {
	c.Sandbox = "off" // nothing will run
	s, err := resolve(c)
	if err != nil {
		return journal.Config{}, err
	}
	return journalConfig(func() *resolvedConfig { return s }), nil
}

func journalConfig(current func() *resolvedConfig) journal.Config {
	s := current()
	j := s.Journal
	return journal.Config{
		Root: s.Root, GitDir: s.linked, StateDir: s.StateDir, Own: []string{s.MirrorDir},
		Exclude: j.Exclude, Include: j.Include,
		MaxFileSize: j.MaxFileSize, MaxFiles: j.MaxFiles, MaxSize: j.MaxSize, MaxAge: j.MaxAge,
		Protected: func(rel string) bool {
			abs := filepath.Join(s.Root, rel)
			layout := current().layout
			return layout.Protected(abs) || layout.Concealed(abs)
		},
	}
}

// recoverRecords tells of calls that a killed server left unfinished. A call that
// only reads looks for them just if it is the executor's first.
func (c *call) recoverRecords() {
	e := c.session.executor
	if e.journal == nil || e.recovered.Swap(true) && c.grant.ReadOnly {
		return
	}
	e.journal.ExpireOthers()
	changes, _ := e.journal.Recover() // Begin meets any error again
	for _, change := range changes {
		if len(change.NotReverted) > 0 {
			c.result.note("sinkguard was killed during an earlier call. "+
				"Protected files have changed since that call began: %s. "+
				"Tell the user to check them with `sinkguard log --diff %s`.", listPaths(change.NotReverted), change.ID)
		}
		c.noteRestoredGitDir(change, "an earlier call")
	}
}

// beginRecord takes the before-images. A call that could not be undone does not run.
func (c *call) beginRecord(ctx context.Context) (*record, error) {
	r := &record{id: strings.ToLower(rand.Text()[:12]), began: time.Now()}
	if c.config.exposedMirror() {
		r.mirror, _ = os.Lstat(c.config.MirrorDir)
	}
	j := c.session.executor.journal
	if j == nil {
		return r, nil
	}
	about := journal.Call{
		Command: c.label, Dir: c.work.Dir, Job: c.background, RemovesRepository: c.grant.Repository,
		Watched: c.work.File != nil || !c.config.rules.NoListener,
		Secrets: c.session.executor.tracker.Load().SecretFiles(),
	}
	if !c.background {
		about.Scope = c.changes
	}
	if c.work.File != nil {
		if rel, inside := workspace.Rel(c.config.Root, workspace.Resolve(c.work.File.Path)); inside {
			about.Paths = []string{rel}
		}
	}
	recording, err := j.Begin(ctx, about)
	switch {
	case err == nil:
		r.id, r.recording = recording.ID(), recording
		if why := recording.GitBackupErr; why != nil && c.warnOnce(&c.session.executor.warnedNoGitBackup) {
			c.result.note("sinkguard has no backup of .git, so it cannot restore the repository "+
				"if a program removes it: %s. Tell the user.", text.Line(why.Error()))
		}
		// With no listener, this alone saves a large file before it is changed in place. Begin has kept the rest.
		for _, out := range c.outputs {
			_ = recording.Notice(&intercept.File{Op: intercept.Write, Path: workspace.Resolve(out.Path)})
		}
		return r, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, journalRefusal(err)
}

func journalRefusal(err error) *Refusal {
	return &Refusal{
		Reason:     policy.Limit,
		Detail:     "this call may write, and its changes could not be recorded: " + text.Line(err.Error()),
		Suggestion: "Tell the user. Commands that only read still work.",
	}
}

// markJob notes that the call goes on in the background. It may run beside the call.
func (c *call) markJob() {
	if c.begun.Load() && c.record != nil && c.record.recording != nil {
		c.record.recording.MarkJob()
	}
}

// endRecord completes the mirror and the journal, and puts what they show in the result.
func (c *call) endRecord() {
	c.endMirror()
	if c.record.recording == nil || c.record.ended {
		return
	}
	result := c.result
	change, err := c.record.recording.End()
	if err != nil {
		result.note("This call's changes may not all be recorded: %s. Tell the user.", text.Line(err.Error()))
	}
	if change == nil {
		change = new(journal.Change)
	}
	if len(change.Writes)+len(change.Git) > 0 || change.RestoredGitDir != "" {
		result.ChangeID = change.ID
	}
	for _, w := range change.Writes[:min(len(change.Writes), maxListed)] {
		result.Writes = append(result.Writes, Write{Path: w.Path, Op: string(w.Op)})
	}
	result.MoreWrites = len(change.Writes) - len(result.Writes)
	c.noteRestoredGitDir(*change, "this call")
	c.noteUnguarded(change.Writes)
	if change.Uncertain && result.ChangeID != "" {
		result.note("This change is uncertain: it may list edits that the user made meanwhile. "+
			"Only `sinkguard undo --force %s` reverts it.", change.ID)
	}
	if len(change.Unrestorable) > 0 {
		result.note("Left out of the journal, so undo cannot restore: %s.", listPaths(change.Unrestorable))
	}
}

func (c *call) noteRestoredGitDir(change journal.Change, which string) {
	if change.RestoredGitDir != "" {
		c.result.note("The git repository, or a part of it, was removed during %s, without the user's approval, "+
			"so it was put back in %s. Tell the user.", which, change.RestoredGitDir)
	}
}

// noteWrite tells the journal of a change that is about to be made, and stops the call
// if that could not be undone.
func (c *call) noteWrite(f *intercept.File) {
	if c.record == nil || c.record.recording == nil {
		return
	}
	if err := c.record.recording.Notice(f); err != nil {
		c.stop(journalRefusal(err).decision())
	}
}

// rollback ends the record of a call by reverting what it wrote, and returns the paths that stay.
func (c *call) rollback() (left []string, err error) {
	c.endMirror()
	c.mirror = nil
	if c.record.ended = true; c.record.recording == nil {
		return nil, errors.New("the journal is off")
	}
	return c.record.recording.Rollback()
}

// listPaths lists the first few paths.
func listPaths(paths []string) string {
	const shown = 5
	text := text.Line(strings.Join(paths[:min(len(paths), shown)], ", "))
	if len(paths) > shown {
		text += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	return text
}
