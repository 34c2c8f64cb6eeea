package history

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Time is a flag's value: a local date or time of day, or how long ago.
type Time struct{ time.Time }

// Set reads s.
func (t *Time) Set(s string) error {
	now := time.Now()
	ago, err := time.ParseDuration(s)
	if days, daysErr := strconv.Atoi(strings.TrimSuffix(s, "d")); daysErr == nil && strings.HasSuffix(s, "d") {
		t.Time = now.AddDate(0, 0, -days)
		return nil
	} else if err == nil {
		t.Time = now.Add(-ago)
		return nil
	}
	for _, full := range []string{strings.Replace(s, " ", "T", 1), now.Format(time.DateOnly) + "T" + s} {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			if t.Time, err = time.ParseInLocation(layout, full, time.Local); err == nil {
				return nil
			}
		}
	}
	return errors.New("write it as 90m, 2d, 14:30, 2026-12-01 or 2026-12-01T14:30")
}

// String returns "", since the flags have no default.
func (*Time) String() string { return "" }

// Type names the value in the help text.
func (*Time) Type() string { return "time" }

// filter returns the entries that the options select, with only the selected writes.
func (l *logger) filter(entries []entry) ([]entry, error) {
	for _, id := range l.IDs {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.ID == id }) {
			return nil, l.unknown(id)
		}
	}
	if err := l.resolvePaths(); err != nil {
		return nil, err
	}
	var selected []entry
	for _, e := range entries {
		if len(l.IDs) > 0 && !slices.Contains(l.IDs, e.ID) || e.Time.Before(l.Since.Time) ||
			!l.Until.IsZero() && !e.Time.Before(l.Until.Time) {
			continue
		}
		unselected := func(w journal.Write) bool { return !l.selects(w.Path) }
		e.Writes, e.Git = slices.DeleteFunc(e.Writes, unselected), slices.DeleteFunc(e.Git, unselected)
		if len(l.Paths) == 0 || len(e.Writes)+len(e.Git) > 0 {
			selected = append(selected, e)
		}
	}
	return selected, nil
}

// resolvePaths makes the paths start at the root. Inside the workspace they are
// given from the working directory, as to git.
func (l *logger) resolvePaths() error {
	base, _ := os.Getwd()
	if base = workspace.Resolve(base); !workspace.Within(l.root, base) {
		base = l.root
	}
	for i, given := range l.Paths {
		abs := workspace.Abs(base, given)
		rel, ok := workspace.Rel(l.root, abs)
		if !ok {
			rel, ok = workspace.Rel(l.root, workspace.Resolve(abs))
		}
		if l.Paths[i] = rel; !ok {
			return fmt.Errorf("--path %q is outside the workspace, %s", given, l.root)
		}
	}
	return nil
}

// selects reports whether a path matches --path. A glob for a name holds at any depth.
func (l *logger) selects(name string) bool {
	return len(l.Paths) == 0 || slices.ContainsFunc(l.Paths, func(pattern string) bool {
		dir, glob := path.Split(pattern)
		for p := name; p != "."; p = path.Dir(p) {
			whole, _ := path.Match(pattern, p)
			base, _ := path.Match(glob, path.Base(p))
			if p == pattern || whole || base && strings.ContainsAny(glob, "*?") && strings.HasPrefix(p, dir) {
				return true
			}
		}
		return pattern == "."
	})
}

// folds reports whether a written path is only counted. Secret and protected files
// never are, and nor is what --path names.
func (l *logger) folds(name string, isDir bool) bool {
	abs := filepath.Join(l.root, name)
	return l.ignorer != nil && l.ignorer.Ignored(abs, isDir) && !l.isSecret(name) && !l.layout.Protected(abs) &&
		!slices.ContainsFunc(l.Paths, func(p string) bool { return l.ignorer.Ignored(filepath.Join(l.root, p), true) })
}

// foldedLine says how many files were folded, and where they are.
func foldedLine(paths []string) string {
	const shown = 5
	if len(paths) == 0 {
		return ""
	}
	var tops []string
	for _, p := range paths {
		top, _, _ := strings.Cut(p, "/")
		tops = append(tops, top)
	}
	slices.Sort(tops)
	if tops = slices.Compact(tops); len(tops) > shown {
		tops = append(tops[:shown], "…")
	}
	return fmt.Sprintf("ignored by git: %d (%s); --ignored shows them", len(paths), strings.Join(tops, ", "))
}
