package watch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// An auditKey identifies an observation. It is recorded once, and again after reauditAfter, since the log drops its
// oldest records. The zero value stands for an exec that could not be read.
type auditKey struct{ tool, argument, context string }

const (
	reauditAfter = 24 * time.Hour
	maxAuditKeys = 4096
)

// Decide reports whether a program may start. It is an [intercept.Decide].
func (w *Watch) Decide(e *intercept.Exec) bool {
	if w.idle() {
		return true
	}
	if e.Err != nil {
		if w.firstToday(auditKey{}) {
			w.gate.Watched("", sink.Decision{
				Allowed: !w.enforce, Verdict: sink.DenyUninspectable,
				Detail: fmt.Sprintf("its arguments cannot be read (%v), so it may be a shell", e.Err),
			}, "", false)
		}
		return !w.enforce
	}
	_, file, exists := e.Locate()
	if !exists {
		return true // to fail as it would, so that a search of PATH goes on
	}
	script, ok := injection.Script(e.Path, file, e.Args)
	return !ok || w.judge(script) || !w.enforce
}

func (w *Watch) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return w.awaited.Len()+w.detached.Len()+w.recent.Len() == 0
}

// candidates returns the calls that are kept, with their arguments. Of several at
// fault the first is blamed, so those that can still be refused go first, in the
// order in which a server gets to them.
func (w *Watch) candidates() (calls []*Call, arguments []*injection.Call, awaited int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var fresh, quoted, refused []*Call
	for _, c := range w.awaited.calls() {
		switch {
		case c.refusal != nil:
			refused = append(refused, c)
		case c.quoted:
			quoted = append(quoted, c)
		default:
			fresh = append(fresh, c)
		}
	}
	others := slices.Concat(w.recent.calls(), w.detached.calls())
	slices.Reverse(others)
	calls, awaited = slices.Concat(fresh, quoted, refused, others), w.awaited.Len()
	arguments = make([]*injection.Call, len(calls))
	for i, c := range calls {
		arguments[i] = c.arguments
		if c.queue == &w.recent && awaited > 0 || c.quoted && c.refusal == nil && len(fresh) > 0 {
			arguments[i] = c.arguments.AsUnlikely()
		}
	}
	return calls, arguments, awaited
}

// judge reports whether script is free of injections. The relay goes on meanwhile.
func (w *Watch) judge(script injection.Source) bool {
	calls, arguments, awaited := w.candidates()
	result := injection.Compare(script, arguments)
	own, oneTool := ownScriptOf(script, calls[:awaited])
	if f := result.Injection; f != nil && (!oneTool || !w.isOwn(own)) {
		w.blame(calls[f.Call], w.decision(f))
		return false
	}
	if oneTool && result.Injection == nil && len(result.Placements) == 0 && !result.HasCommand {
		w.addOwn(own)
	}
	// Several calls may have the value, and a script serves only one.
	if i := slices.IndexFunc(result.Placements, func(s injection.Placement) bool { return s.HasOperator }); i >= 0 {
		w.mu.Lock()
		calls[result.Placements[i].Call].quoted = true
		w.mu.Unlock()
	}
	for _, s := range result.Placements {
		// An earlier call to another tool may merely have had the same value.
		if awaited > 0 && s.Call >= awaited {
			continue
		}
		l := auditKey{argshape.Printable([]byte(calls[s.Call].tool)), argshape.Printable([]byte(s.Argument)),
			cmp.Or(string(s.Context), audit.Escaped)}
		if w.firstToday(l) {
			audit.Reached(w.gate.Audit, w.gate.Server, calls[s.Call].tool, l.argument, l.context)
		}
	}
	return true
}

// blame records d against c, and refuses c if its client still waits. If the server
// retries, there is at most one record while the client waits and one after.
func (w *Watch) blame(c *Call, d sink.Decision) {
	w.mu.Lock()
	late := c.queue != &w.awaited
	first := !c.reported[late]
	if c.reported == nil {
		c.reported = map[bool]bool{}
	}
	c.reported[late] = true
	stop := first && !late && w.enforce
	if stop {
		c.refusal = &d
	}
	w.mu.Unlock()

	if stop {
		c.onStop(c)
	}
	if first {
		w.gate.Watched(c.tool, d, "", late)
	}
}

// firstToday reports whether l is still to be recorded, and notes that it has been.
func (w *Watch) firstToday(l auditKey) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := w.now(); now.Sub(w.auditedSince) > reauditAfter || len(w.audited) >= maxAuditKeys {
		clear(w.audited)
		w.auditedSince = now
	}
	_, audited := w.audited[l]
	w.audited[l] = struct{}{}
	return !audited
}

func (w *Watch) decision(f *injection.Finding) sink.Decision {
	subject, what := argshape.Subject(f.Argument, f.InKey)
	detail, without := subject+" "+f.What, "shell syntax"
	if f.Token != "" {
		detail, without = fmt.Sprintf("%s (%q)", detail, f.Token), fmt.Sprintf("%q or other shell syntax", f.Token)
	}
	d := sink.Decision{
		Allowed: !w.enforce, Verdict: sink.DenyInjection, Argument: f.Argument, Token: f.Token,
		Detail: "in the server's shell, " + detail,
		FixHints: []string{fmt.Sprintf("Send one plain %s without %s, and make a separate call for each action.", what,
			without)},
	}
	if !f.InKey {
		d.FixHints = append(d.FixHints, "If the argument is meant to be a whole command line, ask the user to list it in command_args.")
	}
	return d
}
