package sink

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// A Verdict names what a guard found.
type Verdict string

// The verdicts. They read the same in either mode: see [Decision.Allowed].
const (
	Allow             Verdict = "allow"
	DenyShellMetachar Verdict = "deny_shell_metachar" // shell syntax
	DenyNotAVersion   Verdict = "deny_not_a_version"  // an installer argument that is no bare version
	DenyDispatchName  Verdict = "deny_dispatch_name"  // a function that may not be selected
	DenyUninspectable Verdict = "deny_uninspectable"  // arguments that cannot be read with certainty
	DenyOption        Verdict = "deny_option"         // a value that a program would read as an option
	DenyCommand       Verdict = "deny_command"        // a command line that the rules deny
	AskCommand        Verdict = "ask_command"         // a command line that needs a person's approval
	// DenyInjection is text that became syntax in a watched server's shell. Check never finds it.
	DenyInjection Verdict = "deny_injection"
)

// A Decision is a guard's answer for one call. Apart from Question and Always, it
// never repeats an argument's value or an offending key, so it is safe to log and
// to show to the model.
type Decision struct {
	// Allowed says that the call may run: there is no finding, or its mode is [Warn].
	Allowed bool `json:"allowed"`
	// Verdict names the finding, in either mode.
	Verdict Verdict `json:"verdict"`
	// Argument is the path to the finding, such as "repo[1]" or "target.repo",
	// shortened if long. For a key it is the path of the object that holds it,
	// which is empty for an argument's name.
	Argument string `json:"argument"`
	// Token is the syntax that was found, if the finding has any.
	Token string `json:"token"`
	// Detail describes the finding in a sentence.
	Detail string `json:"detail"`
	// FixHints say what to send instead.
	FixHints []string `json:"fix_hints"`
	// Started is set if a proxy's watch made the finding, so the tool had begun its work.
	Started bool `json:"-"`
	// Question is set if a person's approval is all that the call lacks: the
	// verdict is [AskCommand] and Allowed is false. It covers every argument that
	// asks, and holds their whole values. Its Server and Tool are left empty.
	Question *approval.Question `json:"-"`
	// Always is set if allowing a command line's rules would let it through: see
	// [Guard.With]. Its Server and Tool are left empty.
	Always *approval.Grant `json:"-"`
}

// finding describes the current value, or a key of it, with a sentence that starts with
// its name. In the hint, {what} stands for the word for it, and {token} for the token.
func (w *walker) finding(verdict Verdict, token string, problem, hint string) Decision {
	path := w.where()
	subject, what := argshape.Subject(path, w.inKey)
	hint = strings.Replace(strings.Replace(hint, "{what}", what, 1), "{token}", strconv.Quote(token), 1)
	return Decision{
		Verdict: verdict, Argument: path, Token: token, Detail: subject + " " + problem, FixHints: []string{hint},
	}
}

func (w *walker) shellFinding(token string) Decision {
	return w.finding(DenyShellMetachar, token, fmt.Sprintf("contains shell syntax (%q)", token),
		"Send one plain {what} without {token}, and make a separate call for each action.")
}

// effects words each effect: what the shell would do, and what to send instead.
var effects = map[quoting.Effect]struct{ does, hint string }{
	quoting.Splits: {"split it there", "Send one word, without spaces or tabs."},
	quoting.Operates: {"read that as an operator",
		"Send plain text without {token}, and make a separate call for each action. In a URL, percent-encode it."},
	quoting.Runs: {"run a command", "Send the text itself, without {token}."},
	quoting.Expands: {"expand a variable",
		`Send the text itself, without {token}. For an amount of money, write "USD 50" or "50$".`},
	quoting.Quotes: {"read that as quoting",
		"Send the text without {token}, and put no quotes around it. In prose, typographic quotes (’ “ ”) pass."},
	quoting.Escapes: {"read that as an escape", `Send the text without {token}. In a path, use "/".`},
	quoting.Globs:   {"match file names with it", "Send one exact name, without {token}. In a URL, percent-encode it."},
	quoting.Braces: {"expand the braces",
		"Write out one of the alternatives, without {token}, and make a separate call for each."},
	quoting.Home: {"put a home directory in its place", "Send the full path, without {token}."},
	quoting.Comments: {"drop the rest of the command",
		`Do not start a word with {token}. For a file of such a name, put "./" before it.`},
	quoting.Truncates: {"lose the rest of it", "Send the text without {token}."},
}

func (w *walker) quotingFinding(context quoting.Context, change quoting.Change) Decision {
	if change.Effect == quoting.Vanishes {
		return w.finding(DenyShellMetachar, change.Token,
			"is empty, and the server's shell would take the next word in its place",
			"Send a {what} that is not empty, or leave it out.")
	}
	effect := effects[change.Effect]
	if change.Token == "%" || change.Token == "^" { // cmd.exe's, for which the usual advice is no help
		effect.hint = "Send the text itself, without {token}."
	}
	problem := fmt.Sprintf("contains shell syntax (%q): the server's shell would %s (quoting context: %s)",
		change.Token, effect.does, context)
	return w.finding(DenyShellMetachar, change.Token, problem, effect.hint)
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

// severity ranks findings. A call is reported by its most severe one.
func severity(v Verdict, allowed bool) int {
	switch {
	case v == Allow:
		return 0
	case allowed && v == AskCommand:
		return 1
	case allowed:
		return 2
	case v == AskCommand:
		return 3
	}
	return 4
}
