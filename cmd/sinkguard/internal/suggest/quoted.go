package suggest

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// addWatched takes in what the watch saw of a call that is already counted.
func (e *Evidence) addWatched(r audit.Record) {
	s := e.servers[r.Server]
	if s == nil || s.tools[r.Tool] == nil {
		return
	}
	for name, a := range s.tools[r.Tool].arguments {
		switch below, ok := strings.CutPrefix(r.Argument, name); {
		case r.Outcome == audit.Seen && ok && below == "":
			a.saw(quoting.Context(r.Watch.Context))
		case r.Verdict == sink.DenyInjection && ok && (below == "" || below[0] == '.' || below[0] == '['):
			a.injected = true
		}
	}
}

func (a *argument) saw(context quoting.Context) {
	switch {
	case context == audit.Escaped:
		a.escaped = true
	case !slices.Contains(quoting.Contexts(), context):
		a.elsewhere = true
	case a.contexts == nil:
		a.contexts = map[quoting.Context]bool{context: true}
	default:
		a.contexts[context] = true
	}
}

// judgeWatched lets what the watch saw outrank a guess.
func (a *argument) judgeWatched(guess advice) advice {
	switch {
	case guess.key == installerArgs: // stricter than any context
		return guess
	case a.elsewhere:
		return advice{refuses: a.flagged > 0,
			says: "Stays screened: the watch saw it reach a shell in a place that no context describes, such as a here-document."}
	case len(a.contexts) > 0 && !a.escaped:
		context, several := a.strictest()
		says := "The watch saw it reach a shell, as " + string(context) + "."
		if several != "" {
			says = "The watch saw it reach a shell as " + several + ". The rule holds for each, and may refuse values that ran."
		}
		if several != "" && a.onlyAsEscapersLeaveIt() {
			says += " If the server quotes where it is needed, as shlex.quote does, move it to " + freeTextArgs + "."
		}
		doubtful := a.injected && !a.contexts[quoting.Unquoted] && !a.contexts[quoting.Words]
		if doubtful {
			says += " It also became syntax: check that the server never leaves it unquoted."
		}
		return advice{key: quotedArgs, context: context, says: says, refuses: several != "" || doubtful}
	case a.injected:
		return advice{says: "Stays screened: the watch saw it become syntax in a shell.", refuses: true}
	case guess.key == freeTextArgs && !a.onlyAsEscapersLeaveIt():
		return advice{says: "Stays screened: the watch saw it reach a shell, and not always escaped.", refuses: true}
	}
	return guess
}

// onlyAsEscapersLeaveIt holds if every context is one in which a careful server,
// as with shlex.quote, writes a value that needs no escapes.
func (a *argument) onlyAsEscapersLeaveIt() bool {
	for context := range a.contexts {
		if context != quoting.Unquoted && context != quoting.Single {
			return false
		}
	}
	return true
}

// plainForms lists how a context looks for a value that does not show it in full:
// one word of a list, a text without quotes to escape, or the script of an inner shell.
var plainForms = map[quoting.Context][]quoting.Context{
	quoting.Words:         {quoting.Unquoted},
	quoting.DoubleEscaped: {quoting.Double},
	quoting.FlagValue:     {quoting.Unquoted, quoting.Double, quoting.DoubleEscaped},
	quoting.Nested:        {quoting.Double, quoting.Single},
}

// strictest returns the one context that explains all that were seen, or else one
// that is as strict as each, and their names.
func (a *argument) strictest() (context quoting.Context, several string) {
	left := maps.Clone(a.contexts)
	for seen := range a.contexts {
		for _, form := range plainForms[seen] {
			delete(left, form)
		}
	}
	var names []string
	for context = range left {
		names = append(names, string(context))
	}
	if len(names) > 1 {
		slices.Sort(names)
		context, several = quoting.Nested, strings.Join(names, " and ")
		if left[quoting.Unquoted] || left[quoting.Words] || left[quoting.FlagValue] {
			context = quoting.Unquoted
		}
	}
	if context == quoting.Unquoted && a.sometimesEmpty {
		context = quoting.UnquotedOrEmpty
	}
	return context, several
}
