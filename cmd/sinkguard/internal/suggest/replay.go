package suggest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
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

// finding returns why the guard would refuse a call, or the zero finding.
func (r replay) finding(tool string, c call) finding {
	if c.guard.verdict == sink.DenyUninspectable || needsValue(c.guard.verdict) {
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

// needsValue holds for the verdicts that no stand-in can earn.
func needsValue(v sink.Verdict) bool { return v == sink.DenyCommand || v == sink.DenyDispatchName }

// try checks one argument's stand-in. passed says that the rules of the day found nothing in the real value.
func (r replay) try(tool string, shape argshape.Shape, passed bool) finding {
	text := shape.Risks.Example(shape.Tokens)
	switch {
	case shape.VersionLike && shape.Risks == 0:
		text = "1.2.3"
	case shape.VersionLike:
		text = ">=1.2.3"
	case mayBeTag(shape) && shape.Risks == 0:
		text = "latest"
	case tool == rules.ResourceTool && slices.Equal(shape.Tokens, []string{"&"}) && passed:
		text = "x:x?a=1&b=2" // the guard passes a query's separators
	}
	value := map[string]any{"string": text, "array": []string{text}, "object": map[string]string{"x": text},
		"number": 1, "boolean": true}
	// A name is withheld for its own syntax.
	arguments, _ := json.Marshal(map[string]any{cmp.Or(shape.Name, text): value[shape.Type]}) // plain data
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
	for _, s := range byName(e.servers) {
		r := replay{known: map[string]finding{}}
		if r.guard, err = suggested.NewGuard(s.name); err != nil {
			return nil, 0, err
		}
		r.before, _ = current.NewGuard(s.name) // without one, no finding is doubted
		for _, t := range byName(s.tools) {
			alike := map[string]*refusal{}
			for _, c := range t.calls {
				f := r.finding(t.name, c)
				why := string(f.verdict)
				if c.watch.verdict != "" && c.watch.verdict != sink.AskCommand {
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
