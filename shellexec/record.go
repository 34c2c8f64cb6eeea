package shellexec

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	recording *journal.Recording // nil if the journal is off
	mirror    os.FileInfo        // its directory as the call began, if commands can reach it
}

// JournalScope returns what a reader of the journal needs besides c.Journal: the
// directories that sinkguard itself writes while calls run, and a test for the
// root-relative paths that commands may not change. It creates nothing.
func (c Config) JournalScope() (own []string, protected func(rel string) bool, err error) {
	c.Sandbox = "off" // nothing will run
	s, err := resolve(c)
	if err != nil {
		return nil, nil, err
	}
	scope := s.journalConfig()
	return scope.Own, scope.Protected, nil
}

func (s *resolvedConfig) journalConfig() journal.Config {
	j := s.Journal
	return journal.Config{
		Root: s.Root, StateDir: s.StateDir, Own: []string{s.MirrorDir}, Exclude: j.Exclude, Include: j.Include,
		MaxFileSize: j.MaxFileSize, MaxFiles: j.MaxFiles, MaxSize: j.MaxSize, MaxAge: j.MaxAge,
		Protected: func(rel string) bool {
			abs := filepath.Join(s.Root, rel)
			return s.layout.Protected(abs) || s.layout.Concealed(abs)
		},
	}
}

// recoverRecords tells of calls that a killed server left unfinished, and of what
// was reverted after a job, whose result nobody need have asked for. A call that
// only reads looks for them just if it is the executor's first.
func (c *call) recoverRecords() {
	e := c.session.executor
	if e.journal == nil || e.recovered.Swap(true) && c.grant.ReadOnly {
		return
	}
	changes, _ := e.journal.Recover() // Begin meets any error again
	for _, change := range changes {
		if len(change.NotReverted) > 0 {
			c.result.note("sinkguard was killed during an earlier call. Protected files have changed since that call began, and were NOT put back: %s. "+
				"Tell the user to check them with `sinkguard log --diff %s`.", listPaths(change.NotReverted), change.ID)
		}
		c.noteReverted(change, "an earlier call")
	}
}

// beginRecord takes the before-images. A call that could not be undone does not run.
func (c *call) beginRecord(ctx context.Context) (*record, error) {
	r := &record{id: strings.ToLower(rand.Text()[:12])}
	if c.config.exposedMirror() {
		r.mirror, _ = os.Lstat(c.config.MirrorDir)
	}
	j := c.session.executor.journal
	if j == nil {
		return r, nil
	}
	about := journal.Call{Command: c.label, Dir: c.work.Dir, Job: c.background, RemovesRepository: c.grant.Repository}
	if c.work.File != nil {
		if rel, inside := workspace.Rel(c.config.Root, workspace.Resolve(c.work.File.Path)); inside {
			about.Paths = []string{rel}
		}
	}
	recording, err := j.Begin(ctx, about)
	switch {
	case err == nil:
		r.id, r.recording = recording.ID(), recording
		if why := recording.GitBackupErr(); why != nil && c.warnOnce(&c.session.executor.warnedNoGitBackup) {
			c.result.note("sinkguard has no spare of .git, so it cannot put the repository back if a program removes it: %s. Tell the user.", text.Line(why.Error()))
		}
		return r, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &Refusal{
		Reason: policy.Limit, Detail: "this call may write, and its changes could not be recorded: " + text.Line(err.Error()),
		Suggestion: "Tell the user. Commands that only read still work.",
	}
}

// endRecord completes the mirror and the journal, and puts what they show in the result.
func (c *call) endRecord() {
	c.endMirror()
	if c.record.recording == nil {
		return
	}
	result := c.result
	change, err := c.record.recording.End(nil)
	if err != nil {
		result.note("This call's changes may not all be recorded, or put back where they must be: %s. Tell the user.", text.Line(err.Error()))
	}
	if change == nil {
		return
	}
	if len(change.Writes)+len(change.Reverted) > 0 || change.RestoredGitDir != "" {
		result.ChangeID = change.ID
	}
	for _, w := range change.Writes[:min(len(change.Writes), maxListed)] {
		result.Writes = append(result.Writes, Write{Path: w.Path, Op: string(w.Op)})
	}
	result.MoreWrites = len(change.Writes) - len(result.Writes)
	c.noteReverted(*change, "this call")
	c.noteUnwatched(change.Writes)
	if len(change.Unrestorable) > 0 {
		result.note("Left out of the journal, so undo cannot restore: %s.", listPaths(change.Unrestorable))
	}
}

// noteReverted tells what was reverted after a call, which is this one or not.
func (c *call) noteReverted(change journal.Change, which string) {
	if len(change.Reverted) > 0 {
		var paths []string
		for _, w := range change.Reverted {
			paths = append(paths, w.Path)
		}
		c.result.note("Put back as before %s, since commands may not change or create protected files: %s. The user must make such changes. "+
			"Tell the user: if the edit was their own, they get it back with `sinkguard undo --put-back %s`.", which, listPaths(paths), change.ID)
	}
	if change.RestoredGitDir != "" {
		c.result.note("The git repository, or a part of it, was removed during %s, without the user's approval, so it was put back in %s. Tell the user.", which, change.RestoredGitDir)
	}
}

// noteWrite tells the journal of a change that is about to be made.
func (c *call) noteWrite(*intercept.File) {}

// rollback ends the record of a call by reverting all that it wrote.
func (c *call) rollback() error {
	c.endMirror()
	c.mirror = nil
	recording := c.record.recording
	if c.record.recording = nil; recording == nil {
		return errors.New("the journal is off")
	}
	change, err := recording.End(nil)
	if err == nil && change != nil && len(change.Writes) > 0 {
		_, err = c.session.executor.journal.Undo(change.ID, false)
	}
	return err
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
