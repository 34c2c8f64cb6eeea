// Package suggest turns the audit log into a config that puts each server in deny mode.
//
// A server's section screens every argument of every tool, and lifts or changes that for one argument of
// one tool at a time. A call that ran under the watch with no finding is harmless, and the config passes
// it. Any other call may have been an attack, so there each doubt is settled for screening.
package suggest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// Evidence is what a log says of each server. The zero value is empty.
type Evidence struct {
	servers map[string]*server
	calls   int
}

type server struct {
	name    string
	unnamed bool // some calls came without --name, and name is that of a program
	tools   map[string]*tool
	preset  presetMatch
	stops   string // the characters that its section adds to the tokens
}

type tool struct {
	name          string
	calls         []call
	arguments     map[string]*argument
	startsProgram bool

	ruled []*argument // those that get a rule
	stops string      // as for a server
	rank  int         // among the tools of all servers; the highest are the first to be left out
}

type call struct {
	time    time.Time
	shapes  []value
	watched bool
	guard   finding // what the rules in force made of it
	watch   finding
	refused bool          // by those rules, so the server never saw it
	record  *audit.Record // only if the guard's finding took the value itself
}

// A value is what the log has of one argument in one call.
type value struct {
	argshape.Shape
	metachars string // those of [audit.Metachars] that it holds
	unsure    bool   // the log does not say, and it may hold any
}

// A finding with no verdict stands for none.
type finding struct {
	verdict         sink.Verdict
	argument, token string
}

func (c call) harmless() bool { return c.watched && !c.refused && c.watch.verdict == "" }

// An argument is one top-level argument of one tool.
type argument struct {
	name     string
	seen     map[quoting.Context]bool // where the watch saw it stand: see [audit.Watch]
	findings map[sink.Verdict]bool
	declined bool // the person last said that it is no command line

	values, harmless values // of all calls, and of the harmless ones
	advice           advice
}

// Calls returns the number of calls that count as evidence.
func (e *Evidence) Calls() int { return e.calls }

// Add takes in the next record. It ignores all but the calls that a guard screened, and what the watch saw of them.
func (e *Evidence) Add(r audit.Record) {
	if s := e.servers[r.Server]; r.Watch != nil && s != nil && s.tools[r.Tool] != nil {
		s.tools[r.Tool].addWatched(r)
	}
	if r.Watch != nil || r.Shell != nil || r.Tool == "" ||
		r.Outcome != audit.Allowed && r.Outcome != audit.Warned && r.Outcome != audit.Refused {
		return
	}
	if e.servers == nil {
		e.servers = map[string]*server{}
	}
	s := cmp.Or(e.servers[r.Server], &server{name: r.Server, tools: map[string]*tool{}})
	t := cmp.Or(s.tools[r.Tool], &tool{name: r.Tool, arguments: map[string]*argument{}})
	e.servers[r.Server], s.tools[r.Tool] = s, t
	s.unnamed = s.unnamed || r.Unnamed
	if r.Verdict != sink.AskCommand || !t.addAnswer(r) {
		e.calls++
		t.addCall(r)
	}
}

func valuesOf(r audit.Record) (all []value) {
	for _, shape := range r.Arguments {
		metachars, known := r.Metachars[shape.Name]
		all = append(all, value{shape, metachars, !known && shape.Risks.In(quoting.Words)})
	}
	return all
}

func (t *tool) addCall(r audit.Record) {
	c := call{time: r.Time, shapes: valuesOf(r), watched: r.Watched, refused: r.Outcome == audit.Refused}
	if r.Verdict != sink.Allow {
		c.guard = finding{r.Verdict, r.Argument, r.Token}
	}
	if needsValue(r.Verdict) {
		c.record = new(r)
	}
	if r.Verdict == sink.DenyUninspectable {
		c.shapes = nil // they may be partial, or repeat a name
	}
	for _, shape := range c.shapes {
		if t.arguments[shape.Name] == nil {
			t.arguments[shape.Name] = &argument{
				name: shape.Name, seen: map[quoting.Context]bool{}, findings: map[sink.Verdict]bool{},
			}
		}
	}
	if a := t.arguments[r.Argument]; a != nil && r.Verdict == sink.DenyCommand {
		a.findings[r.Verdict] = true
	}
	t.calls = append(t.calls, c)
}

// addAnswer takes in the question whether an argument is meant to be a command line. It reports whether
// the call already has a record: the watch asks only once the call is under way.
func (t *tool) addAnswer(r audit.Record) bool {
	a := t.arguments[r.Argument]
	if a == nil || !a.seen[audit.Command] {
		return false
	}
	a.declined = strings.HasPrefix(r.Approval, "declined") || a.declined && r.Outcome == audit.Refused
	c := &t.calls[len(t.calls)-1]
	if !reflect.DeepEqual(c.shapes, valuesOf(r)) {
		return false
	}
	if a.declined {
		c.watch = finding{verdict: sink.DenyCommand, argument: a.name}
	}
	return true
}

func (t *tool) addWatched(r audit.Record) {
	t.startsProgram = true
	f := finding{r.Verdict, r.Argument, r.Token}
	if r.Outcome == audit.Seen {
		if a := t.arguments[r.Argument]; a != nil && r.Argument != "" {
			a.seen[quoting.Context(r.Watch.Context)] = true
		}
		return
	}
	for _, a := range t.arguments {
		if f.isIn(a.name) {
			a.findings[f.verdict] = true
		}
	}
	if c := t.blamed(f, r.Watch.Late); c != nil {
		c.watch = f
	}
}

// isIn reports whether the finding's path starts at the named argument.
func (f finding) isIn(argument string) bool {
	below, ok := strings.CutPrefix(f.argument, argument)
	return ok && (below == "" || below[0] == '.' || below[0] == '[')
}

// maxInFlight is how far back the call is sought that a finding of the watch is about.
const maxInFlight = 256

// blamed returns the call that a finding of the watch is about. The log does not link the two, and calls overlap,
// so it is the latest that can explain the finding, or else the latest. Only a late finding may repeat an earlier one.
func (t *tool) blamed(f finding, late bool) (latest *call) {
	for i := len(t.calls) - 1; i >= max(0, len(t.calls)-maxInFlight); i-- {
		c := &t.calls[i]
		if c.refused || c.watch.verdict != "" && (!late || c.watch != f) {
			continue
		}
		if slices.ContainsFunc(c.shapes, f.explainedBy) {
			return c
		}
		latest = cmp.Or(latest, c)
	}
	return latest
}

func (f finding) explainedBy(s value) bool {
	switch {
	case !f.isIn(s.Name):
		return false
	case f.verdict == sink.DenyOption:
		return s.Risks&(quoting.Option|quoting.LaterOption) != 0
	case f.verdict == sink.DenyNotAVersion:
		return !s.VersionLike
	case f.verdict == sink.DenyInjection:
		token := argshape.ShellTokens.Longest([]byte(f.token))
		return s.Risks != 0 && strings.Contains(strings.Join(s.Tokens, ""), token)
	}
	return true
}

// startsNoProgram reports whether the watch saw each of the server's tools in use, and none start a program.
func (s *server) startsNoProgram() bool {
	for _, t := range s.tools {
		if t.startsProgram || !slices.ContainsFunc(t.calls, func(c call) bool { return c.watched }) {
			return false
		}
	}
	return true
}

// byName returns the values of m in the order of their keys.
func byName[T any](m map[string]T) (values []T) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}

// mostFirst returns items by falling weight, and otherwise in their order.
func mostFirst[T any](items []T, weight func(T) int) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
}
