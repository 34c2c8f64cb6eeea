package sink

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// A Quoting is the way a server splices an argument into a command line. A value
// passes if each of [Config.Shells] would deliver it unchanged from there,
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

// wildcardArg is the name in QuotedArgs for the arguments that its block does not name.
const wildcardArg = "*"

// effects words each effect: what the shell would do, and what to send instead.
var effects = map[quoting.Effect]struct{ does, hint string }{
	quoting.Splits: {"split it there", "Send one word, without spaces or tabs."},
	quoting.Operates: {"read that as an operator",
		"Send plain text without %q, and make a separate call for each action. In a URL, percent-encode it."},
	quoting.Runs: {"run a command", "Send the text itself, without %q."},
	quoting.Expands: {"expand a variable",
		`Send the text itself, without %q. For an amount of money, write "USD 50" or "50$".`},
	quoting.Quotes: {"read that as quoting",
		"Send the text without %q, and put no quotes around it. In prose, typographic quotes (’ “ ”) pass."},
	quoting.Escapes: {"read that as an escape", `Send the text without %q. In a path, use "/".`},
	quoting.Globs:   {"match file names with it", "Send one exact name, without %q. In a URL, percent-encode it."},
	quoting.Braces: {"expand the braces",
		"Write out one of the alternatives, without %q, and make a separate call for each."},
	quoting.Home: {"put a home directory in its place", "Send the full path, without %q."},
	quoting.Comments: {"drop the rest of the command",
		`Do not start a word with %q. For a file of such a name, put "./" before it.`},
	quoting.Truncates: {"lose the rest of it", "Send the text without %q."},
}

func quotingFinding(path string, context quoting.Context, change quoting.Change, inKey bool) Decision {
	d := shellFinding(path, change.Token, inKey)
	if change.Effect == quoting.Vanishes {
		subject, what := argshape.Subject(path, inKey)
		d.Detail = subject + " is empty, and the server's shell would take the next word in its place"
		d.FixHints = []string{fmt.Sprintf("Send a %s that is not empty, or leave it out.", what)}
		return d
	}
	effect := effects[change.Effect]
	d.Detail += fmt.Sprintf(": the server's shell would %s (quoting context: %s)", effect.does, context)
	if change.Token == "%" || change.Token == "^" { // cmd.exe's, for which the usual advice is no help
		effect.hint = "Send the text itself, without %q."
	}
	d.FixHints = []string{strings.Replace(effect.hint, "%q", fmt.Sprintf("%q", change.Token), 1)}
	return d
}

func containerFinding(path string, kind jsontext.Kind) Decision {
	return Decision{
		Verdict:  DenyShellMetachar,
		Argument: path,
		Token:    string(rune(kind)),
		Detail: fmt.Sprintf("argument %q is a list or an object, which the server would put into its command "+
			"line with quotes of its own", path),
		FixHints: []string{"Send one string, and make a separate call for each value."},
	}
}
