package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// Upstream says when a git command writes a branch's upstream into the config, or
// removes it from there, although no option tells it to. Only the repository shows that.
type Upstream struct {
	If    Condition
	Names []argv.Operand // any one of which may meet it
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
	var names []argv.Operand
	switch {
	case f.verb(0, "branch") && a.Has("--delete"):
		if a.Has("--remotes") {
			return nil
		}
		return &Upstream{Configured, a.Operands[1:]}
	case a.Has("--no-track", "--detach", "-d", "--orphan", "--patch", "-p"):
		return nil
	case f.verb(0, "branch") && len(a.Operands) == 3:
		return &Upstream{IsRemote, a.Operands[2:]}
	case f.verb(0, "worktree") && f.verb(1, "add") && len(a.Operands) == 4:
		names = a.Operands[3:]
	case f.verb(0, "checkout", "switch") && len(a.Operands) == 2:
		names = a.Operands[1:]
	default:
		return nil
	}
	isPath := f.verb(0, "checkout") && slices.ContainsFunc(a.Words[:names[0].Index], func(w argv.Word) bool { return w.Is("--") })
	switch {
	case a.Has("-b", "-B", "--create", "--force-create"):
		return &Upstream{IsRemote, names}
	case isPath, a.Has("--no-guess"):
		return nil
	}
	return &Upstream{OnlyRemote, names}
}

// WritesUpstream records that the condition of f.Upstream is met. The command then
// counts as the form whose option spells that out.
func (f *Facts) WritesUpstream() {
	words, option := []string{f.Args.Operands[0].Text}, "--track"
	if f.verb(0, "worktree") {
		words = append(words, "add")
	}
	if f.Upstream.If == Configured {
		option = "--delete"
	}
	words = append(words, option)
	f.implies(option)
	f.Case = Case{Class: GitConfig, Name: "git " + strings.Join(words, " "), Size: len(words), Verb: true}
}
