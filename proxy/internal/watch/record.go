package watch

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// An auditKey identifies an observation. It is recorded once in each file of the log, which drops its
// oldest. The zero value stands for an exec that could not be read.
type auditKey struct{ tool, argument, context string }

func keyOf(tool, argument, context string) auditKey {
	return auditKey{argshape.Printable([]byte(tool)), argshape.Printable([]byte(argument)), context}
}

const maxAuditKeys = 4096

// isNew reports whether key is still to be recorded, and notes that it has been.
func (w *Watch) isNew(key auditKey) bool {
	if len(w.audited) >= maxAuditKeys {
		clear(w.audited)
	}
	before, known := w.audited[key]
	w.audited[key] = audit.Generation(w.gate.Audit)
	return !known || before != w.audited[key]
}

// observe records how a tool's argument reached a program, unless the log has that already.
func (w *Watch) observe(tool, argument, context string) {
	if key := keyOf(tool, argument, context); w.isNew(key) {
		w.isNew(keyOf(tool, "", audit.Program)) // any record implies that one
		audit.Reached(w.gate.Audit, w.gate.Server, tool, key.argument, context)
	}
}

// seenOnlyQuoted reports whether the records of an argument all have it in quotes.
func (w *Watch) seenOnlyQuoted(tool, argument string) bool {
	seen := func(c quoting.Context) bool {
		_, ok := w.audited[keyOf(tool, argument, string(c))]
		return ok
	}
	return (seen(quoting.Double) || seen(quoting.Single)) && !seen(quoting.Unquoted) && !seen(quoting.Words)
}

// blame records f against c, refuses c if its client still waits, and reports whether
// the program may start all the same. If the server retries, there is at most one record
// while the client waits and one after.
func (w *Watch) blame(c *Call, f *injection.Finding) (allowed bool) {
	w.mu.Lock()
	d := decision(f, c.approved)
	d.Allowed = !w.enforce.Load()
	late := c.queue != &w.awaited
	first := !c.blamed || c.blamedLate != late
	c.blamed, c.blamedLate = true, late
	stop, asks := first && !late && !d.Allowed, f.Verdict == sink.AskCommand
	if stop {
		c.refusal.Store(&d)
	} else if late && !d.Allowed {
		earlier := d
		earlier.Detail = fmt.Sprintf("a program was stopped for an earlier call to %q: %s",
			argshape.Printable([]byte(c.tool)), d.Detail)
		earlier.Question, earlier.Always = nil, nil
		earlier.FixHints = []string{"If the earlier call stored that text, replace it. If this is a false alarm, " +
			"the user can lift it: `sinkguard activity` shows how."}
		for _, other := range w.awaited.calls {
			other.stoppedMeanwhile.Store(&earlier)
		}
	}
	w.mu.Unlock()

	if w.isNew(keyOf(c.tool, "", audit.Program)); asks {
		w.observe(c.tool, f.Name, audit.Command)
	}
	if first && (!stop || !asks) { // asking leaves a record of its own
		w.gate.Watched(c.tool, d, f.Value, late)
	}
	if stop {
		c.onStop(c)
	}
	return d.Allowed
}

// decision describes a finding, with the narrowest rule that lifts it. approved names
// the call's arguments that a person has already taken for command lines.
func decision(f *injection.Finding, approved []string) sink.Decision {
	subject, noun := argshape.Subject(f.Argument, f.InKey)
	d := sink.Decision{Verdict: f.Verdict, Argument: f.Argument, Token: f.Token, Started: true}
	d.Detail = subject + " " + f.What
	grant := &approval.Grant{UnwatchedArgs: []string{f.Name}}
	if f.Token != "" {
		d.Detail += fmt.Sprintf(" (%q)", f.Token)
	}
	var hint string
	switch f.Verdict {
	case sink.DenyInjection:
		without := "shell syntax"
		if f.Token != "" {
			without = fmt.Sprintf("%q or other shell syntax", f.Token)
		}
		d.Detail = "in the server's shell, " + d.Detail
		hint = fmt.Sprintf("Send one plain %s without %s, and make a separate call for each action.", noun, without)
	case sink.DenyOption:
		grant = &approval.Grant{OptionArgs: []string{f.Name}}
		hint = `Leave that option out. Write a file name that starts with "-" as "./-name".`
	case sink.DenyNotAVersion:
		hint = `Send a version, a range or a tag, such as "1.4.4", "^1.30.0" or "latest".`
	case sink.DenyCommand:
		d.FixHints = []string{"Do the work without it, or ask the user to run it."}
		return d
	case sink.AskCommand:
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
