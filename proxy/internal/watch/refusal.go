package watch

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// decision describes a finding, with the narrowest rule that lifts it. approved names
// the call's arguments that a person has already taken for command lines.
func decision(f *injection.Finding, approved []string) sink.Decision {
	subject, noun := argshape.Subject(f.Argument, f.InKey)
	d := sink.Decision{Argument: f.Argument, Token: f.Token, Detail: subject + " " + f.What, Started: true}
	grant := &approval.Grant{UnwatchedArgs: []string{f.Name}}
	if f.Token != "" {
		d.Detail += fmt.Sprintf(" (%q)", f.Token)
	}
	var hint string
	switch f.Kind {
	case injection.Syntax:
		without := "shell syntax"
		if f.Token != "" {
			without = fmt.Sprintf("%q or other shell syntax", f.Token)
		}
		d.Verdict, d.Detail = sink.DenyInjection, "in the server's shell, "+d.Detail
		hint = fmt.Sprintf("Send one plain %s without %s, and make a separate call for each action.", noun, without)
	case injection.Option:
		d.Verdict, grant = sink.DenyOption, &approval.Grant{OptionArgs: []string{f.Name}}
		hint = `Leave that option out. Write a file name that starts with "-" as "./-name".`
	case injection.Package:
		d.Verdict = sink.DenyNotAVersion
		hint = `Send a version, a range or a tag, such as "1.4.4", "^1.30.0" or "latest".`
	case injection.Denied:
		d.Verdict, d.FixHints = sink.DenyCommand, []string{"Do the work without it, or ask the user to run it."}
		return d
	case injection.Program:
		d.Verdict = sink.AskCommand
		d.Detail += ", and the user has not yet said that this tool is meant for that"
		d.Always = &approval.Grant{CommandArgs: append(slices.Clone(approved), f.Name)}
		d.Question = &approval.Question{Command: f.Value, Always: d.Always, Parts: []approval.Part{{
			Command: subject, Rule: "command lines in " + subject,
			Why: "The server hands it to a shell whole. Say yes only if this tool is meant to run command lines.",
		}}}
		return d
	}
	if f.Argument != "" { // no rule lifts a finding in an argument's name
		d.Always = grant
	}
	d.FixHints = []string{hint, "If this is a false alarm, the user can lift it: `sinkguard activity` shows how."}
	return d
}
