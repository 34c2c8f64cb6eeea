package policy

import (
	"io/fs"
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

// links is what a script has done so far that changes where paths lead.
type links struct {
	removed     map[string]bool // paths in the workspace
	placed      []placement     // kept only where nothing is judged again
	enteredLink bool            // the script may have changed directory through a new link
	anytime     []change        // those that may come after any placement
}

// A placement is a path at which the script may put a symlink, or a directory that holds one.
type placement struct {
	to      string
	from    string // what is copied or moved there; empty if that may be any link
	beneath bool   // to itself stays as it is
}

// A change is a command's write to a file, whose absolute path is full.
type change struct {
	command string
	file    argv.Word
	full    string
	use     program.Use
}

// noteLinks records what c removes, and where it may put links.
func (j *judge) noteLinks(c *call) {
	writes := c.facts.Class == program.Write && c.name != "git"
	if j.enteredLink && (writes || c.facts.InPlace) && j.guardsWrites() {
		j.askAboutLink(change{command: c.text, file: argv.Word{Text: "."}})
	}
	for _, p := range c.facts.Paths {
		switch {
		case p.Use == program.Removes && !p.Open && !j.noRecheck && !j.expanded:
			if full := j.abs(p.Text); full != "" && j.inRoot(full) {
				put(&j.removed, filepath.Clean(full), true)
			}
		case !j.noRecheck:
		case p.Use == program.Mentions && writes && c.facts.Unpacks == nil && c.name != "tar": // as in "gzip FILE"
			j.checkLinks(change{c.text, p.Word, j.abs(p.Text), program.Writes})
		default:
			j.noteCopies(p, c.facts.Links)
		}
	}
	for _, dir := range c.facts.Unpacks {
		j.noteUnpacking(dir)
	}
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
	if !j.noRecheck {
		return
	}
	to := "/"
	if full := j.abs(dir.Text); full != "" && !dir.Open {
		to = workspace.Resolve(full)
	} else if j.dir != "" && workspace.Within(j.root, workspace.Resolve(j.dir)) {
		to = j.root
	}
	j.placed = append(j.placed, placement{to: to, beneath: true})
}

// checkLinks asks about a change that may follow a new link, if nothing else would see
// where that leads. It reports whether the change passed.
func (j *judge) checkLinks(c change) bool {
	if !j.noRecheck || !j.guardsWrites() {
		return true
	}
	if dir, _ := filepath.Split(c.full); c.use == program.Removes && !c.file.Open {
		c.full = dir // a link itself may go
	}
	if j.mayFollowNewLink(c.full) {
		j.askAboutLink(c)
		return false
	}
	if j.unordered {
		j.anytime = append(j.anytime, c)
	}
	return true
}

// settleLinks checks the changes in loops, functions and the like against all the links.
func (j *judge) settleLinks() {
	for _, c := range j.anytime {
		if j.mayFollowNewLink(c.full) {
			j.askAboutLink(c)
		}
	}
}

func (j *judge) askAboutLink(c change) {
	j.add(c.command, doubt(c.command, quote(c.file.String())+" may lead through a symlink that this script puts there.",
		"Send it in a call of its own, once the link is there."))
}

// mayFollowNewLink reports whether a path may lead through a symlink that the script puts there.
func (j *judge) mayFollowNewLink(full string) bool {
	if len(j.placed) == 0 || full == "" {
		return false
	}
	if i := strings.LastIndex(full+"/", "/../"); i > 0 && j.mayFollowNewLink(full[:i]) {
		return true
	}
	return j.leadsThrough(j.placed, locateFile(full)) || j.leadsThrough(j.placed, workspace.Resolve(full))
}

func (j *judge) leadsThrough(placed []placement, full string) bool {
	if !j.chargePath(full) || !j.charge(len(placed)/16) || workspace.Within(full, j.root) {
		return false
	}
	for i, p := range placed {
		if rest, ok := workspace.Rel(p.to, full); ok && (rest != "." || !p.beneath) {
			was := filepath.Join(p.from, rest)
			if p.from == "" || workspace.Resolve(was) != was || j.leadsThrough(placed[:i], was) {
				return true
			}
		}
	}
	return false
}

// noteChange adds a file that is written or removed to [Decision.Changes].
func (j *judge) noteChange(file argv.Word) {
	if !j.noListener || isStream(file) {
		return
	}
	if full := j.abs(file.Text); file.Open || full == "" || j.unordered && len(j.placed) > 0 || j.mayFollowNewLink(full) {
		j.unnamed = true
	} else {
		j.Changes = append(j.Changes, slices.Compact([]string{locateFile(full), workspace.Resolve(full)})...)
	}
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
