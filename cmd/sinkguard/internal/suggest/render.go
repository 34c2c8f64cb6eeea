package suggest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
)

// maxTools is how many tools are written out, if they fit a config's limits.
const maxTools = 1000

// Config returns the current config in deny mode, with the rules that the
// evidence supports and comments that say why. The same input gives the same
// text, and the text is known to load.
func (e *Evidence) Config(current *config.File) (string, error) {
	if e.calls == 0 {
		return "", errors.New("there are no calls to learn from")
	}
	servers, tools, err := e.plan(current)
	if err != nil {
		return "", err
	}
	ruled := 0
	for _, s := range servers {
		for _, t := range s.tools {
			if t.hasRules() {
				ruled++
			}
		}
	}
	limit, terse := min(tools, maxTools), false
	for {
		r := renderer{current: current, limit: limit, terse: terse}
		r.header(e.calls, tools)
		r.body(servers)
		_, err := config.Parse(r.String())
		if err == nil {
			return r.String(), nil
		}
		if limit == 0 {
			return "", fmt.Errorf("the current config leaves no room for a suggestion: %w", err)
		}
		// Reports go before rules do.
		if limit = limit * 3 / 4; !terse && limit < ruled {
			limit, terse = min(ruled, maxTools), true
		}
	}
}

type renderer struct {
	document
	current *config.File
	limit   int  // tools of this rank or more are left out
	terse   bool // tools get no report
}

func (r *renderer) header(calls, tools int) {
	r.comment("Suggested by sinkguard from %s to %s in the audit log. Read it before you use it.",
		count(calls, "call"), count(tools, "tool"))
	r.comment("")
	r.comment("Every argument is screened for shell syntax, also in tools that the log never saw, unless a rule " +
		"below says otherwise.")
	r.comment("")
	r.comment("Free text is a guess about the server. The log shows that an argument often held punctuation or " +
		"line breaks, " +
		"not what the server does with it. Nothing in free_text_args is screened, so check that none of it reaches " +
		"a shell.")
	if len(r.current.Settings()) > 0 {
		r.comment("")
		r.comment("The settings and rules of the current config are kept, without its comments. Warn mode is off " +
			"everywhere.")
	}
	if r.terse {
		r.comment("")
		r.comment("There are too many rules to leave room for a report on each tool.")
	}
	if tools > r.limit {
		r.comment("")
		r.comment("To fit the limits of a config, this leaves out %s, those with the least to report. They stay "+
			"screened.", count(tools-r.limit, "tool"))
	}
}

func (r *renderer) body(servers []*serverPlan) {
	kept := r.current.Settings()
	r.blank()
	r.line("version: 1")
	r.stateDir(kept.Get("state_dir").Value)
	r.settings(kept.Without("version", "state_dir", "guard", "servers"))

	// One server without a name needs no section, so the rules hold however it is started.
	sections := kept.Get("servers").Keys
	var sole *serverPlan
	if s := servers[0]; len(servers) == 1 && !s.named && len(sections) == 0 {
		sole, servers = s, nil
	}
	r.blank()
	r.under("guard", func() {
		r.line("mode: deny")
		r.line("screen_all_str_args: true")
		if sole != nil {
			r.comment("Learned from %s, which ran without --name, so these rules hold for any server with such tools.",
				shown(sole.name))
		}
		r.guard(kept.Get("guard").Keys, sole)
	})

	servers = slices.DeleteFunc(slices.Clone(servers), func(s *serverPlan) bool { return len(r.toolsOf(s)) == 0 })
	if len(servers)+len(sections) > 0 {
		r.blank()
		r.under("servers", func() { r.servers(servers, sections) })
	}
}

// stateDir writes a relative directory out, since the suggestion may be saved elsewhere.
func (r *renderer) stateDir(written string) {
	switch {
	case written == "" || written == "null" || written == `""`:
	case strings.HasPrefix(written, `"~`) || !filepath.IsAbs(r.current.StateDir):
		r.line("state_dir: " + written)
	default:
		r.line("state_dir: " + config.Quote(r.current.StateDir))
	}
}

func (r *renderer) servers(servers []*serverPlan, sections config.Settings) {
	for i, s := range servers {
		if i > 0 {
			r.blank()
		}
		calls := count(s.calls, "call")
		switch {
		case !nameableServer(s.name):
			r.comment("%s: %s. No section can have this name, so its tools stay screened. Give the proxy a plain "+
				"--name.", shown(s.name), calls)
			continue
		case s.unnamed:
			r.comment("%s. This is a program's name: the section holds for every server that it starts without "+
				"--name. "+
				"To tell them apart, give each proxy a --name and run suggest again.", calls)
		default:
			r.comment("%s. Holds with --name %s.", calls, shown(s.name))
		}
		kept := sections.Get(s.name).Keys
		sections = sections.Without(s.name)
		r.section(s.name, kept, s)
	}
	for _, unseen := range sections {
		r.section(unseen.Key, unseen.Keys, nil)
	}
}

