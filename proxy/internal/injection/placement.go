package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

const (
	minPlacedLen = 3 // bytes in a value that is worth looking for
	distinctive  = 8 // bytes in a value that a script does not hold by chance
)

// A position is one occurrence of a value in a script.
type position struct {
	argument string
	context  quoting.Context
	isFlag   bool // it follows --argument=
}

func (r *lexed) placements(index int, call Call) []Placement {
	var (
		positions   []position
		seen        = map[position]bool{}
		hasOperator = map[string]bool{}
		// A server of the flag_value kind shows in a call that has both its forms.
		bareFlag, escapedFlag bool
	)
	for v, trust := range call.values() {
		if trust >= Anything || v.isNumber || v.isName() || v.argument == "" {
			continue
		}
		for _, s := range r.positions(v) {
			hasOperator[v.argument] = hasOperator[v.argument] || strings.ContainsAny(v.text, operators+"`")
			if !seen[s] {
				seen[s] = true
				positions = append(positions, s)
			}
			bareFlag = bareFlag || s.isFlag && s.context == quoting.Unquoted
			escapedFlag = escapedFlag || s.isFlag && s.context == quoting.DoubleEscaped
		}
	}
	var found []Placement
	reported := map[Placement]bool{}
	for _, s := range positions {
		if s.isFlag && bareFlag && escapedFlag {
			s.context = quoting.FlagValue
		}
		if placement := (Placement{index, s.argument, s.context, hasOperator[s.argument]}); !reported[placement] {
			reported[placement] = true
			found = append(found, placement)
		}
	}
	return found
}

// positions returns the places of a value, or none if they might be the server's own words.
func (r *lexed) positions(v *value) []position {
	text := strings.TrimSpace(v.text)
	if len(text) < minPlacedLen || len(text) > len(r.text) || isOperator(text) {
		return nil
	}
	var positions []position
	add := func(at span, context quoting.Context) {
		before := strings.TrimSuffix(r.text[:at.from], `"`)
		isFlag := strings.HasSuffix(before, "--"+v.argument+"=") &&
			(len(before) < at.from) == strings.Contains(text, " ")
		positions = append(positions, position{v.argument, context, isFlag && context != ""})
	}
	for _, at := range r.verbatim(text) {
		if context, ok := r.context(at); ok && r.standsAlone(at) {
			add(at, context)
		}
	}
	if len(positions) == 0 && strings.Contains(text, `"`) {
		for _, at := range r.verbatim(strings.ReplaceAll(text, `"`, `\"`)) {
			if r.roles[at.to-1] == double && r.isData(at) && r.standsAlone(at) && r.scriptAt(at.from).depth == 0 {
				add(at, quoting.DoubleEscaped)
			}
		}
	}
	if len(positions) == 0 {
		for _, at := range r.occurrences(text, maxOccurrences) {
			if r.isData(at) && r.standsAlone(at) && slices.Contains(r.roles[max(at.from-1, 0):at.to+1], escape) {
				return []position{{argument: v.argument}}
			}
		}
	}
	if len(text) < distinctive && slices.ContainsFunc(positions,
		func(s position) bool { return s.context != positions[0].context }) {
		return nil
	}
	return positions
}

// standsAlone reports whether s is neither part of a longer name nor the name of a command.
func (r *lexed) standsAlone(s span) bool {
	joins := func(at int) bool {
		return at >= 0 && r.roles[at] >= bare && (letters[r.text[at]] != 0 || r.text[at] == '-' || r.text[at] == '_')
	}
	if r.names[s.from] && !slices.Contains(r.roles[s.from:s.to], blank) {
		return false
	}
	return s.to-s.from >= 2*distinctive || !joins(s.from-1) && !joins(s.to)
}

// context names the quoting of a value that stands unchanged at s.
func (r *lexed) context(s span) (context quoting.Context, ok bool) {
	roles := r.roles[s.from:s.to]
	all := func(want role) bool { return !slices.ContainsFunc(roles, func(got role) bool { return got != want }) }
	in := r.scriptAt(s.from)
	switch {
	case !r.isData(s) || in.depth > 1:
		return "", false
	case all(bare):
		return quoting.Unquoted, true
	case (roles[0] == bare || roles[0] == quote) && slices.Contains(roles, blank):
		return quoting.Words, true
	case all(double) && in.outer == single, all(single) && in.outer == double:
		return quoting.Nested, true
	case all(double):
		return quoting.Double, in.depth == 0
	case all(single):
		return quoting.Single, in.depth == 0
	case all(inert):
		return quoting.Other, true
	}
	return "", false
}
