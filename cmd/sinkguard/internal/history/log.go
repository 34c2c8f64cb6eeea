package history

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// LogOptions say what [History.Log] prints.
type LogOptions struct {
	ID   string // only this change, with nothing shortened
	JSON bool   // one object a line
	Diff bool   // with each change's unified diff
	// Secrets lets a diff show what is in .env files and in what shell.hide names.
	Secrets bool
}

// Log prints the workspace's calls and changes, oldest first. In every form,
// text that a model may have written is escaped for the terminal.
func (h *History) Log(ctx context.Context, w io.Writer, o LogOptions) error {
	entries, err := h.entries()
	if err != nil {
		return err
	}
	if o.ID != "" {
		if entries = slices.DeleteFunc(entries, func(e entry) bool { return e.ChangeID != o.ID }); len(entries) == 0 {
			return h.unknown(o.ID)
		}
	}
	if len(entries) == 0 {
		h.warn("no calls are recorded for " + h.root + "; for another workspace or state_dir, use --root or --config. " +
			`For what the proxy refused, run "sinkguard activity"`)
	}
	out := bufio.NewWriter(w) // keeps its first error for Flush
	for i, e := range entries {
		if i > 0 && !o.JSON {
			_ = out.WriteByte('\n')
		}
		if err = errors.Join(h.print(out, e, o), ctx.Err()); err != nil {
			break
		}
	}
	if flushErr := out.Flush(); err == nil {
		err = flushErr
	}
	return err
}

func (h *History) print(w io.Writer, e entry, o LogOptions) error {
	withDiff := o.Diff && e.hasDiff()
	if o.JSON {
		var diff strings.Builder
		if withDiff {
			if err := h.diff(&diff, e.ChangeID, o); err != nil {
				return err
			}
		}
		e.Diff = diff.String()
		return printJSON(w, e)
	}
	text := heading(e) + details(e, h.root, o.ID != "")
	if withDiff {
		text += "\n"
	}
	if _, err := io.WriteString(w, text); err != nil || !withDiff {
		return err
	}
	return h.diff(blockWriter{w}, e.ChangeID, o)
}

func (h *History) diff(w io.Writer, id string, o LogOptions) error {
	withheld := false
	err := h.journal.Diff(w, id, func(path string) bool {
		secret := !o.Secrets && (workspace.IsEnvName(filepath.Base(path)) || h.layout.Concealed(filepath.Join(h.root, path)))
		withheld = withheld || secret
		return secret
	})
	if withheld {
		h.warn("the diff leaves out secret files; to see them: sinkguard log --diff --secrets " + id)
	}
	if errors.Is(err, journal.ErrNotFound) {
		h.warn("change " + id + " has just left the journal, so it has no diff")
		return nil
	}
	return err
}
