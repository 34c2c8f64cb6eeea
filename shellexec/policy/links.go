package policy

import (
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Paths are judged by what is on disk before the script runs. This file accounts for
// the symlinks that the script itself removes or makes, and for those that patterns match.

// links is what a script has done so far that bears on where paths lead.
type links struct {
	removed map[string]bool // paths in the workspace

	// These are kept only where nothing is judged again.
	placed  []placement
	written []write
	entered string // the last directory that was changed to, whether or not it exists yet
}

// A placement is a path at which the script may put a symlink, or a directory that holds one.
type placement struct {
	to      string
	from    string // what is copied or moved there; empty if that may be any link
	beneath bool   // to itself stays as it is
}

// A write is a command's change to a file.
type write struct {
	command string
	program.Path
	full   string // absolute; empty if unknown
	placed int    // how many of the placements may come before it
}

// noteLinks records what c writes and removes, and where it may put links.
func (j *judge) noteLinks(c *call) {
	// The operands of "gzip FILE" only count as mentioned, and some programs write in their directory.
	writes := c.facts.Class == program.Write && c.name != "git"
	if j.entered != "" && (writes || c.facts.InPlace) {
		j.noteWrite(c.text, argv.Word{Text: j.entered}, program.Mentions)
	}
	for _, p := range c.facts.Paths {
		if p.Use == program.Writes || p.Use == program.Removes ||
			p.Use == program.Mentions && writes && c.facts.Unpacks == nil && c.name != "tar" {
			j.noteWrite(c.text, p.Word, p.Use)
		}
		for _, source := range p.From {
			j.noteWrite(c.text, argv.Word{Text: p.Text + "/" + path.Base(source.Text)}, program.Mentions)
		}
		if p.Use == program.Removes && !p.Open && !j.noRecheck && !j.expanded {
			if full := j.abs(p.Text); full != "" && j.inRoot(full) {
				put(&j.removed, filepath.Clean(full), true)
			}
		}
	}
	if !j.noRecheck {
		return
	}
	for _, p := range c.facts.Paths {
		j.noteCopies(p, c.facts.Links)
	}
	if c.facts.Unpacks != nil {
		j.noteUnpacking(*c.facts.Unpacks)
	}
}

func (j *judge) noteWrite(command string, file argv.Word, use program.Use) {
	if !j.noRecheck || isStream(file) {
		return
	}
	w := write{command, program.Path{Word: file, Use: use}, j.abs(file.Text), len(j.placed)}
	if j.unordered {
		w.placed = math.MaxInt
	}
	j.written = append(j.written, w)
}

func (j *judge) noteCopies(p program.Path, asLinks bool) {
	for _, source := range p.From {
		to, from := j.abs(p.Text), j.abs(source.Text)
		if p.Open || source.Open || to == "" || from == "" {
			j.noteUnpacking(p.Word)
			continue
		}
		if from = locateFile(from); asLinks {
			from = ""
		}
		j.placed = append(j.placed, placement{to: locateFile(to + "/" + path.Base(source.Text)), from: from})
		if info, err := os.Lstat(to); err != nil || !info.IsDir() {
			j.placed = append(j.placed, placement{to: locateFile(to), from: from})
		}
	}
}

// noteUnpacking records that there may be new links anywhere beneath dir.
func (j *judge) noteUnpacking(dir argv.Word) {
	to := "/"
	if full := j.abs(dir.Text); full != "" && !dir.Open {
		to = workspace.Resolve(full)
	} else if j.dir != "" && workspace.Within(j.root, workspace.Resolve(j.dir)) {
		to = j.root
	}
	j.placed = append(j.placed, placement{to: to, beneath: true})
}

// settleWrites asks about each write that may follow a new link, if nothing else would
// see where that leads. It also lists [Decision.Changes] and [Decision.Targets].
func (j *judge) settleWrites() {
	for _, w := range j.written {
		follows := j.followsNewLink(w)
		if follows && j.guardsWrites() && !w.Is("-") {
			detail := quote(w.String()) + " may lead through a symlink that this script puts there."
			j.add(w.command, doubt(w.command, detail, "Send it in a call of its own, once the link is there."))
		}
		if j.noListener && w.Use == program.Writes && !w.Open && w.full != "" {
			j.Targets = append(j.Targets, locateFile(w.full))
		}
		if j.unnamed = j.unnamed || follows || w.Open || w.full == "" || !j.noListener; j.unnamed {
			continue
		}
		own := locateFile(w.full)
		if w.Use != program.Mentions {
			j.Changes = append(j.Changes, own)
		}
		if target := workspace.Resolve(w.full); target != own {
			j.Changes = append(j.Changes, target)
		}
	}
	if j.unnamed {
		j.Changes = nil
	}
}

func (j *judge) followsNewLink(w write) bool {
	placed := j.placed[:min(w.placed, len(j.placed))]
	switch {
	case len(placed) == 0, w.full == "":
		return false
	case w.Glob: // it may match what is placed
		start := strings.TrimSuffix(locateFile(w.full+"*"), "*")
		return j.leadsThrough(placed, start+"*") || slices.ContainsFunc(placed, func(p placement) bool {
			return strings.HasPrefix(p.to, start) && j.leadsThrough(placed, p.to+"/*")
		})
	case w.Use == program.Removes: // a link itself may go
		w.full, _ = filepath.Split(w.full)
	}
	return j.leadsThrough(placed, w.full)
}

// leadsThrough reports whether a path may lead through a symlink that one of placed makes.
func (j *judge) leadsThrough(placed []placement, full string) bool {
	if len(placed) == 0 || !j.chargePath(full) || !j.charge(len(placed)/16) {
		return false
	}
	if i := strings.LastIndex(full+"/", "/../"); i > 0 && j.leadsThrough(placed, full[:i]) {
		return true
	}
	for _, full := range slices.Compact([]string{locateFile(full), workspace.Resolve(full)}) {
		for i, p := range placed {
			rest, ok := workspace.Rel(p.to, full)
			if !ok || rest == "." && p.beneath || workspace.Within(full, j.root) {
				continue
			}
			was := filepath.Join(p.from, rest)
			if p.from == "" || workspace.Resolve(was) != was || j.leadsThrough(placed[:i], was) {
				return true
			}
		}
	}
	return false
}

// replaced reports whether a path leads through a name that the script removes
// first, such as a link out of the workspace, and will be judged again by then.
func (j *judge) replaced(full string) bool {
	if j.noRecheck || j.expanded {
		return false
	}
	for full = filepath.Clean(full); len(j.removed) > 0 && full != filepath.Dir(full); full = filepath.Dir(full) {
		if j.removed[full] {
			return true
		}
	}
	return false
}

// isOwnLink reports whether a path names a link from the workspace to outside it,
// and is neither hidden nor protected.
func (j *judge) isOwnLink(file argv.Word) bool {
	full := j.abs(file.Text)
	if file.Open || full == "" || !j.inRoot(full) {
		return false
	}
	access, link := j.access(full), locateFile(full)
	return (access == workspace.Outside || access == workspace.Readable) && !j.layout.Protected(link) &&
		!j.layout.Concealed(link)
}

// maxGlobbed bounds the directory entries that one judgement reads for its patterns.
const maxGlobbed = 50_000

// guardedMatches returns the files in the workspace that w matches now and that are hidden,
// protected or behind a link that leads out. Where neither a sandbox nor a listener will
// check those, they are judged as if the script named them. fields is what w expands to;
// past the limit, they are marked as any path at all.
func (j *judge) guardedMatches(w *syntax.Word, fields []argv.Word) (matches []argv.Word) {
	isGlob := func(field argv.Word) bool { return field.Glob }
	isUnknown := func(field argv.Word) bool { return field.Open && !field.Glob }
	if !j.noRecheck || !j.guardsWrites() || j.expanded ||
		!slices.ContainsFunc(fields, isGlob) || slices.ContainsFunc(fields, isUnknown) {
		return nil
	}
	config := &expand.Config{
		Env: expand.ListEnviron("PWD="+j.dir, "HOME="+j.known.Home, "TMPDIR="+j.known.Temp),
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			if j.globbed > maxGlobbed || !filepath.IsAbs(dir) {
				return nil, nil
			}
			entries, err := os.ReadDir(dir)
			j.globbed += 1 + len(entries)
			return entries, err
		},
		NullGlob: true, ExtGlob: true,
	}
	names, err := expand.Fields(config, w)
	if err != nil || j.globbed > maxGlobbed {
		for i := range fields {
			fields[i].Glob = false
		}
		return nil
	}
	for _, name := range names {
		full := name
		if !filepath.IsAbs(name) {
			full = j.dir + "/" + name
		}
		if workspace.Within(j.root, filepath.Clean(full)) && j.layout.Access(full) != workspace.Writable {
			matches = append(matches, argv.Word{Text: name})
		}
	}
	return matches
}
