package sink

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// screen applies the current rule to one string. Installer and dispatch rules
// never get as far as nested strings, having refused the list or object already.
func (w *walker) screen(text []byte, isKey bool) {
	rule := w.rule
	if rule.dispatch {
		if problem := dispatchProblem(text, rule.functions); problem != "" {
			w.report(dispatchFinding(w.where(), problem, rule.functions))
			return
		}
	}
	if rule.values != "" && !w.screenSpliced(text, isKey) {
		return
	}
	if !rule.shell && !rule.installer {
		return
	}
	if token := w.layers.token(text, w.layer); token != "" {
		d := shellFinding(w.where(), token, isKey)
		switch {
		case rule.installer:
			d.FixHints = []string{versionHint}
		case rule.unnamed:
			d.suggestFreeText(w.printableKey(w.path[0].key))
		}
		w.report(d)
	} else if rule.installer && !argshape.IsVersion(text) && !w.layers.admitsTag(text, w.layer) {
		kind, token := classifyNonVersion(string(text))
		d := versionFinding(w.where(), kind, token)
		if tags := slices.Collect(w.layers.tags(w.layer)); slices.Contains(tags, anyTag) {
			d.FixHints = []string{`Send a version, a range or a tag, such as "1.4.4", "1.x" or "latest".`}
		} else if len(tags) > 0 {
			d.FixHints = append(d.FixHints, fmt.Sprintf("These tags pass as they are: %s.", strings.Join(tags, ", ")))
		}
		w.report(d)
	}
}

func (w *walker) screenNonString(kind jsontext.Kind) {
	switch {
	case w.rule.dispatch:
		w.report(dispatchFinding(w.where(), "is not one string", w.rule.functions))
	case w.rule.installer && kind != 'n':
		w.report(versionFinding(w.where(), "not a string", ""))
	case w.rule.scalar && (kind == '[' || kind == '{'):
		w.report(containerFinding(w.where(), kind))
	}
}

// screenSpliced checks a string in one of QuotedArgs, and reports whether it passes.
func (w *walker) screenSpliced(text []byte, isKey bool) bool {
	keys, values := w.rule.keys, w.rule.values
	if isKey {
		return w.screenQuoted(keys, text, true)
	}
	if !w.screenQuoted(values, text, false) {
		return false
	}
	if keys == values || w.depth > 1 || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return true
	}
	// Some servers parse a string that holds an object, and then splice its members.
	// One that cannot be read so might be read by a laxer parser, so all of it counts as a key.
	var members map[string]string
	if json.Unmarshal(text, &members) != nil {
		return w.screenQuoted(keys, text, false)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if !w.screenQuoted(keys, []byte(key), true) || !w.screenQuoted(values, []byte(members[key]), false) {
			return false
		}
	}
	return true
}

// screenQuoted checks one string against its context, and reports whether it passes.
func (w *walker) screenQuoted(context quoting.Context, text []byte, isKey bool) bool {
	for _, shell := range w.layers[w.layer].shells {
		if change := shell.Check(context, text); change.Effect != quoting.Intact {
			w.report(quotingFinding(w.where(), context, change, isKey))
			return false
		}
	}
	// A wider block's tokens were chosen for want of a context, so they do not count.
	if token := w.layers[:w.layer+1].extraToken(text, w.layer); token != "" {
		w.report(shellFinding(w.where(), token, isKey))
		return false
	}
	return true
}

// screenOption checks one string of an argument in NoOptionArgs.
func (w *walker) screenOption(text []byte, isKey bool) {
	if !w.optionContext.HasOption(text) {
		return
	}
	subject, what := argshape.Subject(w.where(), isKey)
	if w.optionContext == quoting.Words {
		subject, what = "a word in "+subject, "word"
	}
	w.record(w.optionLayer, Decision{
		Verdict:  DenyOption,
		Argument: w.where(),
		Token:    "-",
		Detail:   subject + ` starts with "-", so a program would read it as an option`,
		FixHints: []string{fmt.Sprintf(`Send no %s that starts with "-". For a file of such a name, put "./" `+
			`before it.`, what)},
	})
	w.optionLayer = none
}

// report records a finding of the current rule, and stops applying that rule.
func (w *walker) report(d Decision) {
	w.rule = nil
	w.record(w.layer, d)
}

// record keeps a finding made by the given layer, unless an earlier one is as severe.
func (w *walker) record(layer int, d Decision) {
	if w.isMoreSevere(layer, d.Verdict) {
		d.Allowed = w.layers.mode(layer) == Warn
		w.found = d
	}
}

func (w *walker) isMoreSevere(layer int, v Verdict) bool {
	return severity(v, w.layers.mode(layer) == Warn) > severity(w.found.Verdict, w.found.Allowed)
}
