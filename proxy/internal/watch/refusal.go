package watch

import (
	"fmt"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// decision describes a finding to the model, without the value.
func decision(f *injection.Finding) sink.Decision {
	subject, noun := argshape.Subject(f.Argument, f.InKey)
	d := sink.Decision{Argument: f.Argument, Token: f.Token, Detail: subject + " " + f.What}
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
		d.Verdict = sink.DenyOption
		hint = `Leave that option out. Write a file name that starts with "-" as "./-name".`
	case injection.Package:
		d.Verdict = sink.DenyNotAVersion
		hint = `Send a version, a range or a tag, such as "1.4.4", "^1.30.0" or "latest".`
	case injection.Program:
		d.Verdict = sink.AskCommand
		d.Detail += ", and the user has not yet said that this tool is meant for that"
		return d
	}
	d.FixHints = []string{hint, "If this is a false alarm, the user can lift it: `sinkguard activity` shows how."}
	return d
}
