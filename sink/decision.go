package sink

import (
	"fmt"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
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

// shellFinding describes a token in the value at path, or in a key of it.
func shellFinding(path, token string, inKey bool) Decision {
	subject, what := argshape.Subject(path, inKey)
	return Decision{
		Verdict:  DenyShellMetachar,
		Argument: path,
		Token:    token,
		Detail:   fmt.Sprintf("%s contains shell syntax (%q)", subject, token),
		FixHints: []string{fmt.Sprintf("Send one plain %s without %q, and make a separate call for each action.", what,
			token)},
	}
}

// suggestFreeText names the way out when only ScreenAllStrArgs made the finding.
func (d *Decision) suggestFreeText(argument string) {
	d.Detail += " and is not listed in free_text_args"
	d.FixHints = append(d.FixHints, fmt.Sprintf(
		"If %q is free text that never reaches a shell, ask the user to add it to free_text_args.", argument))
}

// A readError is a reason why arguments cannot be read with certainty.
type readError struct{ problem, hint string }

func (f *readError) Error() string { return f.problem }

var (
	errNotObject = &readError{"they are not a JSON object",
		"Send the arguments as one JSON object of names and values."}
	errMalformed = &readError{"they are not valid JSON", errNotObject.hint}
	errTrailing  = &readError{"more data follows the JSON value", errNotObject.hint}
	errDuplicate = &readError{"an object has the same key twice", "Send each key once."}
	errEncoding  = &readError{"they are not valid UTF-8", "Send the arguments in UTF-8."}
	errSurrogate = &readError{"a string holds half of a surrogate pair", "Send whole Unicode characters."}
	errTooDeep   = &readError{
		fmt.Sprintf("nesting goes deeper than %d levels", maxDepth),
		fmt.Sprintf("Flatten the value to at most %d levels of lists and objects.", maxDepth),
	}
)

func (f *readError) finding(argument string) Decision {
	detail := "the arguments cannot be screened: " + f.problem
	if argument != "" {
		detail += fmt.Sprintf(" (at argument %q)", argument)
	}
	return Decision{Verdict: DenyUninspectable, Argument: argument, Detail: detail, FixHints: []string{f.hint}}
}
