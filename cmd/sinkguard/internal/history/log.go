package history

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/secret"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// LogOptions say what [History.Log] prints.
type LogOptions struct {
	IDs          []string // only these changes, with nothing shortened
	Since, Until Time     // only calls that began in this span
	Paths        []string // only writes at or beneath these paths or globs

	JSON    bool // one object a line
	Diff    bool // with each change's unified diff
	Net     bool // one diff for them all, and no listing
	Ignored bool // list and diff the files that git ignores, which else are counted
	Secrets bool // let a diff show secret values, .env files and what shell.hide names
}

// A logger is one run of [History.Log].
type logger struct {
	*History
	LogOptions
	ignorer  *git.Ignorer // nil if nothing is folded
	secrets  secret.Set
	withheld bool // a diff has left out a secret file
}

// Log prints the workspace's calls and changes, oldest first. In every form,
// text that a model may have written is escaped for the terminal.
func (h *History) Log(ctx context.Context, w io.Writer, o LogOptions) error {
	all, err := h.entries()
	if err != nil {
		return err
	}
	l := &logger{History: h, LogOptions: o}
	if !o.Ignored && !o.JSON && (len(o.IDs) == 0 || o.Diff || o.Net) {
		l.ignorer = git.NewIgnorer(h.root)
	}
	if (o.Diff || o.Net) && !o.Secrets {
		// Today's values, and those that there were at any change.
		l.secrets.Load(workspace.SecretFiles(l.root)...)
		if err := l.journal.Versions(workspace.HoldsSecrets, l.secrets.Add); err != nil {
			return err
		}
	}
	entries, err := l.filter(all)
	switch {
	case err != nil:
		return err
	case len(all) == 0:
		h.warn("no calls are recorded for " + h.root + "; for another workspace or state_dir, " +
			`use --root or --config. For what the proxy refused, run "sinkguard activity"`)
	case len(entries) == 0:
		h.warn("no call matches")
	}
	out := bufio.NewWriter(w) // keeps its first error for Flush
	if o.Net {
		err, entries = l.printNet(out, entries), nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if i > 0 && !o.JSON {
			_ = out.WriteByte('\n')
		}
		err = cmp.Or(l.print(out, entries[i]), ctx.Err())
	}
	err = cmp.Or(err, out.Flush())
	if l.withheld {
		h.warn("the diff leaves out secret files; --secrets shows them")
	}
	return err
}

func (l *logger) isSecret(path string) bool {
	return workspace.IsEnvName(filepath.Base(path)) || l.layout.Concealed(filepath.Join(l.root, path))
}

func (l *logger) print(w io.Writer, e entry) (err error) {
	e.Command = l.secrets.Mask(e.Command)
	if l.JSON {
		var diff strings.Builder
		if l.Diff && e.hasDiff() {
			_, err = l.diff(&diff, e.ID)
		}
		e.Diff = diff.String()
		return cmp.Or(err, printJSON(w, e))
	}
	var folded []string
	e.Writes = slices.DeleteFunc(e.Writes, func(w journal.Write) bool {
		folds := l.folds(w.Path, w.IsDir)
		if folds && !w.IsDir {
			folded = append(folded, w.Path)
		}
		return folds
	})
	e.folded = foldedLine(folded)
	_, err = io.WriteString(w, heading(e)+details(e, l.root, len(l.IDs) > 0))
	if err == nil && l.Diff && e.hasDiff() {
		_, _ = fmt.Fprintln(w)
		_, err = l.diff(w, e.ID)
	}
	return err
}

func (e *entry) hasDiff() bool { return len(e.Writes)+len(e.Reverted) > 0 }

func (l *logger) printNet(w io.Writer, entries []entry) error {
	var ids []string
	for _, e := range entries {
		if e.hasDiff() {
			ids = append(ids, e.ID)
		}
	}
	folded, err := l.diff(w, ids...)
	if err == nil && len(folded) > 0 {
		_, err = fmt.Fprintln(w, "#", text.Line(foldedLine(folded)))
	}
	return err
}

// diff writes the net diff of changes, and returns the files that it folded.
func (l *logger) diff(w io.Writer, ids ...string) (folded []string, err error) {
	files, err := l.journal.Diff(ids...)
	if errors.Is(err, journal.ErrNotFound) {
		l.warn("a change has just left the journal, so its diff is missing")
		return nil, nil
	}
	for _, f := range files {
		if !l.selects(f.Path) || err != nil {
			continue
		} else if l.folds(f.Path, false) {
			folded = append(folded, f.Path)
			continue
		}
		withhold := !l.Secrets && l.isSecret(f.Path)
		diff := l.secrets.Mask(f.Unified(withhold))
		if l.withheld = l.withheld || withhold; !l.JSON {
			diff = text.Block(diff)
		}
		_, err = io.WriteString(w, diff)
	}
	return folded, err
}
