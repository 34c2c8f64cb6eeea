package policy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const maxPath = 4096 // bytes, as in Linux

// abs returns a path from the current directory, or "" if it is unknown or too
// long to look up. It keeps "..", whose meaning depends on symlinks.
func (j *judge) abs(name string) string {
	switch {
	case len(name) > maxPath, j.mode == Remote:
		return ""
	case filepath.IsAbs(name):
	case j.dir == "":
		return ""
	case name == ".":
		name = j.dir
	default:
		name = j.dir + string(filepath.Separator) + name
	}
	if !j.chargePath(name) {
		return ""
	}
	return name
}

// isStream reports whether a path names no file, but a descriptor or the null device.
func isStream(w argv.Word) bool {
	if fd, ok := strings.CutPrefix(strings.Replace(w.Text, "/proc/self/", "/dev/", 1), "/dev/fd/"); ok {
		return strings.Trim(fd+w.Tail, "0123456789") == ""
	}
	streams := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty"}
	return slices.ContainsFunc(streams, w.Is)
}

// isConnection reports whether bash takes a path for a host and a port.
func isConnection(w argv.Word) bool {
	return strings.HasPrefix(w.Text, "/dev/tcp/") || strings.HasPrefix(w.Text, "/dev/udp/")
}

// open judges a file that the shell opens, or that is written as if it did.
func (j *judge) open(file argv.Word, write bool) {
	if j.mode == Remote {
		j.openRemote(file)
		return
	}
	if isStream(file) {
		return
	}
	text, use := show("< "+file.String()), program.Reads
	if write {
		text, use, j.changes = show("> "+file.String()), program.Writes, true
	}
	if isConnection(file) {
		class := program.Network
		if j.hasHosts || j.mode == OwnLoopback && program.IsLoopback(file.From(len("/dev/tcp/"))) {
			class = program.Read
		}
		f := j.unmatched("/dev/tcp", quote(file.String())+" is a network connection.")
		if v := j.verdict("", class); v != "" {
			f.Verdict = v
		}
		f.Command, f.Network, f.reason, f.suggestion = text, class == program.Network, Redirect, askUser
		j.add(f)
		return
	}
	// Any other path could turn out to be git's config, or a connection.
	known := !file.Open && (j.dir != "" || filepath.IsAbs(file.Text))
	if !known {
		j.active(text, "redirection")
	}
	file.Final = file.Final || !write && j.mode == Unconfined // the listener judges only writes
	if !j.checkPath(text, file, use, true) || !write {
		return
	}
	f := finding{Part: Part{Command: text, Verdict: j.writes, Rule: "writes", Inert: known}, reason: Redirect}
	switch {
	case j.profile.readOnly && j.mayBeInRoot(file):
		f.Verdict, f.Detail = Deny, "The workspace is read-only, so "+quote(file.String())+" cannot be written."
		f.suggestion = "Let the command print its output."
	case j.writes == Deny:
		f.Detail = "Writing " + quote(file.String()) + " is denied by shell.writes."
		f.suggestion = "Let the command print its output."
	case j.writes == Ask:
		f.Detail, f.suggestion = "Writing "+quote(file.String())+" needs approval.", askUser
	default:
		return
	}
	j.add(f)
}

// mayBeInRoot reports whether a path may be in the workspace, and no later judgement will tell.
func (j *judge) mayBeInRoot(file argv.Word) bool {
	full := j.abs(file.Text)
	if file.Open || full == "" {
		return j.noRecheck || file.Final
	}
	return workspace.Within(j.root, workspace.Resolve(full))
}

// checkPath checks a use of a path against what is hidden or protected and, if
// grants is set, against the grants. It reports whether the use passed.
func (j *judge) checkPath(text string, file argv.Word, use program.Use, grants bool) bool {
	if grants && len(file.Text) > maxPath {
		j.refuse(Limit, text, "The path is longer than 4096 bytes.", "Use a shorter path.")
		return false
	}
	full := j.abs(file.Text)
	if full == "" || file.Open && !file.Glob {
		unguarded := j.mode == Unconfined || j.mode == Landlock && j.noListener && use >= program.Writes
		if unguarded && (j.noRecheck || file.Final) {
			f := mayMatch(text)
			f.Command = text
			f.Detail = "A path is not known in advance, and nothing would check it later."
			j.add(f)
			return false
		}
		return true
	}
	name, write := quote(file.String()), use >= program.Writes
	if write && j.mayFollowNewLink(filepath.Dir(full)) || write && use != program.Removes && j.mayFollowNewLink(full) {
		f := mayMatch(text)
		f.Command, f.Detail = text, name+" may lead through a symlink that this script puts there."
		f.suggestion = "Send it in a call of its own, once the link is there."
		j.add(f)
		return false
	}
	f := finding{Part: Part{Command: text, Verdict: Deny}, reason: OutsideWorkspace}
	switch access := j.access(full); {
	case access == workspace.Hidden && !file.Open &&
		(use != program.Lists || j.layout.Concealed(workspace.Resolve(full))):
		f.reason, f.Detail = ProtectedPath, name+" is hidden from commands."
		f.suggestion = "Do without it if you can. " + j.layout.AccessFor(full, write)
	case access == workspace.Protected && write && !file.Open:
		if unit := j.unit(full); unit.Project != "" && !j.profile.pipesOnly {
			j.add(finding{Part: ProtectedPart(text, unit.Path), suggestion: askUser})
			return true
		}
		f.reason, f.Detail = ProtectedPath, name+" is protected and cannot be changed."
		f.suggestion = "Tell the user what change it needs."
	case !grants, !file.Final && j.replaced(full):
		return true
	case write && (access == workspace.Outside || access == workspace.Readable):
		f.Detail = name + " is outside the workspace."
		f.suggestion = "Write inside " + quote(j.root) +
			" or to \"$TMPDIR\". " + j.layout.AccessFor(full, true)
	case access == workspace.Outside, access == workspace.Readable && j.profile.pipesOnly && !j.readGranted(full):
		f.Detail = name + " is outside the workspace."
		f.suggestion = "Stay inside " + quote(j.root) + ". " + j.layout.AccessFor(full, false)
	default:
		return true
	}
	j.add(f)
	return false
}

