package policy

import (
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Verdict is what should happen to a command.
type Verdict string

// The verdicts, from the most lenient to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

func (v Verdict) stricter(than Verdict) bool {
	return v != than && (v == Deny || than == Allow)
}

// Reason classifies a refusal.
type Reason string

// The reasons for a refusal. An [Ask] has that of [Part.Reason].
const (
	DisallowedCmd    Reason = "DISALLOWED_CMD"
	DisallowedArg    Reason = "DISALLOWED_ARG"
	Redirect         Reason = "REDIRECT"
	OutsideWorkspace Reason = "OUTSIDE_WORKSPACE"
	ProtectedPath    Reason = "PROTECTED_PATH"
	ApprovalRequired Reason = "APPROVAL_REQUIRED"
	Oversize         Reason = "OVERSIZE"
	Syntax           Reason = "SYNTAX"
	Unsupported      Reason = "UNSUPPORTED"
	Limit            Reason = "LIMIT"
)

// Decision is the strictest verdict among a script's parts. Reason, Detail and
// Suggestion describe the first part that has it, and are empty for [Allow].
type Decision struct {
	Verdict    Verdict `json:"verdict"`
	Reason     Reason  `json:"reason"`
	Detail     string  `json:"detail"`
	Suggestion string  `json:"suggestion"`

	// Commands lists the parts in the order they were judged. Past the first
	// 256 it gains only those that are not both allowed and inert, once for each Rule.
	Commands []Part `json:"commands"`

	// ReadOnly says to run without write access to the workspace: the script
	// provably needs none, or the profile is readonly.
	ReadOnly bool `json:"read_only"`

	// LiteralWrite is the size in bytes of the largest here-document or
	// here-string that the script writes to a file, less any expansions in it.
	LiteralWrite int `json:"-"`

	// Outputs are the files that redirections and tee write, as far as they are known
	// beforehand. They are listed only under [Config.NoListener].
	Outputs []Output `json:"-"`

	// RunsCode says that the script may run code of the project, as a build tool does.
	RunsCode bool `json:"-"`

	// Functions names the functions of [Shell.Functions] that the script calls.
	Functions []string `json:"-"`
}

// Output is a file that a script writes.
type Output struct {
	Path   string // absolute
	Append bool
}

// Part is the verdict on one command, redirection or assignment.
type Part struct {
	Command string  `json:"command"` // shortened, with control characters escaped
	Verdict Verdict `json:"verdict"`

	// Rule is the rule or program that decided, such as "git push". Unless
	// Unknown is set, it is the same before and after expansion, so an approval
	// can be kept under it. For [Ask] it is never empty.
	Rule   string `json:"rule"`
	Detail string `json:"detail,omitempty"`

	// What the part needs beyond the sandbox's default.
	Network   bool `json:"network,omitempty"`
	GitConfig bool `json:"git_config,omitempty"`

	// Inert says that the part could make no use of what another part is granted:
	// it runs no other code, is no network client and writes no file of its own
	// choosing. Whatever in a script is not inert has a part.
	Inert bool `json:"-"`

	// Unknown says that the verdict rests on something that cannot be known
	// before expansion, so no approval may be remembered under Rule.
	Unknown bool `json:"unknown,omitempty"`

	// Repository says that the part removes or moves a .git directory.
	Repository bool `json:"repository,omitempty"`

	// Protected is the protected file or directory that the part changes. An approval
	// lifts its protection for one call.
	Protected string `json:"protected,omitempty"`
}

// ProtectedPart returns the part that asks whether command may change the protected path.
func ProtectedPart(command, path string) Part {
	return Part{
		Command: command, Verdict: Ask, Rule: "change " + text.Line(path), Protected: path,
		Detail: quote(filepath.Base(path)) + " is protected, since programs outside the sandbox run what it says.",
	}
}

// Reason returns the reason for refusing a part that asks and is not approved.
func (p Part) Reason() Reason {
	if p.Protected != "" {
		return ProtectedPath
	}
	return ApprovalRequired
}

const (
	maxParts = 256
	maxShown = 120 // bytes of a command or path that a decision repeats
)

// finding is a Part, plus the reason and suggestion to use if it decides the verdict.
type finding struct {
	Part
	reason     Reason
	suggestion string
	explicit   bool // decided by one of the user's rules
	rechecked  bool // the command will be judged again if it starts
	byDefault  bool // decided by no rule at all
}

// report gathers findings into a decision.
type report struct {
	Decision
	listed map[Part]bool
	divert func(finding) // if set, takes the findings instead
}

func (r *report) add(f finding) {
	if r.divert != nil {
		r.divert(f)
		return
	}
	if f.Verdict == Allow {
		f.Detail = ""
	}
	if f.Verdict == Ask && f.Rule == "" {
		f.Rule, f.Unknown = f.Command, true
	}
	if f.Verdict.stricter(r.Verdict) {
		r.Verdict, r.Reason, r.Detail, r.Suggestion = f.Verdict, f.reason, f.Detail, f.suggestion
		if f.Verdict == Ask {
			r.Reason = f.Reason()
		}
	}
	if len(r.Commands) >= maxParts {
		key := f.Part
		key.Command, key.Detail = "", ""
		if r.listed[key] || f.Verdict == Allow && f.Inert {
			return
		}
		if r.listed == nil {
			r.listed = map[Part]bool{}
		}
		r.listed[key] = true
	}
	r.Commands = append(r.Commands, f.Part)
}

// active adds an allowed part that is not inert; see [Part.Inert].
func (r *report) active(text, rule string) {
	r.add(finding{Part: Part{Command: text, Verdict: Allow, Rule: rule}})
}

// show makes text from a script safe to repeat: short, and on one line.
func show(s string) string {
	for i := range s {
		if i >= maxShown {
			return text.Line(s[:i]) + "…"
		}
	}
	return text.Line(s)
}

func quote(s string) string { return "`" + show(s) + "`" }
