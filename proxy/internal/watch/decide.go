package watch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/proxy/internal/injection"
	"github.com/sinkguard/sinkguard/sink"
)

// Decide judges an exec that the kernel reports. It is an [intercept.Decide].
func (w *Watch) Decide(e *intercept.Exec) bool {
	w.judging.Lock()
	defer w.judging.Unlock()
	if w.serverPID = cmp.Or(w.serverPID, e.PID); w.idle() {
		return true
	}
	if e.Err != nil {
		d := sink.Decision{
			Allowed: !w.enforce.Load(), Verdict: sink.DenyUninspectable,
			Detail: fmt.Sprintf("its arguments cannot be read (%v), so it may be a shell", e.Err),
		}
		if w.isNew(auditKey{}) {
			w.gate.Watched("", d, "", false)
		}
		return d.Allowed
	}
	_, file, exists := e.Locate()
	// One that does not exist fails as it would, so that a search of PATH goes on.
	return !exists || w.allows(injection.Exec{Path: e.Path, File: file, Args: e.Args}, e.PID != w.serverPID)
}

// DecideHooked answers a runtime's hook. Nothing reports what a shell or a wrapper such as env starts
// in turn, so that is judged now, and a shell's input before it gets that.
func (w *Watch) DecideHooked(r hook.Request) hook.Answer {
	w.judging.Lock()
	defer w.judging.Unlock()
	e := injection.Exec{Path: r.Path, File: r.File, Args: r.Args}
	execs := append([]injection.Exec{e}, injection.Commands(e.Script())...)
	if r.Input != "" {
		execs = append([]injection.Exec{asScript(r.Input)}, slices.DeleteFunc(injection.Commands(r.Input), isAssignment)...)
	}
	for i := 0; i < len(execs) && !w.idle(); i++ {
		if !w.allows(execs[i], true) {
			return hook.Refuse
		}
		for n, inner := range program.Scan(execs[i].Words()) {
			if n > 0 && !w.allows(injection.Exec{Path: inner.Args[0], Args: inner.Args}, true) {
				return hook.Refuse
			}
		}
	}
	unfinished := injection.Unfinished(r.Input)
	// A value may be cut between two writes, in parts that each look harmless.
	if earlier := w.earlierInput(r.Input, unfinished); earlier != "" && !w.allows(asScript(earlier+r.Input), true) {
		return hook.Refuse
	} else if e.RunsInput() || unfinished {
		return hook.ShowInput
	}
	return hook.Allow
}

func asScript(input string) injection.Exec {
	return injection.Exec{Path: "bash", Args: []string{"bash", "-c", input}}
}

// earlierInput returns the lines that shells read before input, and keeps those of input that its
// hook will not repeat. Past maxEarlier bytes it keeps only the latest write.
func (w *Watch) earlierInput(input string, unfinished bool) (earlier string) {
	const maxEarlier = 1 << 10
	if input == "" {
		return ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier = w.earlier
	written := strings.TrimSuffix(input, "\n") // the request adds one
	if lines := written[:strings.LastIndexByte(written, '\n')+1]; lines != "" && !unfinished {
		if w.earlier += lines; len(w.earlier) > maxEarlier && strings.TrimSpace(lines) != "" {
			w.earlier = lines
		}
	}
	return earlier
}

// isAssignment reports whether a line of a shell's input is like "service = 1", and so is meant for
// an interpreter that the shell has started.
func isAssignment(e injection.Exec) bool {
	return len(e.Args) > 2 && e.Args[1] == "=" &&
		!slices.ContainsFunc(e.Args, func(word string) bool { return strings.HasPrefix(word, "-") })
}

func (w *Watch) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return len(w.awaited.calls)+len(w.detached.calls)+len(w.recent.calls) == 0
}

