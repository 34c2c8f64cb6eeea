package suggest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/sink"
)

// A replay tries a guard on logged calls. The log has no values, so each argument gets a stand-in with
// the same tokens and risks. Rules that look at more, such as command_args, go by the logged verdict.
type replay struct {
	guard  *sink.Guard
	before *sink.Guard // the current rules, or nil
	known  map[string]finding
	lifted func(*audit.Record) bool // reports whether a kept rule lifts a record's finding; may be nil
}

// finding returns why the guard would refuse a call, or the zero finding.
func (r replay) finding(tool string, c call) finding {
	if c.guard.verdict == sink.DenyUninspectable || c.record != nil && (r.lifted == nil || !r.lifted(c.record)) {
		return c.guard
	}
	passed := c.guard.verdict == ""
	for _, v := range c.shapes {
		if c.guard.verdict == sink.DenyShellMetachar && c.guard.isIn(v.Name) && v.Tokens == nil && v.Risks == 0 {
			v.Tokens = []string{c.guard.token} // one of extra_metachars
		}
		v.Size = min(v.Size, len("latest")+1) // all that matters of it
		key := fmt.Sprintf("%q %#v %v", tool, v, passed)
		if _, ok := r.known[key]; !ok {
			r.known[key] = r.try(tool, v, passed)
		}
		if r.known[key].verdict != "" {
			return r.known[key]
		}
	}
	return finding{}
}

// watchStops reports whether the watch would stop a call again.
func (r replay) watchStops(tool string, c call) bool {
	f := c.watch
	return f.verdict != "" && f.verdict != sink.AskCommand && !slices.ContainsFunc(c.shapes, func(v value) bool {
		return f.isIn(v.Name) && (f.verdict != sink.DenyCommand && !r.guard.Watches(tool, v.Name) ||
			f.verdict == sink.DenyOption && r.guard.AdmitsOptions(tool, v.Name))
	})
}

// needsValue holds for the verdicts that no stand-in can earn.
func needsValue(v sink.Verdict) bool { return v == sink.DenyCommand || v == sink.DenyDispatchName }

// try checks one argument's stand-in. passed says that the rules of the day found nothing in the real value.
func (r replay) try(tool string, shape value, passed bool) finding {
	text := shape.Risks.Example(slices.Concat(shape.Tokens, strings.Split(shape.metachars, "")))
	switch {
	case shape.VersionLike && shape.Risks == 0:
		text = "1.2.3"
	case shape.VersionLike && runtime.GOOS == "windows":
		text = "^1.2.3"
	case shape.VersionLike:
		text = "~1.2.3"
	case mayBeTag(shape) && shape.Risks == 0:
		text = "latest"
	case tool == rules.ResourceTool && slices.Equal(shape.Tokens, []string{"&"}) && passed:
		text = "x:x?a=1&b=2" + shape.metachars // the guard passes a query's separators
	}
	byType := map[string]any{"string": text, "array": []string{text}, "object": map[string]string{"x": text},
		"number": 1, "boolean": true}
	// A name is withheld for its own syntax.
	arguments, _ := json.Marshal(map[string]any{cmp.Or(shape.Name, text): byType[shape.Type]}) // plain data
	d := r.guard.Check(tool, arguments)
	// If the same rules passed the value itself, the stand-in is at fault, as for a tag that they admit.
	if d.Allowed || d.Verdict == sink.AskCommand || needsValue(d.Verdict) || passed && r.before != nil &&
		d.Verdict == sink.DenyNotAVersion && r.before.Check(tool, arguments).Verdict == d.Verdict {
		return finding{}
	}
	return finding{d.Verdict, shape.Name, d.Token}
}

// A refusal stands for the logged calls that a config would refuse for one reason.
type refusal struct {
	where, why string
	calls      int
	last       time.Time
}

// refusals returns the logged calls that suggested would refuse, or the watch would stop again, and their number.
func (e *Evidence) refusals(suggested, current *config.File) (all []*refusal, calls int, err error) {
	keptRules, notes := kept.In(current.StateDir).Rules(), sync.OnceValue(func() *audit.Notes {
		return audit.OpenNotes(current.StateDir)
	})
	lifted := func(r *audit.Record) bool { // a finding's id follows from the rule that would lift it
		return slices.ContainsFunc(keptRules, func(rule kept.Rule) bool {
			return rule.Tool == r.Tool && r.ID == notes().ID(r, audit.Note{Always: &rule.Grant})
		})
	}
	for _, s := range byName(e.servers) {
		r := replay{known: map[string]finding{}, lifted: lifted}
		if r.guard, err = suggested.NewGuard(s.name); err != nil {
			return nil, 0, err
		}
		r.guard = gate.WithKept(r.guard, s.name, keptRules, nil)
		r.before, _ = current.NewGuard(s.name) // without one, no finding is doubted
		for _, t := range byName(s.tools) {
			alike := map[string]*refusal{}
			for _, c := range t.calls {
				f := r.finding(t.name, c)
				why := string(f.verdict)
				if r.watchStops(t.name, c) {
					f, why = c.watch, "the watch found "+string(c.watch.verdict)
				} else if f.verdict == "" {
					continue
				} else if a := t.arguments[f.argument]; a != nil && a.advice.key == "" {
					why = cmp.Or(a.advice.says, why)
				}
				where := shown(s.name) + " / " + shown(t.name) + " / " + shown(f.argument)
				group := cmp.Or(alike[where+why], &refusal{where: where, why: why})
				if alike[where+why], group.calls, calls = group, group.calls+1, calls+1; c.time.After(group.last) {
					group.last = c.time
				}
			}
			all = append(all, byName(alike)...)
		}
	}
	return mostFirst(all, func(r *refusal) int { return r.calls }), calls, nil
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
