// Package approval describes the question that sinkguard puts to a person
// before a command with an ask verdict runs, and the answers to it.
//
// By default the question goes to the MCP client, and failing that to
// "sinkguard approve" in a terminal. Supply an [Approver] to ask in a way of
// your own.
package approval

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Question asks whether one call may run. Its fields hold the model's text as
// it was sent: show [Question.String], or escape them yourself.
type Question struct {
	// Title, if set, replaces "Allow this command?" for a question that is about more than one call.
	Title string `json:",omitempty"`
	// Command is the whole script or command line.
	Command string
	// Dir is where the command starts, and Workspace the root it is confined
	// to. Both are empty when another server runs the command.
	Dir, Workspace string
	// Server and Tool are set when another server's tool runs the command.
	Server, Tool string
	// Arguments shows that tool's other arguments as JSON, shortened if long.
	Arguments string
	// Parts are the pieces of Command that need approval.
	Parts []Part
	// Extras are sentences that say what else yes grants, such as the network.
	Extras []string
	// OnceOnly means that [Session] is not offered. It then counts as [Once].
	OnceOnly bool
	// Always is the rule that the answer [Always] keeps. If it is nil, that answer is
	// not offered, and counts as [Once].
	Always *Grant `json:",omitempty"`
}

// Part is one command of a script that needs approval.
type Part struct {
	// Command is the piece of the script.
	Command string
	// Rule is what the answer [Session] stops asking about.
	Rule string
	// Why is the reason for asking. Any further lines quote something, such as a diff.
	Why string
}

// String returns what a person reads. Control and direction characters are
// made visible, and each line of the command stands behind a margin, so that
// the command cannot pass for the rest of the text.
func (q Question) String() string {
	var b strings.Builder
	b.WriteString(text.Line(cmp.Or(q.Title, "Allow this command?")) + "\n\n")
	for line := range strings.SplitSeq(q.Command, "\n") {
		fmt.Fprintf(&b, "  │ %s\n", text.Block(line))
	}
	b.WriteString("\n")
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s: %s\n", name, text.Line(value))
		}
	}
	field("Server", q.Server)
	field("Tool", q.Tool)
	field("Other arguments", q.Arguments)
	field("Directory", q.Dir)
	if q.Workspace != q.Dir {
		field("Workspace", q.Workspace)
	}
	if len(q.Parts) > 0 {
		b.WriteString("Needs approval:\n")
	}
	for _, p := range q.Parts {
		why, more, _ := strings.Cut(p.Why, "\n")
		if why != "" {
			p.Command += ": " + why
		}
		if p.Rule != "" {
			p.Command += " (rule: " + p.Rule + ")"
		}
		fmt.Fprintf(&b, "  - %s\n", text.Line(p.Command))
		for line := range strings.Lines(more) {
			fmt.Fprintf(&b, "    │ %s\n", text.Line(strings.TrimSuffix(line, "\n")))
		}
	}
	if len(q.Extras) > 0 {
		b.WriteString("Yes also grants:\n")
	}
	for _, extra := range q.Extras {
		fmt.Fprintf(&b, "  - %s\n", text.Line(extra))
	}
	return strings.TrimRight(b.String(), "\n")
}

// Answer is what the person said.
type Answer int

const (
	// No refuses the call. It is the zero value.
	No Answer = iota
	// Once lets this call run.
	Once
	// Session lets this call run, and stops asking about the rules of its
	// parts until the MCP session ends.
	Session
	// Always lets this call run, and keeps [Question.Always] in the state directory,
	// as "sinkguard approve --always" does.
	Always
)

// String returns "no", "once", "session" or "always".
func (a Answer) String() string {
	return cmp.Or(map[Answer]string{Once: "once", Session: "session", Always: "always"}[a], "no")
}

// Approver puts a question to a person and waits for the answer. It is called
// concurrently, with the context of the tool call, and must return when that
// ends. After an error, as after [No], the call does not run.
type Approver func(ctx context.Context, q Question) (Answer, error)

// A Grant is a standing rule that lets calls of one kind run without a question. Its
// lists mean what the config keys of the same names do.
//
// With Workspace it is a rule for the shell there. With Server and Tool it is a rule of
// the guard for that tool. With Server alone it widens that server's confinement.
type Grant struct {
	Server    string `json:"server,omitempty" yaml:"-"`
	Tool      string `json:"tool,omitempty" yaml:"-"`
	Workspace string `json:"workspace,omitempty" yaml:"-"`

	// These name arguments of Tool.
	FreeTextArgs  []string `json:"free_text_args,omitempty" yaml:"free_text_args,omitempty,flow"`
	UnwatchedArgs []string `json:"unwatched_args,omitempty" yaml:"unwatched_args,omitempty,flow"`
	OptionArgs    []string `json:"option_args,omitempty" yaml:"option_args,omitempty,flow"`
	CommandArgs   []string `json:"command_args,omitempty" yaml:"command_args,omitempty,flow"`

	// Allow lists command rules that no longer ask, in the shell or in CommandArgs.
	// Without Allow, CommandArgs may hold any command but privilege and system
	// administration.
	Allow []string `json:"allow,omitempty" yaml:"allow,omitempty,flow"`

	// These are what commands, or a confined server, may reach. Paths are absolute.
	Hosts []string `json:"hosts,omitempty" yaml:"hosts,omitempty,flow"`
	Ports []int    `json:"ports,omitempty" yaml:"ports,omitempty,flow"`
	Read  []string `json:"read,omitempty" yaml:"read,omitempty,flow"`
	Write []string `json:"write,omitempty" yaml:"write,omitempty,flow"`
}
