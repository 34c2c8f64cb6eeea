// Package approval describes the question that sinkguard puts to a person
// before a command with an ask verdict runs, and the answers to it.
//
// By default the question goes to the MCP client, and failing that to
// "sinkguard approve" in a terminal. Supply an [Approver] to ask in a way of
// your own.
package approval

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Question asks whether one call may run. Its fields hold the model's text as
// it was sent: show [Question.String], or escape them yourself.
type Question struct {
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
	// Why is the reason for asking.
	Why string
}

// String returns what a person reads. Control and direction characters are
// made visible, and each line of the command stands behind a margin, so that
// the command cannot pass for the rest of the text.
func (q Question) String() string {
	var b strings.Builder
	b.WriteString("Allow this command?\n\n")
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
	var parts []string
	for _, p := range q.Parts {
		parts = append(parts, p.text())
	}
	writeList(&b, "Needs approval", parts)
	writeList(&b, "Yes also grants", q.Extras)
	return strings.TrimRight(b.String(), "\n")
}

func (p Part) text() string {
	text := p.Command
	if p.Why != "" {
		text += ": " + p.Why
	}
	if p.Rule != "" {
		text += " (rule: " + p.Rule + ")"
	}
	return text
}

func writeList(b *strings.Builder, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(b, "%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(b, "  - %s\n", text.Line(item))
	}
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
	switch a {
	case Once:
		return "once"
	case Session:
		return "session"
	case Always:
		return "always"
	default:
		return "no"
	}
}

// Approver puts a question to a person and waits for the answer. It is called
// concurrently, with the context of the tool call, and must return when that
// ends. After an error, as after [No], the call does not run.
type Approver func(ctx context.Context, q Question) (Answer, error)
