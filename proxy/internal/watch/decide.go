package watch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// An auditKey identifies an observation. It is recorded once, and again after reauditAfter, since the log drops its
// oldest records. The zero value stands for an exec that could not be read.
type auditKey struct{ tool, argument, context string }

func keyOf(tool, argument, context string) auditKey {
	return auditKey{argshape.Printable([]byte(tool)), argshape.Printable([]byte(argument)), context}
}

const (
	reauditAfter = 24 * time.Hour
	maxAuditKeys = 4096
)

// Decide is [Watch.Allows] for an exec that the kernel reports. It is an [intercept.Decide].
func (w *Watch) Decide(e *intercept.Exec) bool {
	if w.serverPID == 0 {
		w.serverPID = e.PID
	}
	if w.idle() {
		return true
	}
	if e.Err != nil {
		allowed := !w.enforce.Load()
		if w.firstToday(auditKey{}) {
			w.gate.Watched("", sink.Decision{
				Allowed: allowed, Verdict: sink.DenyUninspectable,
				Detail: fmt.Sprintf("its arguments cannot be read (%v), so it may be a shell", e.Err),
			}, "", false)
		}
		return allowed
	}
	_, file, exists := e.Locate()
	// One that does not exist fails as it would, so that a search of PATH goes on.
	return !exists || w.Allows(injection.Exec{Path: e.Path, File: file, Args: e.Args}, e.PID != w.serverPID)
}

// DecideHooked is [Watch.Allows] for a program that a runtime's hook reports. Nothing reports
// what a wrapper such as env or timeout starts in turn, so that is judged now.
func (w *Watch) DecideHooked(path, file string, args []string) bool {
	if w.idle() {
		return true
	}
	e := injection.Exec{Path: path, File: file, Args: args}
	allowed := w.Allows(e, true)
	for i, inner := range program.Scan(e.Words()) {
		allowed = allowed && (i == 0 || w.Allows(injection.Exec{Path: inner.Args[0], Args: inner.Args}, true))
	}
	return allowed
}

func (w *Watch) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return w.awaited.Len()+w.detached.Len()+w.recent.Len() == 0
}

// candidates returns the calls that are kept, and the same for a comparison. Of several
// at fault the first is blamed, so those that can still be refused go first, in the
// order in which a server gets to them.
func (w *Watch) candidates(guard *sink.Guard) (calls []*Call, compared []injection.Call, awaited int) {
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
	w.shorten(others)
	calls, awaited = slices.Concat(fresh, quoted, refused, others), w.awaited.Len()
	compared = make([]injection.Call, len(calls))
	for i, c := range calls {
		answered := c.queue == &w.recent
		compared[i] = injection.Call{
			Arguments: c.arguments, Trust: trustIn(guard, c.tool, slices.Concat(c.approved, w.commandArgs[c.tool])),
			Answered: answered,
			Unlikely: answered && awaited > 0 || c.quoted && c.refusal == nil && len(fresh) > 0,
			Quoted:   func(argument string) bool { return w.seenOnlyQuoted(c.tool, argument) },
			CanAsk:   c.canAsk && i < awaited, Operands: c.operands,
		}
	}
	return calls, compared, awaited
}

// seenOnlyQuoted reports whether the records of an argument all have it in quotes.
func (w *Watch) seenOnlyQuoted(tool, argument string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := func(contexts ...quoting.Context) bool {
		return slices.ContainsFunc(contexts, func(c quoting.Context) bool {
			_, ok := w.audited[keyOf(tool, argument, string(c))]
			return ok
		})
	}
	return seen(quoting.Double, quoting.Single) && !seen(quoting.Unquoted, quoting.Words)
}

func trustIn(guard *sink.Guard, tool string, approved []string) func(string) injection.Trust {
	return func(argument string) injection.Trust {
		switch {
		case slices.Contains(approved, argument), guard.IsCommand(tool, argument):
			return injection.CommandLine
		case !guard.Watches(tool, argument):
			return injection.Anything
		case guard.AdmitsOptions(tool, argument):
			return injection.Options
		}
		return injection.Data
	}
}

// Allows reports whether a program may start, and records what it shows of the server.
// isChild is false where a launcher, such as env, becomes the server. The relay goes on meanwhile.
func (w *Watch) Allows(e injection.Exec, isChild bool) bool {
	guard := w.gate.CurrentGuard()
	calls, compared, awaited := w.candidates(guard)
	result := injection.Compare(e, compared)
	own, oneTool := ownScriptOf(e, calls[:awaited])
	if f := result.Finding; f != nil && (!oneTool || !w.isOwn(own)) {
		return w.blame(calls[f.Call], f)
	}
	if d := guard.CheckProgram(e.Words()); !d.Allowed {
		// What the server or a build starts of its own accord is not the rules' concern.
		if f := injection.Names(e, compared); f != nil {
			f.What += ". " + d.Detail
			return w.blame(calls[f.Call], f)
		}
	}
	if oneTool && result.Constant {
		w.addOwn(own)
	}
	w.note(calls, result.Placements)
	for _, p := range result.Placements {
		// An earlier call to another tool may merely have had the same value.
		if awaited == 0 || p.Call < awaited {
			w.observe(calls[p.Call].tool, p.Argument, cmp.Or(string(p.Context), audit.Escaped))
		}
	}
	// With no call in progress, the program is most likely for the latest.
	for _, c := range calls[:min(max(awaited, 1), len(calls))] {
		if isChild {
			w.observe(c.tool, "", audit.Program)
		}
	}
	return true
}

// note keeps with the calls what bears on the programs that they start later.
func (w *Watch) note(calls []*Call, placements []injection.Placement) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Several calls may have the value, and a script serves only one.
	if i := slices.IndexFunc(placements, func(p injection.Placement) bool { return p.HasOperator }); i >= 0 {
		calls[placements[i].Call].quoted = true
	}
	for _, p := range placements {
		if c := calls[p.Call]; p.Context == injection.AsOperand && !slices.Contains(c.operands, p.Argument) {
			c.operands = append(c.operands, p.Argument)
		}
	}
}

// observe records how a tool's argument reached a program, unless the log has that already.
func (w *Watch) observe(tool, argument, context string) {
	key := keyOf(tool, argument, context)
	if w.firstToday(key) {
		w.firstToday(keyOf(tool, "", audit.Program)) // any record implies that one
		audit.Reached(w.gate.Audit, w.gate.Server, tool, key.argument, context)
	}
}

// blame records f against c, refuses c if its client still waits, and reports whether
// the program may start all the same. If the server retries, there is at most one record
// while the client waits and one after.
func (w *Watch) blame(c *Call, f *injection.Finding) (allowed bool) {
	w.mu.Lock()
	d := decision(f, c.approved)
	d.Allowed = !w.enforce.Load()
	late := c.queue != &w.awaited
	first := !c.reported[late]
	if c.reported == nil {
		c.reported = map[bool]bool{}
	}
	c.reported[late] = true
	stop := first && !late && !d.Allowed
	if stop {
		c.refusal = &d
	}
	w.mu.Unlock()

	w.firstToday(keyOf(c.tool, "", audit.Program))
	asks := f.Kind == injection.Program
	if asks {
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