// candidates returns the calls that are kept, and the same for a comparison. Of several
// at fault the first is blamed, so those that can still be refused go first, in the
// order in which a server gets to them.
func (w *Watch) candidates(guard *sink.Guard) (calls []*Call, compared []injection.Call, awaited int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var fresh, quoted, refused []*Call
	for _, c := range w.awaited.calls {
		switch {
		case c.Refusal() != nil:
			refused = append(refused, c)
		case c.quoted:
			quoted = append(quoted, c)
		default:
			fresh = append(fresh, c)
		}
	}
	others := slices.Concat(w.recent.calls, w.detached.calls)
	slices.Reverse(others)
	calls, awaited = slices.Concat(fresh, quoted, refused, others), len(w.awaited.calls)
	for i, c := range calls {
		answered := c.queue == &w.recent
		compared = append(compared, injection.Call{
			Arguments: c.arguments, Trust: trustIn(guard, c.tool, slices.Concat(c.approved, w.commandArgs[c.tool])),
			Answered: answered, Old: answered || i >= awaited && w.now().Sub(c.since) > recentTime,
			Unlikely: answered && awaited > 0 || c.quoted && c.Refusal() == nil && len(fresh) > 0,
			Quoted:   func(argument string) bool { return w.seenOnlyQuoted(c.tool, argument) },
			CanAsk:   c.canAsk && i < awaited, Operands: c.operands,
		})
	}
	return calls, compared, awaited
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

const maxOwnScripts = 4096

// An ownScript is the digest of a tool's name and a script that it has run with no argument in it.
// A later value that repeats its syntax did not put it there.
//
// Against a call in flight, only the same text counts: with room for values in it, a call could prepare the
// shape of its next injection. Against an answered call, the same [injection.Template] does.
type ownScript [sha256.Size]byte

// ownScriptOf reports false if the calls are to several tools: the script may be any one's.
func ownScriptOf(e injection.Exec, awaited []*Call, text ...string) (s ownScript, ok bool) {
	tool := "" // with no call in flight
	if len(awaited) > 0 {
		tool = awaited[0].tool
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q%q%s", tool, e.File, strings.Join(text, "\x00"))),
		!slices.ContainsFunc(awaited, func(c *Call) bool { return c.tool != tool })
}

// allows reports whether a program may start, and records what it shows of the server.
// isChild is false where a launcher, such as env, becomes the server.
func (w *Watch) allows(e injection.Exec, isChild bool) bool {
	guard := w.gate.CurrentGuard()
	calls, compared, awaited := w.candidates(guard)
	result := injection.Compare(e, compared)
	own, oneTool := ownScriptOf(e, calls[:awaited], e.Args...)
	shape := func() ownScript {
		digest, _ := ownScriptOf(e, calls[:awaited], injection.Template(e, compared[:awaited]))
		return digest
	}
	if f := result.Finding; f != nil && compared[f.Call].Answered && oneTool && e.Script() != "" && w.own[shape()] {
		result = injection.Compare(e, compared[:awaited])
	}
	if f := result.Finding; f != nil && (!oneTool || !w.own[own]) {
		return w.blame(calls[f.Call], f)
	}
	if d := guard.CheckProgram(e.Words()); !d.Allowed {
		// What the server or a build starts of its own accord is not the rules' concern.
		if f := injection.Names(e, compared); f != nil {
			f.What += ". " + d.Detail
			return w.blame(calls[f.Call], f)
		}
	}
	if len(w.own) >= maxOwnScripts {
		clear(w.own)
	}
	if oneTool && result.Constant {
		w.own[own] = true
	} else if oneTool && awaited > 0 && e.Script() != "" {
		w.own[shape()] = true
	}
	// Several calls may have the value, and a script serves only one.
	if i := slices.IndexFunc(result.Placements, func(p injection.Placement) bool { return p.HasOperator }); i >= 0 {
		calls[result.Placements[i].Call].quoted = true
	}
	for _, p := range result.Placements {
		c := calls[p.Call]
		if p.Context == audit.Operand && !slices.Contains(c.operands, p.Argument) {
			c.operands = append(c.operands, p.Argument)
		}
		if awaited == 0 || p.Call < awaited { // an earlier call to another tool may merely have had the same value
			w.observe(c.tool, p.Argument, string(p.Context))
		}
	}
	// With no call in progress, the program is most likely for the latest.
	for i := 0; isChild && i < min(max(awaited, 1), len(calls)); i++ {
		w.observe(calls[i].tool, "", audit.Program)
	}
	return true
}
