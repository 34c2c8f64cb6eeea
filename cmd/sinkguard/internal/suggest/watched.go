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
	contexts := maps.Clone(a.seen)
	maps.DeleteFunc(contexts, func(c quoting.Context, _ bool) bool { return c == audit.Escaped || c == audit.Operand })
	within := func(set ...quoting.Context) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(contexts)),
			func(c quoting.Context) bool { return !slices.Contains(set, c) })
	}
	// A careful server, as with shlex.quote, writes a value that needs no escapes in one of these.
	mayEscape := within(quoting.Unquoted, quoting.Single)
	switch guess := a.guess(); {
	case a.declined:
		return advice{says: "you declined to let it hold a command line"}
	case a.findings[sink.AskCommand] || a.seen[audit.Command]:
		return advice{key: commandArgs,
			says: "was run as a whole command line: remove it if the tool is not meant for that"}
	case guess.key == installerArgs || a.findings[sink.DenyNotAVersion] && a.values.any(isVersion):
		return advice{key: installerArgs} // stricter than any context
	case !within(quoting.Contexts()...):
		return advice{says: "it reaches a shell in a place that no context describes, such as a here-document"}
	case len(contexts) > 0 && !a.seen[audit.Escaped]:
		return a.adviseContext(contexts, mayEscape)
	case a.findings[sink.DenyInjection]:
		return advice{says: "the watch saw it become syntax in a shell"}
	case guess.key == freeTextArgs && !mayEscape:
		return advice{says: "it reaches a shell, and not always escaped"}
	default:
		return guess
	}
}

func (a *argument) adviseContext(contexts map[quoting.Context]bool, mayEscape bool) advice {
	context, several := strictest(contexts)
	if context == quoting.Unquoted && a.values.any(func(v value) bool { return v.Size == 0 }) {
		context = quoting.UnquotedOrEmpty
	}
	rule := advice{key: quotedArgs, context: context}
	switch {
	case several != "" && mayEscape:
		rule.says = "stood as " + several + ": if the server quotes as needed, as shlex.quote does, make it free text"
	case several != "":
		rule.says = "stood as " + several + ", and the rule is as strict as each"
	case a.findings[sink.DenyInjection] && !contexts[quoting.Unquoted] && !contexts[quoting.Words]:
		rule.says = "also became syntax: check that the server never leaves it unquoted"
	}
	return rule
}

// loosen returns the strictest of r, the screen and free text that passes the argument's harmless values.
func (a *argument) loosen(r advice) advice {
	refuses := func(v value) bool {
		return r.key == "" && isFlagged(v) || r.key == installerArgs && !isVersion(v) || v.Risks.In(r.context)
	}
	switch {
	case !a.harmless.any(refuses):
		return r
	case !a.harmless.any(isFlagged):
		return advice{}
	case len(a.seen) == 0: // it may have gone to a shell's input, or into a script file
		return advice{key: freeTextArgs, watched: true, says: isGuess}
	}
	return advice{key: freeTextArgs, watched: true}
}

// fitsNoOption reports whether the argument, under rule r, is to be in no_option_args too: a program takes
// it where an option could stand, and no value that was meant starts with a dash.
func (a *argument) fitsNoOption(r advice) bool {
	hasOption := func(v value) bool {
		return v.Risks&quoting.Option != 0 || v.Risks&quoting.LaterOption != 0 && r.context == quoting.Words
	}
	exposed := a.findings[sink.DenyOption] || a.seen[audit.Operand] && meaningOf(a.name) != meansProse
	return exposed && !a.harmless.any(hasOption) && r.key != commandArgs && r.key != installerArgs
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
	var names []string
	for c := range contexts {
		names = append(names, string(c))
	}
	for c := range contexts {
		isPlainForm := func(name string) bool { return slices.Contains(plainForms[c], quoting.Context(name)) }
		names = slices.DeleteFunc(names, isPlainForm)
	}
	if slices.Sort(names); len(names) == 1 {
		return quoting.Context(names[0]), ""
	} else if contexts[quoting.Unquoted] || contexts[quoting.Words] || contexts[quoting.FlagValue] {
		return quoting.Unquoted, strings.Join(names, " and ")
	}
	return quoting.Nested, strings.Join(names, " and ")
}
