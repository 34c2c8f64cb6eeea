package policy

import (
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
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

	// Changes holds absolute paths, one of which starts the path of each file that the script
	// may change. It is nil unless that is sure, and unless under [Config.NoListener].
	Changes []string `json:"-"`

	// Targets are the absolute paths that the script is known to write. They are listed only
	// under [Config.NoListener].
	Targets []string `json:"-"`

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
	byDefault  bool // decided by no rule at all
	namesFiles bool // the command changes no file but those that it names
}

// found builds a finding. An approval is kept under rule.
func found(v Verdict, rule, detail, suggestion string) finding {
	return finding{Part: Part{Verdict: v, Rule: rule, Detail: detail}, reason: DisallowedCmd, suggestion: suggestion}
}

// doubt builds the finding that asks because something is not known in advance.
func doubt(rule, detail, suggestion string) finding {
	return finding{Part: Part{Verdict: Ask, Rule: rule, Detail: detail, Unknown: true}, reason: DisallowedCmd,
		suggestion: suggestion}
}

// report gathers findings into a decision.
type report struct {
	Decision
	listed  map[Part]bool
	divert  func(finding) // if set, takes the findings instead
	unnamed bool          // some part may change files that the script does not name
}

// add adds the finding on a command, as it is shown. One with no verdict says nothing.
func (r *report) add(command string, f finding) {
	if f.Command = command; f.Verdict == "" {
		return
	}
	if r.divert != nil {
		r.divert(f)
		return
	}
	r.unnamed = r.unnamed || !f.Inert && !f.namesFiles
	if f.Verdict == Allow {
		f.Detail = ""
	}
	if f.Verdict == Ask && f.Rule == "" {
		f.Rule, f.Unknown = f.Command, true
	}
	if f.Verdict != r.Verdict && (f.Verdict == Deny || r.Verdict == Allow) {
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
		put(&r.listed, key, true)
	}
	r.Commands = append(r.Commands, f.Part)
}

// active adds an allowed part that is not inert; see [Part.Inert].
func (r *report) active(command, rule string) { r.add(command, found(Allow, rule, "", "")) }

func (r *report) refuse(command string, reason Reason, detail, suggestion string) {
	r.add(command, finding{Part: Part{Verdict: Deny, Detail: detail}, reason: reason, suggestion: suggestion})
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

// showWords shows the start of a command, quoted where that helps to read it.
func showWords(words []argv.Word) string {
	var line []byte
	for i := 0; i < len(words) && len(line) <= maxShown+1; i++ {
		s := words[i].String()
		if s = s[:min(len(s), 2*maxShown)]; s == "" || strings.ContainsAny(s, " \t\n;|&<>") {
			s = "'" + s + "'"
		}
		line = append(append(line, ' '), s...)
	}
	return show(string(line[1:]))
}