func (r *renderer) section(name string, kept config.Settings, s *serverPlan) {
	r.under(name, func() {
		r.settings(kept.Without("guard"))
		r.under("guard", func() { r.guard(kept.Get("guard").Keys, s) })
	})
}

// inherited are the keys that the top level now settles for all.
var inherited = []string{"mode", "screen_all_str_args"}

// guard writes the rules that a guard section had, and those learned from s, if any.
func (r *renderer) guard(kept config.Settings, s *serverPlan) {
	var tools []*toolPlan
	presets := kept.Get("presets").Items
	if s != nil {
		tools = r.toolsOf(s)
		for _, match := range s.presets {
			r.comment("%s", match.describe())
			if match.added {
				presets = append(presets, config.Quote(match.Name))
			}
		}
	}
	r.list("presets", presets)
	r.settings(kept.Without(inherited...).Without("presets", "tools"))

	entries := kept.Get("tools").Keys
	if len(tools)+len(entries) == 0 {
		return
	}
	r.under("tools", func() {
		for _, t := range tools {
			if !r.terse {
				r.report(t)
			}
			if key, _ := toolKey(t.name); t.hasRules() {
				r.rules(key, entries.Get(key).Keys.Without(inherited...), t)
				entries = entries.Without(key)
			}
		}
		for _, entry := range entries {
			if rules := entry.Keys.Without(inherited...); len(rules) > 0 {
				r.under(entry.Key, func() { r.settings(rules) })
			}
		}
	})
}

func (r *renderer) toolsOf(s *serverPlan) []*toolPlan {
	return slices.DeleteFunc(slices.Clone(s.tools), func(t *toolPlan) bool { return t.rank >= r.limit })
}

func (r *renderer) rules(key string, kept config.Settings, t *toolPlan) {
	learnable := []string{freeTextArgs, installerArgs}
	r.under(key, func() {
		r.settings(kept.Without(learnable...).Without(quotedArgs))
		r.contexts(kept.Get(quotedArgs).Keys, t)
		for _, key := range learnable {
			r.list(key, slices.Concat(kept.Get(key).Items, t.learned(key)))
		}
	})
}

// contexts writes quoted_args.
func (r *renderer) contexts(kept config.Settings, t *toolPlan) {
	if len(kept)+len(t.learned(quotedArgs)) == 0 {
		return
	}
	r.under(quotedArgs, func() {
		r.settings(kept)
		for _, a := range t.advised {
			if a.key == quotedArgs {
				r.line(config.Quote(a.name) + ": " + string(a.context))
			}
		}
	})
}

// report writes what was seen of a tool, and the advice on each argument.
func (r *renderer) report(t *toolPlan) {
	unreadable := ""
	if t.unreadable > 0 {
		unreadable = fmt.Sprintf(", %d unreadable", t.unreadable)
	}
	r.comment("%s: %s, %d flagged%s", shown(t.name), count(t.calls, "call"), t.flagged, unreadable)
	var clean []string
	for _, a := range t.advised {
		if a.advice == screened {
			clean = append(clean, shown(a.name))
		} else {
			r.item("%s (%s). %s", shown(a.name), a.seen(), a.says)
		}
	}
	if len(clean) > 0 {
		r.item("Never flagged, and screened: %s", strings.Join(clean, ", "))
	}
	if more := len(t.arguments) - len(t.advised); more > 0 {
		r.item("%s more, all screened.", count(more, "argument"))
	}
}

// seen sums up an argument's values.
func (a *argument) seen() string {
	types := strings.Join(slices.Sorted(maps.Keys(a.types)), " or ")
	if a.flagged == 0 {
		return fmt.Sprintf("%s; %s", types, count(a.values, "value"))
	}
	var tokens []string
	for _, token := range mostFirst(slices.Sorted(maps.Keys(a.tokens)),
		func(token string) int { return a.tokens[token] }) {
		tokens = append(tokens, fmt.Sprintf("%q", token))
	}
	return fmt.Sprintf("%s; %d of %d flagged, for %s", types, a.flagged, a.values, strings.Join(tokens, " "))
}
