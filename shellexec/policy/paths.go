package policy

import (
	"cmp"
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

// inRoot reports whether a program's file, or the link to it, is in the workspace.
func (j *judge) inRoot(path string) bool { return workspace.Within(j.root, locateFile(path)) }

// locateFile resolves the symlinks in a path's directory, but not its last name.
func locateFile(path string) string {
	dir, name := filepath.Split(path)
	return filepath.Join(workspace.Resolve(dir), name)
}

// access classifies an absolute path.
func (j *judge) access(full string) workspace.Access {
	if workspace.IsEnvName(filepath.Base(full)) {
		j.charge(searchCost)
	}
	return j.layout.Access(full)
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

// save judges a file that a redirection or tee writes.
func (j *judge) save(file argv.Word, appending bool) {
	if j.open(file, true); j.noListener && !file.Open {
		if full := j.abs(file.Text); full != "" {
			j.Outputs = append(j.Outputs, Output{full, appending})
		}
	}
}

// open judges a file that the shell opens, or that is written as if it did.
func (j *judge) open(file argv.Word, write bool) {
	if j.strictRemote() && isFile(file) {
		j.refuse(show(file.String()), Redirect, "A redirection to or from a file is never allowed.",
			"Let the command print its output, and name input files as arguments. `2>&1` and `>/dev/null` are fine.")
	}
	if j.mode == Remote || isStream(file) {
		return
	}
	shown, use := show("< "+file.String()), program.Reads
	if write {
		shown, use, j.changes = show("> "+file.String()), program.Writes, true
	}
	if isConnection(file) {
		class := program.Network
		if j.hasHosts || j.mode == OwnLoopback && program.IsLoopback(file.From(len("/dev/tcp/"))) {
			class = program.Read
		}
		f := found(cmp.Or(j.verdict("", class), j.fallback), "/dev/tcp",
			quote(file.String())+" is a network connection.", askUser)
		f.Network, f.reason = class == program.Network, Redirect
		j.add(shown, f)
		return
	}
	// Any other path could turn out to be git's config, or a connection.
	known := !file.Open && (j.dir != "" || filepath.IsAbs(file.Text))
	if !known {
		j.active(shown, "redirection")
	}
	file.Final = file.Final || !write && j.mode == Unconfined // the listener judges only writes
	if !j.checkPath(shown, file, use, true) || !write {
		return
	}
	j.noteWrite(shown, file, use)
	f := finding{Part: Part{Verdict: j.writes, Rule: "writes", Inert: known}, reason: Redirect,
		suggestion: "Let the command print its output."}
	switch {
	case j.profile.readOnly && j.mayBeInRoot(file):
		f.Verdict, f.Detail = Deny, "The workspace is read-only, so "+quote(file.String())+" cannot be written."
	case j.writes == Deny:
		f.Detail = "Writing " + quote(file.String()) + " is denied by shell.writes."
	case j.writes == Ask:
		f.Detail, f.suggestion = "Writing "+quote(file.String())+" needs approval.", askUser
	default:
		return
	}
	j.add(shown, f)
}

// mayBeInRoot reports whether a path may be in the workspace, and no later judgement will tell.
func (j *judge) mayBeInRoot(file argv.Word) bool {
	full := j.abs(file.Text)
	if file.Open || full == "" {
		return j.noRecheck || file.Final
	}
	return workspace.Within(j.root, workspace.Resolve(full))
}

// guardsWrites reports whether the policy alone keeps commands from writing where they may not.
func (j *judge) guardsWrites() bool { return j.mode == Unconfined || j.mode == Landlock }

// checksOperands reports whether paths among a command's arguments are checked against
// the grants. Under a sandbox the kernel does that better.
func (j *judge) checksOperands() bool { return j.mode == Unconfined || j.profile.pipesOnly }

// checkPath checks a use of a path against what is hidden or protected and, if
// grants is set, against the grants. It reports whether the use passed.
func (j *judge) checkPath(command string, file argv.Word, use program.Use, grants bool) bool {
	refuse := func(reason Reason, is, suggestion string) bool {
		j.refuse(command, reason, quote(file.String())+" is "+is+".", suggestion)
		return false
	}
	full, write := j.abs(file.Text), use >= program.Writes
	switch {
	case grants && len(file.Text) > maxPath:
		j.refuse(command, Limit, "The path is longer than 4096 bytes.", "Use a shorter path.")
		return false
	case full != "" && (!file.Open || file.Glob):
	case (j.mode == Unconfined || write && j.guardsWrites()) && (j.noRecheck || file.Final):
		const detail = "A path is not known in advance, and nothing would check it later."
		j.add(command, doubt(command, detail, writeArguments))
		return false
	default:
		return true
	}
	switch access := j.access(full); {
	case access == workspace.Hidden && !file.Open &&
		(use != program.Lists || j.layout.Concealed(workspace.Resolve(full))):
		return refuse(ProtectedPath, "hidden from commands",
			"Do without it if you can. "+j.layout.AccessFor(full, write))
	case access == workspace.Protected && write && !file.Open:
		unit, ok := j.layout.Unit(workspace.Resolve(full))
		if !ok { // it is protected by its own name, not by where it leads
			unit, _ = j.layout.Unit(filepath.Clean(full))
		}
		if unit.Path == "" { // a secret that may only be read
			return refuse(ProtectedPath, "read-only", j.layout.AccessFor(full, true))
		} else if unit.Project == "" || j.profile.pipesOnly {
			return refuse(ProtectedPath, "protected and cannot be changed", "Tell the user what change it needs.")
		}
		j.add(command, finding{Part: ProtectedPart(command, unit.Path), suggestion: askUser})
	case !grants, !file.Final && j.replaced(full):
	case write && (access == workspace.Outside || access == workspace.Readable):
		return refuse(OutsideWorkspace, "outside the workspace",
			"Write inside "+quote(j.root)+` or to "$TMPDIR". `+j.layout.AccessFor(full, true))
	case access == workspace.Outside, access == workspace.Readable && j.profile.pipesOnly && !j.readGranted(full):
		return refuse(OutsideWorkspace, "outside the workspace",
			"Stay inside "+quote(j.root)+". "+j.layout.AccessFor(full, false))
	}
	return true
}

func (j *judge) readGranted(full string) bool {
	return slices.ContainsFunc(j.read, func(dir string) bool {
		return workspace.Within(workspace.Resolve(workspace.Abs(j.root, dir)), workspace.Resolve(full))
	})
}

// touches judges the directories and files that a command names, and moves to the last of the former.
func (j *judge) touches(c *call) {
	facts := c.facts
	if j.copyInput(facts); j.mode == Remote {
		return // the rule that allows a program allows its files
	}
	for _, to := range facts.Dirs {
		j.changeDir(c, to)
	}
	if facts.InPlace && j.checksOperands() && j.dir != "" && !workspace.Within(j.root, workspace.Resolve(j.dir)) {
		j.operand(c, program.Path{Word: argv.Word{Text: j.dir}, Use: program.Writes})
	}
	for _, p := range facts.Paths {
		if p.Final = p.Final || p.Open && facts.Program.IsBuiltin(); p.Use == program.Saves {
			j.save(p.Word, facts.Args.Has("--append"))
		} else {
			j.operand(c, p)
		}
	}
	j.noteLinks(c)
}

// copyInput follows literal text through a program that passes its input on.
func (j *judge) copyInput(facts *program.Facts) {
	if facts.Copies && j.stdout != nil {
		*j.stdout = max(*j.stdout, j.stdin.literal)
	}
	saved := func(p program.Path) bool { return p.Use == program.Saves && !isStream(p.Word) }
	if slices.ContainsFunc(facts.Paths, saved) {
		j.LiteralWrite = max(j.LiteralWrite, j.stdin.literal)
	}
}

func (j *judge) operand(c *call, p program.Path) {
	if p.Use == program.Removes && j.holdsRepository(p.Word) {
		f := found(Ask, "remove .git", "This removes or moves .git, and the history with it.",
			"Name the files to remove and leave .git out, or ask the user to approve it.")
		if f.Repository = true; j.profile.name == "none" {
			f.Verdict = Allow // only the user's own rules restrict
		}
		j.add(c.text, f)
	}
	grants := j.checksOperands()
	switch {
	case !grants && (j.mode != Landlock || p.Use < program.Reads), p.Is("-"), isStream(p.Word):
	case p.Use == program.Removes && grants && j.isOwnLink(p.Word): // where it leads is not touched
	case p.Use == program.Writes && j.conditional && !j.noRecheck && !j.expanded && j.depth == 1 && !p.Open &&
		workspace.IsEnvName(p.Text):
		// "[ -f .env ] || cp .env.example .env" does not run if the file exists, so the second judgement decides.
	case p.Use == program.Mentions && (p.Open || !workspace.Exists(j.abs(p.Text))):
	case j.checkPath(c.text, p.Word, p.Use, grants) && !p.Open && p.From != nil && workspace.IsDir(j.abs(p.Text)):
		for _, source := range p.From {
			if name := path.Base(source.Text); !source.Open && name != ".." {
				j.checkPath(c.text, argv.Word{Text: strings.TrimSuffix(p.Text, "/") + "/" + name}, p.Use, false)
			}
		}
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
	if full != git && workspace.Exists(j.root) && !workspace.Exists(git) {
		return false // there is none to lose
	}
	essential := []string{"objects", "refs", "HEAD", "packed-refs"}
	return workspace.Within(full, git) || filepath.Dir(full) == git && slices.Contains(essential, filepath.Base(full))
}

// changeDir follows cd, or a program's own option for the same.
func (j *judge) changeDir(c *call, to argv.Word) {
	if c.facts.Moves || j.checksOperands() {
		j.checkPath(c.text, to, program.Reads, true)
	}
	full := j.abs(to.Text)
	if j.dir = ""; to.Open || full == "" {
		return
	}
	if c.facts.Moves { // unlike the kernel, cd applies ".." before symlinks
		full = filepath.Clean(full)
	}
	// Where nothing is judged again, a cd that may fail counts only for what follows it after &&.
	mayFail := j.noRecheck && !workspace.IsDir(full)
	j.dir, j.entered, j.unsure = full, full, j.unsure || mayFail && c.facts.Moves
}
