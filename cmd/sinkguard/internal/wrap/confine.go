package wrap

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
)

const confineNote = "A confined server can use only the paths on its command line, and only the hosts that you list. " +
	`"sinkguard activity" shows what it was refused, and "sinkguard approve --always" grants it.`

// confines reports whether the server that inv starts is to get --confine. If it was asked for in vain, a note says
// why.
func (r *run) confines(name string, inv invocation) bool {
	switch place := upstream.Elsewhere(inv.server); {
	case !r.Confine:
		return false
	case place != "":
		r.note(fmt.Sprintf("--confine is left off for %s: it runs %s, out of the sandbox's reach.", name, place))
		return false
	case needsSetuid(inv.server[0]):
		r.note(fmt.Sprintf("--confine is left off for %s: %s needs privileges that it would not gain.", name,
			inv.server[0]))
		return false
	}
	r.note(confineNote)
	return true
}

// addConfine gives --confine to an entry that is wrapped already, and reports whether it did.
func (r *run) addConfine(f *clientconfig.File, s *clientconfig.Server, inv invocation) bool {
	switch {
	case !r.Confine || inv.confine || inv.command != "proxy":
		return false
	case !inv.hasOurForm(s) || s.Argv[1] != "proxy" || !sameFile(inv.program, r.self):
		r.failed = true
		r.note("--confine is not added to " + s.Name +
			", which this sinkguard did not wrap; unwrap it first, or edit it by hand.")
		return false
	case !r.confines(s.Name, inv):
		return false
	}
	f.Insert(s, 2, "--confine")
	return true
}

// shellName matches the name of a server or package that offers a shell.
var shellName = text.LazyRegexp(
	`(?i)(^|[-_@/ ])(shell|terminal|bash|commands?|commander|exec|executor)([-_@ ][^/\\]*)?$`)

// recommendConfine notes that a server whose job is a shell is better confined: it runs whatever it is sent,
// so the watch has no injection to find.
func (r *run) recommendConfine(name string, inv invocation) {
	if !r.Confine && !inv.confine && len(inv.server) > 0 && r.isShell(inv) && upstream.Elsewhere(inv.server) == "" &&
		sandbox.Probe().CanConfine() == nil {
		r.note(fmt.Sprintf(`%s seems to run command lines, with all your rights. To limit it to its own directories, `+
			`run "sinkguard wrap --confine --server %s".`, name, name))
	}
}

func (r *run) isShell(inv invocation) bool {
	p, _ := presetOf(inv.server)
	inConfig := slices.ContainsFunc(lint.Blocks(r.Config.Servers[inv.name].Guard), func(b lint.Block) bool {
		return slices.ContainsFunc(b.Arguments, func(a lint.Argument) bool { return a.Key == "command_args" })
	})
	isKept := slices.ContainsFunc(kept.In(r.Config.StateDir).Rules(), func(rule kept.Rule) bool {
		return rule.Server == inv.name && len(rule.CommandArgs) > 0
	})
	return p.CVE == "" && p.JudgesCommands() || inConfig || isKept ||
		slices.ContainsFunc(append([]string{inv.name}, inv.server[1:min(3, len(inv.server))]...),
			shellName().MatchString)
}
