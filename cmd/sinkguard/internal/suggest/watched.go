package suggest

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// advise returns the rule for an argument that no rule names yet. What the watch saw outranks a guess.
func (a *argument) advise() advice {
	contexts, escaped, elsewhere := a.contexts()
	switch guess := a.guess(); {
	case a.declined:
		return advice{says: "you declined to let it hold a command line"}
	case a.findings[sink.AskCommand] || a.seen[audit.Command]:
		return advice{key: commandArgs,
			says: "was run as a whole command line: remove it if the tool is not meant for that"}
	case guess.key == installerArgs || a.findings[sink.DenyNotAVersion] && a.values.versions > 0:
		return advice{key: installerArgs} // stricter than any context
	case elsewhere:
		return advice{says: "it reaches a shell in a place that no context describes, such as a here-document"}
	case len(contexts) > 0 && !escaped:
		return a.adviseContext(contexts)
	case a.findings[sink.DenyInjection]:
		return advice{says: "the watch saw it become syntax in a shell"}
	case guess.key == freeTextArgs && !asEscapersLeaveIt(contexts):
		return advice{says: "it reaches a shell, and not always escaped"}
	default:
		return guess
	}
}

// contexts returns the quoting contexts in which the watch saw the argument. It also reports whether the server
// escaped it in some other way, and whether it stood in some other place.
func (a *argument) contexts() (contexts map[quoting.Context]bool, escaped, elsewhere bool) {
	contexts = map[quoting.Context]bool{}
	for seen := range a.seen {
		if slices.Contains(quoting.Contexts(), seen) {
			contexts[seen] = true
		} else if seen != audit.Escaped && seen != audit.Operand {
			elsewhere = true
		}
	}
	return contexts, a.seen[audit.Escaped], elsewhere
}

func (a *argument) adviseContext(contexts map[quoting.Context]bool) advice {
	context, several := strictest(contexts)
	if context == quoting.Unquoted && a.values.isEmpty {
		context = quoting.UnquotedOrEmpty
	}
	rule := advice{key: quotedArgs, context: context}
	switch {
	case several != "" && asEscapersLeaveIt(contexts):
		rule.says = "stood as " + several + ": if the server quotes as needed, as shlex.quote does, make it free text"
	case several != "":
		rule.says = "stood as " + several + ", and the rule is as strict as each"
	case a.findings[sink.DenyInjection] && !contexts[quoting.Unquoted] && !contexts[quoting.Words]:
		rule.says = "also became syntax: check that the server never leaves it unquoted"
	}
	return rule
}

// passes reports whether the rule passes all the values that s sums up.
func (r advice) passes(s stats) bool {
	switch r.key {
	case "":
		return s.flagged == 0
	case installerArgs:
		return s.versions == s.count
	case quotedArgs:
		return !s.risks.In(r.context)
	}
	return true
}

// loosen returns the strictest of r, the screen and free text that passes the argument's harmless values.
func (a *argument) loosen(r advice) advice {
	if r.passes(a.harmless) {
		return r
	}
	if screen := (advice{}); screen.passes(a.harmless) {
		return screen
	}
	return advice{key: freeTextArgs, watched: true}
}

// fitsNoOption reports whether the argument, under rule r, is to be in no_option_args too: a program takes
// it where an option could stand, and no value that was meant starts with a dash.
func (a *argument) fitsNoOption(r advice) bool {
	option := quoting.Option
	if r.context == quoting.Words {
		option |= quoting.LaterOption
	}
	exposed := a.findings[sink.DenyOption] || a.seen[audit.Operand] && meaningOf(a.name) != meansProse
	return exposed && a.harmless.risks&option == 0 && r.key != commandArgs && r.key != installerArgs
}

// asEscapersLeaveIt holds if every context is one in which a careful server, as with shlex.quote,
// writes a value that needs no escapes.
func asEscapersLeaveIt(contexts map[quoting.Context]bool) bool {
	for context := range contexts {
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
func strictest(contexts map[quoting.Context]bool) (context quoting.Context, several string) {
	left := maps.Clone(contexts)
	for seen := range contexts {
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
	return context, several
}
