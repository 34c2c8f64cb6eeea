package sink

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/nearest"
	"github.com/sinkguard/sinkguard/internal/quoting"
)

// A Quoting is the way a server splices an argument into a command line. A value
// passes if a POSIX shell and bash would both deliver it unchanged from there,
// in every directory and with any variables.
type Quoting string

// The quoting contexts, each with the place of the value V.
const (
	Unquoted        Quoting = "unquoted"          // cmd V
	Words           Quoting = "words"             // cmd V, meant as any number of words
	Double          Quoting = "double"            // cmd "V"
	Single          Quoting = "single"            // cmd 'V'
	UnquotedOrEmpty Quoting = "unquoted_or_empty" // cmd V, left out when empty
	DoubleEscaped   Quoting = "double_escaped"    // cmd "V", with each " written as \"
	FlagValue       Quoting = "flag_value"        // cmd --key=V, as DoubleEscaped if V has a space
	Nested          Quoting = "nested"            // sh -c 'cmd "V"', or sh -c "cmd 'V'"
)

// everyOther is the name in QuotedArgs for the arguments that its block does not name.
const everyOther = "*"

// validateContexts checks the values of QuotedArgs or QuotedKeys.
func (l *layer) validateContexts(key string, contexts map[string]Quoting) error {
	var known []string
	for _, c := range quoting.Contexts() {
		known = append(known, string(c))
	}
	for _, name := range slices.Sorted(maps.Keys(contexts)) {
		given := string(contexts[name])
		if slices.Contains(known, given) {
			continue
		}
		hint := ""
		if near, ok := nearest.Name(given, known); ok {
			hint = fmt.Sprintf(" (did you mean %q?)", near)
		}
		err := l.errorf(key, "%q is not a quoting context%s; use one of %s", given, hint, strings.Join(known, ", "))
		err.Path = append(err.Path, name)
		return err
	}
	return nil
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
	if change := context.Check(text); change.Effect != quoting.Intact {
		w.report(quotingFinding(w.where(), context, change, isKey))
		return false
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
	subject, what := describe(w.where(), isKey)
	if w.optionContext == quoting.Words {
		subject, what = "a word in "+subject, "word"
	}
	w.record(w.optionLayer, Decision{
		Verdict:  DenyOption,
		Argument: w.where(),
		Token:    "-",
		Detail:   subject + ` starts with "-", so a program would read it as an option`,
		FixHints: []string{fmt.Sprintf(`Send no %s that starts with "-". For a file of such a name, put "./" before it.`, what)},
	})
	w.optionLayer = none
}

// effects words each effect: what the shell would do, and what to send instead.
var effects = map[quoting.Effect]struct{ does, hint string }{
	quoting.Splits:    {"split it there", "Send one word, without spaces or tabs."},
	quoting.Operates:  {"read that as an operator", "Send plain text without %q, and make a separate call for each action. In a URL, percent-encode it."},
	quoting.Runs:      {"run a command", "Send the text itself, without %q."},
	quoting.Expands:   {"expand a variable", `Send the text itself, without %q. For an amount of money, write "USD 50" or "50$".`},
	quoting.Quotes:    {"read that as quoting", "Send the text without %q, and put no quotes around it. In prose, typographic quotes (’ “ ”) pass."},
	quoting.Escapes:   {"read that as an escape", `Send the text without %q. In a path, use "/".`},
	quoting.Globs:     {"match file names with it", "Send one exact name, without %q. In a URL, percent-encode it."},
	quoting.Braces:    {"expand the braces", "Write out one of the alternatives, without %q, and make a separate call for each."},
	quoting.Home:      {"put a home folder in its place", "Send the full path, without %q."},
	quoting.Comments:  {"drop the rest of the command", `Do not start a word with %q. For a file of such a name, put "./" before it.`},
	quoting.Truncates: {"lose the rest of it", "Send the text without %q."},
}

func quotingFinding(path string, context quoting.Context, change quoting.Change, inKey bool) Decision {
	d := shellFinding(path, change.Token, inKey)
	if change.Effect == quoting.Vanishes {
		subject, what := describe(path, inKey)
		d.Detail = subject + " is empty, and the server's shell would take the next word in its place"
		d.FixHints = []string{fmt.Sprintf("Send a %s that is not empty, or leave it out.", what)}
		return d
	}
	effect := effects[change.Effect]
	d.Detail += fmt.Sprintf(": the server's shell would %s (quoting context: %s)", effect.does, context)
	d.FixHints = []string{strings.Replace(effect.hint, "%q", fmt.Sprintf("%q", change.Token), 1)}
	return d
}

func containerFinding(path string, kind jsontext.Kind) Decision {
	return Decision{
		Verdict:  DenyShellMetachar,
		Argument: path,
		Token:    string(rune(kind)),
		Detail:   fmt.Sprintf("argument %q is a list or an object, which the server would put into its command line with quotes of its own", path),
		FixHints: []string{"Send one string, and make a separate call for each value."},
	}
}
