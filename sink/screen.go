package sink

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/internal/text"
)

// screen applies the current rule to one string. Installer and dispatch rules
// never get as far as nested strings, having refused the list or object already.
func (w *walker) screen(text []byte) {
	rule := w.rule
	if rule.dispatch {
		if problem := dispatchProblem(text, rule.functions); problem != "" {
			w.refuseDispatch(problem)
			return
		}
	}
	if rule.values != "" && !w.screenSpliced(text) || !rule.shell && !rule.installer {
		return
	}
	if token := w.layers.token(text, w.layer); token != "" {
		d := w.shellFinding(token)
		if rule.installer {
			d.FixHints = []string{versionHint}
		} else if rule.unnamed {
			d.Detail += " and is not listed in free_text_args"
			d.FixHints = append(d.FixHints, fmt.Sprintf("If %q is free text that never reaches a shell, "+
				"ask the user to add it to free_text_args.", w.printableName()))
		}
		w.report(d)
	} else if rule.installer && !argshape.IsVersion(text) {
		w.screenTag(text)
	}
}

func (w *walker) screenNonString(kind jsontext.Kind) {
	switch {
	case w.rule.dispatch:
		w.refuseDispatch("is not one string")
	case w.rule.installer && kind != 'n':
		w.report(w.versionFinding("not a string", ""))
	case w.rule.scalar && (kind == '[' || kind == '{'):
		w.report(w.finding(DenyShellMetachar, string(rune(kind)),
			"is a list or an object, which the server would put into its command line with quotes of its own",
			"Send one string, and make a separate call for each value."))
	}
}

// screenSpliced checks a string in one of QuotedArgs, and reports whether it passes.
func (w *walker) screenSpliced(text []byte) bool {
	keys, values := w.rule.keys, w.rule.values
	if w.inKey {
		return w.screenQuoted(keys, text)
	}
	if !w.screenQuoted(values, text) {
		return false
	}
	if keys == values || w.dec.StackDepth() > 1 || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return true
	}
	// Some servers parse a string that holds an object, and then splice its members.
	// One that cannot be read so might be read by a laxer parser, so all of it counts as a key.
	var members map[string]string
	if json.Unmarshal(text, &members) != nil {
		return w.screenQuoted(keys, text)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if w.inKey = true; !w.screenQuoted(keys, []byte(key)) {
			return false
		}
		if w.inKey = false; !w.screenQuoted(values, []byte(members[key])) {
			return false
		}
	}
	return true
}

// screenQuoted checks one string against its context, and reports whether it passes.
func (w *walker) screenQuoted(context quoting.Context, text []byte) bool {
	for _, shell := range w.layers[w.layer].shells {
		if change := quoting.Shell(shell).Check(context, text); change.Effect != quoting.Intact {
			w.report(w.quotingFinding(context, change))
			return false
		}
	}
	// A wider block's tokens were chosen for want of a context, so they do not count.
	if token := w.layers[:w.layer+1].extraToken(text, w.layer); token != "" {
		w.report(w.shellFinding(token))
		return false
	}
	return true
}

// screenOption checks one string of an argument in NoOptionArgs.
func (w *walker) screenOption(text []byte) {
	if !w.optionContext.HasOption(text) {
		return
	}
	const hint = `Send no {what} that starts with "-". For a file of such a name, put "./" before it.`
	d := w.finding(DenyOption, "-", `starts with "-", so a program would read it as an option`, hint)
	if w.optionContext == quoting.Words {
		d.Detail, d.FixHints[0] = "a word in "+d.Detail, strings.Replace(hint, "{what}", "word", 1)
	}
	w.record(w.optionLayer, d)
	w.optionLayer = none
}

// screenURI applies the current rule to a resource's URI, as sent and percent-decoded.
func (w *walker) screenURI(uri []byte) {
	// With a blank it is no URI, and &a=1 could be followed by a command. To cmd.exe, a is one.
	if bytes.ContainsAny(uri, " \t") || w.rule.values != "" && slices.Contains(w.layers[w.layer].shells, CmdShell) {
		w.screen(uri)
	}
	for _, form := range [][]byte{uri, rules.PercentDecode(uri)} {
		if w.rule != nil {
			w.screen(withoutQuerySyntax(form, w.rule.values != ""))
		}
	}
}

var queryPair = text.LazyRegexp(`&(\$?[\w.\[\]%-]+=)`)

// withoutQuerySyntax returns uri with commas for the "?" that starts its query and the "&"
// before each name=value. To a shell such a pair is only an assignment.
//
// But the word after an assignment is a command. So where the server is known to splice
// the URI, a pair is kept if a further word or path segment follows it.
func withoutQuerySyntax(uri []byte, spliced bool) []byte {
	path, query, ok := bytes.Cut(uri, []byte("?"))
	if !ok {
		return uri
	}
	plain := 0
	if spliced {
		plain = bytes.LastIndexAny(query, "/ \t") + 1
	}
	pairs := queryPair().ReplaceAll(query[plain:], []byte(",$1"))
	return bytes.Join([][]byte{path, []byte(","), query[:plain], pairs}, nil)
}
