package program

import (
	"slices"

	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
)

// Upstream says when a git command writes a branch's upstream into the config, or
// removes it from there, although no option tells it to. Only the repository shows that.
type Upstream struct {
	If     Condition
	Names  []argv.Operand // any one of which may meet it
	Option string         // that would spell it out
	verbs  int            // operands that name the subcommand
}

// Condition is something that a repository says of a name.
type Condition int

// The conditions.
const (
	OnlyRemote Condition = iota // no local branch has the name, and a remote's does: git switch topic
	IsRemote                    // it is a remote's branch: git switch -c topic fork/topic
	Configured                  // the local branch has a section in the config: git branch -d topic
)

func gitUpstream(f *Facts) *Upstream {
	a := f.Args
	u := &Upstream{Option: "--track", verbs: 1}
	switch {
	case f.verb(0, "branch") && a.Has("--delete"):
		if a.Has("--remotes") {
			return nil
		}
		return &Upstream{If: Configured, Names: a.Operands[1:], Option: "--delete", verbs: 1}
	case a.Has("--no-track", "--detach", "-d", "--orphan", "--patch", "-p"):
		return nil
	case f.verb(0, "branch") && len(a.Operands) == 3:
		u.If, u.Names = IsRemote, a.Operands[2:]
		return u
	case f.verb(0, "worktree") && f.verb(1, "add") && len(a.Operands) == 4:
		u.Names, u.verbs = a.Operands[3:], 2
	case f.verb(0, "checkout", "switch") && len(a.Operands) == 2:
		u.Names = a.Operands[1:]
	default:
		return nil
	}
	isPath := f.verb(0, "checkout") && slices.ContainsFunc(a.Words[:u.Names[0].Index], func(w argv.Word) bool { return w.Is("--") })
	switch {
	case a.Has("-b", "-B", "--create", "--force-create"):
		u.If = IsRemote
	case isPath, a.Has("--no-guess"):
		return nil
	}
	return u
}

// WritesUpstream records that the condition of f.Upstream is met.
func (f *Facts) WritesUpstream() {
	u := f.Upstream
	name := "git"
	for _, verb := range f.Args.Operands[:u.verbs] {
		name += " " + verb.Text
	}
	f.implies(u.Option)
	f.Case = Case{Class: GitConfig, Name: name + " " + u.Option, Size: u.verbs + 1, Verb: true}
}
