package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

const (
	minPlacedLen = 3 // bytes in a value that is worth looking for
	distinctive  = 8 // bytes in a value that a script does not hold by chance
)

// operands returns the arguments of a call that stand as operands.
func operands(r program.Report, call Call) (found []Placement) {
	first := r.Operands[:min(len(r.Operands), 64)] // these show the server's form
	for v := range call.values(Data, Data) {
		if !v.isKey && !v.isNumber && len(v.text) >= minPlacedLen && slices.Contains(first, v.text) {
			found = append(found, Placement{Call: call.index, Argument: v.argument, Context: audit.Operand})
		}
	}
	return slices.Compact(found)
}

// placements returns how the values of a call stand in the script.
func (r *lexed) placements(call Call) (found []Placement) {
	call.skipLong = call.Old
	flags := map[quoting.Context][]int{} // the placements that follow --argument=
	for v := range call.values(Data, Options) {
		text := strings.TrimSpace(v.text)
		if v.isNumber || v.isName() || v.argument == "" || len(text) < minPlacedLen || isOperator(text) {
			continue
		}
		flag := "--" + v.argument + "="
		if strings.Contains(text, " ") {
			flag += `"`
		}
		places, contexts := r.contexts(text)
		for i, context := range contexts {
			if strings.HasSuffix(r.script[:places[i].from], flag) {
				flags[context] = append(flags[context], len(found))
			}
			found = append(found, Placement{call.index, v.argument, context, strings.ContainsAny(v.text, operators)})
		}
	}
	// A server of the flag_value kind shows in a call that has both its forms.
	if flags[quoting.Unquoted] != nil && flags[quoting.DoubleEscaped] != nil {
		for _, i := range slices.Concat(flags[quoting.Unquoted], flags[quoting.Double], flags[quoting.DoubleEscaped]) {
			found[i].Context = quoting.FlagValue
		}
	}
	return slices.Compact(found)
}

// Template returns e's script without the values of the calls that stand in it as data.
func Template(e Exec, calls []Call) string {
	r := lex(e.Script(), true)
	template := []byte(r.script)
	for _, call := range calls {
		for v := range call.values(Data, Options) {
			if text := strings.TrimSpace(v.text); text != "" && !v.isKey {
				places, _ := r.contexts(text)
				for _, at := range places {
					clear(template[at.from:at.to])
				}
			}
		}
	}
	return string(slices.DeleteFunc(template, func(b byte) bool { return b == 0 }))
}

// contexts returns the places of a value and the quoting of each, or none if they might be the server's own words.
func (r *lexed) contexts(text string) (places []span, contexts []quoting.Context) {
	for _, at := range r.verbatim(text) {
		if context := r.context(at); context != "" && r.standsAlone(at) {
			places, contexts = append(places, at), append(contexts, context)
		}
	}
	if len(text) < distinctive && len(slices.Compact(slices.Clone(contexts))) > 1 {
		return nil, nil
	} else if places != nil {
		return places, contexts
	}
	for _, at := range r.verbatim(strings.ReplaceAll(text, `"`, `\"`)) {
		if at.to-at.from > len(text) && r.standsAlone(at) && r.roles[at.to-1] == double &&
			r.partAt(at.from).depth == 0 {
			return []span{at}, []quoting.Context{quoting.DoubleEscaped}
		}
	}
	for _, at := range r.occurrences(text, maxOccurrences) {
		if r.standsAlone(at) && r.has(span{max(at.from-1, 0), at.to + 1}, escape) {
			return []span{at}, []quoting.Context{audit.Escaped}
		}
	}
	return nil, nil
}

// standsAlone reports whether s is data, and neither part of a longer name nor the name of a command.
func (r *lexed) standsAlone(s span) bool {
	joins := func(at int) bool {
		return at >= 0 && r.roles[at] >= bare && (r.hasWordAt(at) || r.script[at] == '-' || r.script[at] == '_')
	}
	return r.isData(s) && (!r.starts[s.from] || r.has(s, blank)) &&
		(s.to-s.from >= 2*distinctive || !joins(s.from-1) && !joins(s.to))
}

// context names the quoting of a value that stands unchanged at s, or is empty.
func (r *lexed) context(s span) quoting.Context {
	roles, in := r.roles[s.from:s.to], r.partAt(s.from)
	all := func(want role) bool { return slices.Min(roles) == want && slices.Max(roles) == want }
	switch {
	case in.depth > 1:
	case all(bare):
		return quoting.Unquoted
	case (roles[0] == bare || roles[0] == quote) && r.has(s, blank):
		return quoting.Words
	case all(double) && in.outer == single, all(single) && in.outer == double:
		return quoting.Nested
	case all(double) && in.depth == 0:
		return quoting.Double
	case all(single) && in.depth == 0:
		return quoting.Single
	case all(inert):
		return quoting.Other
	}
	return ""
}