// unit returns what protects a path: where it leads, or else its own name.
func (j *judge) unit(full string) workspace.Unit {
	unit, ok := j.layout.Unit(workspace.Resolve(full))
	if !ok {
		unit, _ = j.layout.Unit(filepath.Clean(full))
	}
	return unit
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

func (j *judge) readGranted(full string) bool {
	full = workspace.Resolve(full)
	return slices.ContainsFunc(j.read, func(dir string) bool { return workspace.Within(dir, full) })
}

// checksOperands reports whether paths among a command's arguments are checked.
// Under a sandbox the kernel does that better.
func (j *judge) checksOperands() bool { return j.mode == Unconfined || j.profile.pipesOnly }

func (j *judge) operand(c call, p program.Path) {
	if j.mode == Remote {
		return // the rule that allows a program allows its files
	}
	if p.Use == program.Saves {
		j.open(p.Word, true)
		return
	}
	if p.Use == program.Removes && j.holdsRepository(p.Word) {
		f := finding{
			Part: Part{Command: c.String(), Verdict: Ask, Rule: "remove .git", Repository: true,
				Detail: "This removes or moves .git, and the history with it."},
			suggestion: "Name the files to remove and leave .git out, or ask the user to approve it.",
		}
		if j.profile.classes == nil {
			f.Verdict = Allow // only the user's own rules restrict
		}
		j.add(f)
	}
	if p.Use == program.Removes && !p.Open && !j.expanded {
		defer j.noteRemoval(p.Text) // which is itself judged by what is there now
	}
	defer j.noteCopies(c, p)
	grants := j.checksOperands()
	if grants && p.Use == program.Removes && j.isOwnLink(p.Word) {
		return // where it leads is not touched
	}
	if !grants && (j.mode != Landlock || p.Use < program.Reads) || p.Is("-") || isStream(p.Word) {
		return
	}
	// "[ -f .env ] || cp .env.example .env" does not run if the file exists, so the second judgement decides.
	if p.Use == program.Writes && j.branches > 0 && !j.noRecheck && !j.expanded && j.depth == 1 && !p.Open &&
		workspace.IsEnvName(p.Text) {
		return
	}
	if p.Use == program.Mentions {
		if _, err := os.Lstat(j.abs(p.Text)); err != nil || p.Open {
			return
		}
	}
	text := c.String()
	if !j.checkPath(text, p.Word, p.Use, grants) || p.Open || len(p.From) == 0 {
		return
	}
	if info, err := os.Stat(j.abs(p.Text)); err == nil && info.IsDir() {
		for _, source := range p.From {
			if name := path.Base(source.Text); !source.Open && name != ".." {
				j.checkPath(text, argv.Word{Text: strings.TrimSuffix(p.Text, "/") + "/" + name}, p.Use, false)
			}
		}
	}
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

func (j *judge) noteRemoval(name string) {
	if full := j.abs(name); full != "" && j.inRoot(full) {
		put(&j.removed, filepath.Clean(full), true)
	}
}

// holdsRepository reports whether removing a path would take the workspace's
// .git, or a part that it cannot do without.
func (j *judge) holdsRepository(file argv.Word) bool {
	if file.Open && !file.Glob || file.Is("") {
		return false
	}
	text := strings.TrimRight(file.Text, "/")
	if file.Open {
		dir, start := path.Split(file.Text)
		name := argv.Word{Text: start, Tail: strings.TrimSuffix(file.Tail, "/"), Open: true}
		switch {
		case file.Operand:
			return false // found by find, whose own tests are judged
		case start != "" && name.CouldBe(".git"):
			text = dir + ".git"
		case start == "" && name.Tail == "" && path.Base(dir) == ".git":
			text = path.Clean(dir)
		default:
			return false
		}
	}
	full := j.abs(text)
	if file.Is("/") {
		return true
	} else if full == "" {
		return path.Base(text) == ".git"
	}
	full = locateFile(full)
	git := filepath.Join(j.root, ".git")
	essential := []string{"objects", "refs", "HEAD", "packed-refs"}
	return workspace.Within(full, git) || filepath.Dir(full) == git && slices.Contains(essential, filepath.Base(full))
}

// changeDir follows cd, or a program's own option for the same.
func (j *judge) changeDir(c call, to argv.Word, shell bool) {
	if shell || j.checksOperands() {
		j.checkPath(c.String(), to, program.Reads, true)
	}
	full := j.abs(to.Text)
	if j.dir = ""; to.Open || full == "" {
		return
	}
	// Unlike the kernel, cd applies ".." before symlinks.
	if shell {
		full = filepath.Clean(full)
	}
	// Where nothing is judged again, a cd that may fail leaves the directory unknown.
	if _, err := os.Stat(full); err == nil || !j.noRecheck {
		j.dir = full
	}
}
