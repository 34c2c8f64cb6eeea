// Package suggest turns the audit log into a config in deny mode.
//
// The config screens every argument of every tool, seen or not, and lifts that
// only for one argument of one tool at a time. The log holds what a model sent,
// attacks included, so each doubt is settled for screening.
package suggest

import (
	"cmp"
	"maps"
	"slices"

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
	named   bool // some of its calls came through --name
	unnamed bool // some came without, and name is that of a program
	calls   int
	tools   map[string]*tool
}

type tool struct {
	name           string
	calls, flagged int
	unreadable     int
	arguments      map[string]*argument
}

type argument struct {
	name   string
	values int // other than null
	types  map[string]bool

	flagged int            // values with shell syntax
	tokens  map[string]int // values, by token
	// Of the flagged values, those that could be prose:
	prose, multiline int
	proseSizes       map[int]bool
	// The same, if prose may quote code however short it is:
	quoting      int
	quotingSizes map[int]bool
	hasLines     bool // some value has several

	versions    int // bare versions
	nonNumbers  int // of those, the ones that are more than a number
	decimals    int // the numbers that are long enough to be a version, as "3.9" is
	shortOthers int // values that are no version, and may be a tag such as "latest"

	runs bool // a rule or a finding showed that it is run as a command

	sometimesEmpty bool
	// What the watch saw:
	contexts  map[quoting.Context]bool
	escaped   bool // in a way that no context describes
	elsewhere bool // in a place that none describes
	injected  bool
}

// Calls returns the number of calls that count as evidence.
func (e *Evidence) Calls() int { return e.calls }

// Add takes in one record. It ignores approvals, and the calls that the guard did
// not screen: undelivered ones, and those to sinkguard's own tools.
func (e *Evidence) Add(r audit.Record) {
	if r.Watch != nil {
		e.addWatched(r)
		return
	}
	if r.Shell != nil || r.Outcome == audit.Approved || r.Outcome == audit.Undelivered ||
		r.Outcome == audit.Blocked || r.Tool == "" {
		return
	}
	if e.servers == nil {
		e.servers = map[string]*server{}
	}
	s := e.servers[r.Server]
	if s == nil {
		s = &server{name: r.Server, tools: map[string]*tool{}}
		e.servers[r.Server] = s
	}
	t := s.tools[r.Tool]
	if t == nil {
		t = &tool{name: r.Tool, arguments: map[string]*argument{}}
		s.tools[r.Tool] = t
	}
	e.calls++
	s.calls++
	if r.Unnamed || r.Server == "" {
		s.unnamed = true
	} else {
		s.named = true
	}
	t.add(r)
}

func (t *tool) add(r audit.Record) {
	t.calls++
	if r.Verdict == sink.DenyUninspectable {
		t.unreadable++ // its shapes may be partial, or repeat a name
		return
	}
	flagged := r.Verdict != sink.Allow
	for _, shape := range r.Arguments {
		a := t.arguments[shape.Name]
		if a == nil {
			a = &argument{name: shape.Name, types: map[string]bool{}}
			t.arguments[shape.Name] = a
		}
		a.add(shape)
		flagged = flagged || len(shape.Tokens) > 0
	}
	if a := t.arguments[r.Argument]; a != nil && slices.Contains(commandVerdicts, r.Verdict) {
		a.runs = true
	}
	if flagged {
		t.flagged++
	}
}

var commandVerdicts = []sink.Verdict{sink.DenyCommand, sink.AskCommand}

func (a *argument) add(shape argshape.Shape) {
	a.types[shape.Type] = true
	if shape.Type == "null" {
		return
	}
	a.values++
	a.sometimesEmpty = a.sometimesEmpty || shape.Type == "string" && shape.Size == 0
	switch {
	case len(shape.Tokens) > 0:
		a.addFlagged(shape)
	case shape.VersionLike:
		a.versions++
		if !shape.NumberLike && shape.Size >= len("v1") {
			a.nonNumbers++
		} else if shape.Size >= len("3.9") {
			a.decimals++
		}
	case shape.Size <= len("latest"):
		a.shortOthers++
	}
}

func (a *argument) addFlagged(shape argshape.Shape) {
	if a.flagged++; a.tokens == nil {
		a.tokens, a.proseSizes, a.quotingSizes = map[string]int{}, map[int]bool{}, map[int]bool{}
	}
	for _, token := range shape.Tokens {
		a.tokens[token]++
	}
	a.hasLines = a.hasLines || isMultiline(shape)
	if couldQuoteCode(shape) {
		a.quoting++
		a.quotingSizes[shape.Size] = true
	}
	if couldBeProse(shape) {
		a.prose++
		a.proseSizes[shape.Size] = true
		if isMultiline(shape) {
			a.multiline++
		}
	}
}

// byName returns the values of m in the order of their keys.
func byName[T any](m map[string]T) []T {
	values := make([]T, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}

// mostFirst returns items by falling weight, and otherwise in their order.
func mostFirst[T any](items []T, weight func(T) int) []T {
	return slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
}
