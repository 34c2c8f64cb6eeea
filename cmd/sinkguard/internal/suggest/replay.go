package suggest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

// A replay tries a guard on logged calls. The log has no values, so each argument gets a stand-in with
// the same tokens and risks. Rules that look at more, such as command_args, go by the logged verdict.
type replay struct {
	guard  *sink.Guard
	before *sink.Guard // the current rules, or nil
	known  map[string]finding
}

func newReplay(guard, before *sink.Guard) replay { return replay{guard, before, map[string]finding{}} }

// finding returns why the guard would refuse a call, or the zero finding.
func (r replay) finding(tool string, c call) finding {
	if slices.Contains([]sink.Verdict{sink.DenyUninspectable, sink.DenyCommand, sink.DenyDispatchName},
		c.guard.verdict) {
		return c.guard
	}
	for _, shape := range c.shapes {
		flagged := c.guard.verdict != "" && c.guard.isIn(shape.Name)
		if flagged && c.guard.verdict == sink.DenyShellMetachar && shape.Tokens == nil && shape.Risks == 0 {
			shape.Tokens = []string{c.guard.token} // one of extra_metachars
		}
		isTag := shape.Size <= len("latest")
		key := fmt.Sprintf("%q", []any{tool, shape.Name, shape.Type, shape.Tokens, shape.Risks, shape.VersionLike,
			isTag, c.guard.verdict == ""})
		f, ok := r.known[key]
		if !ok {
			f = r.try(tool, shape, c.guard.verdict == "")
			r.known[key] = f
		}
		if f.verdict != "" {
			return f
		}
	}
	return finding{}
}

// try checks one argument's stand-in. passed says that the rules of the day found nothing in the real value.
func (r replay) try(tool string, shape argshape.Shape, passed bool) finding {
	text := shape.Risks.Example(shape.Tokens)
	switch {
	case shape.VersionLike && shape.Risks == 0:
		text = "1.2.3"
	case shape.VersionLike:
		text = ">=1.2.3"
	case shape.Tokens == nil && shape.Risks == 0 && shape.Size <= len("latest"):
		text = "latest"
	}
	if tool == rules.ResourceTool && slices.Equal(shape.Tokens, []string{"&"}) && passed {
		text = "x:x?a=1&b=2" // the guard passes a query's separators
	}
	name := shape.Name
	if name == "" { // withheld, for its own syntax
		name = text
	}
	value := map[string]any{"string": text, "array": []string{text}, "object": map[string]string{"x": text},
		"number": 1, "boolean": true}
	arguments, _ := json.Marshal(map[string]any{name: value[shape.Type]}) // plain data
	d := r.guard.Check(tool, arguments)
	if d.Allowed || slices.Contains([]sink.Verdict{sink.AskCommand, sink.DenyCommand, sink.DenyDispatchName},
		d.Verdict) {
		return finding{}
	}
	// If the same rules passed the value itself, the stand-in is at fault, as for a tag that they admit.
	if passed && r.before != nil && d.Verdict == sink.DenyNotAVersion &&
		r.before.Check(tool, arguments).Verdict == d.Verdict {
		return finding{}
	}
	return finding{d.Verdict, shape.Name, d.Token}
}

// A refusal stands for the logged calls that a config would refuse for one reason.
type refusal struct {
	server, tool, argument, why string

	calls int
	last  time.Time
}

// refusals returns the logged calls that suggested would refuse, or the watch would stop again.
func (e *Evidence) refusals(suggested, current *config.File, plans []*serverPlan) (all []*refusal, err error) {
	advice := map[*tool]map[string]advice{}
	for _, s := range plans {
		for _, t := range s.tools {
			advice[t.tool] = t.advice
		}
	}
	for _, s := range byName(e.servers) {
		guard, err := suggested.NewGuard(s.name)
		if err != nil {
			return nil, err
		}
		before, _ := current.NewGuard(s.name) // without one, no finding is doubted
		r := newReplay(guard, before)
		for _, t := range byName(s.tools) {
			alike := map[string]*refusal{}
			for _, c := range t.calls {
				f := r.finding(t.name, c)
				why := string(f.verdict)
				if rule := advice[t][f.argument]; rule.key == "" && rule.says != "" {
					why = rule.says
				}
				if c.watch.verdict != "" && c.watch.verdict != sink.AskCommand {
					f, why = c.watch, "the watch found "+string(c.watch.verdict)
				}
				if f.verdict == "" {
					continue
				}
				key := f.argument + "\x00" + why
				group := cmp.Or(alike[key], &refusal{server: s.name, tool: t.name, argument: f.argument, why: why})
				if alike[key], group.calls = group, group.calls+1; c.time.After(group.last) {
					group.last = c.time
				}
			}
			all = append(all, byName(alike)...)
		}
	}
	return mostFirst(all, func(r *refusal) int { return r.calls }), nil
}

func (r *refusal) String() string {
	return fmt.Sprintf("%s to %s, last at %s: %s", count(r.calls, "call"),
		strings.Join([]string{shown(r.server), shown(r.tool), shown(r.argument)}, " / "),
		r.last.Local().Format("2006-01-02 15:04"), r.why)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
