package shellexec

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/termtext"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/journal"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxListed is how many writes a result lists. The journal has them all.
const maxListed = 100

// A record is what is being kept of a call that may write.
type record struct {
	id           string
	recording    *journal.Recording     // nil if the journal is off
	hidden       map[string]os.FileInfo // by path, as the call began
	tails        map[string]*tail
	mirrorFailed bool
}

func (s *site) journalConfig() journal.Config {
	c := s.Journal
	c.Root, c.StateDir = s.Root, s.StateDir
	mirror, inside := workspace.Rel(s.Root, s.MirrorDir)
	if inside {
		c.Exclude = append(slices.Clone(c.Exclude), "/"+mirror)
	}
	c.Keep = func(rel string) bool {
		abs := filepath.Join(s.Root, rel)
		return !s.isRecord(abs) && (s.layout.Protected(abs) || s.layout.Concealed(abs))
	}
	return c
}

// isRecord reports whether sinkguard itself writes a path while calls run.
func (s *site) isRecord(path string) bool {
	return workspace.Within(s.StateDir, path) || workspace.Within(s.MirrorDir, path)
}

// beginRecord takes the before-images. A call that could not be undone does not run.
func (c *call) beginRecord(ctx context.Context) (*record, error) {
	r := &record{id: strings.ToLower(rand.Text()[:12]), tails: map[string]*tail{}}
	j := c.session.executor.journal
	if j == nil {
		return r, nil
	}
	r.hidden = map[string]os.FileInfo{}
	for _, path := range c.shields.Hide {
		r.hidden[path], _ = os.Lstat(path) // nil matches no file
	}
	about := journal.Call{Command: c.label, Dir: c.work.Dir, Job: c.background}
	if c.work.File != nil {
		if rel, inside := workspace.Rel(c.site.Root, workspace.Resolve(c.work.File.Path)); inside {
			about.Paths = []string{rel}
		}
	}
	recording, err := j.Begin(ctx, about)
	switch {
	case err == nil:
		r.id, r.recording = recording.ID(), recording
		return r, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, &Refusal{
		Reason: policy.Limit, Detail: "this call may write, and its changes could not be recorded: " + termtext.Line(err.Error()),
		Suggestion: "Tell the user. Commands that only read still work.",
	}
}

// endRecord completes the mirror and the journal, and puts what they show in the result.
func (c *call) endRecord() {
	for path := range c.record.tails {
		c.endTail(path)
	}
	if c.record.recording == nil {
		return
	}
	result := c.result
	change, err := c.record.recording.End(c.mustPutBack)
	if err != nil {
		result.note("This call's changes may not all be recorded, or put back where they must be: %s. Tell the user.", termtext.Line(err.Error()))
	}
	if change == nil {
		return
	}
	if len(change.Writes)+len(change.PutBack) > 0 {
		result.ChangeID = change.ID
	}
	result.Writes = change.Writes[:min(len(change.Writes), maxListed)]
	result.MoreWrites = len(change.Writes) - len(result.Writes)
	if len(change.PutBack) > 0 {
		var paths []string
		for _, w := range change.PutBack {
			paths = append(paths, w.Path)
		}
		result.note("Put back as before, since commands may not change or create protected files: %s. The user must make such changes.", some(paths))
	}
	if len(change.Unrestorable) > 0 {
		result.note("Left out of the journal, so undo cannot restore: %s.", some(change.Unrestorable))
	}
}

// some lists the first few paths.
func some(paths []string) string {
	const shown = 5
	text := termtext.Line(strings.Join(paths[:min(len(paths), shown)], ", "))
	if len(paths) > shown {
		text += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	return text
}
