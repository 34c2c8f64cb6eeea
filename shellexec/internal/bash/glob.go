//go:build unix

package bash

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

const wildcards = "*?["

var (
	slashes = text.LazyRegexp(`//+`)

	extendedInVariable = &Unsupported{"an extended pattern in a variable", "use find or sed, or bash -O extglob -c '...'"}
)

// isPlainParam reports whether part is just $name or ${name}.
func isPlainParam(part syntax.WordPart) bool {
	pe, ok := part.(*syntax.ParamExp)
	return ok && pe.Param != nil && pe.Index == nil && pe.Exp == nil && pe.Repl == nil && pe.Slice == nil && !pe.Length && !pe.Excl
}

// held returns the value of such a part, and "" for any other.
func (sh *shell) held(part syntax.WordPart) string {
	if !isPlainParam(part) {
		return ""
	}
	return sh.get(part.(*syntax.ParamExp).Param.Value)
}

func (sh *shell) holdsExtended(w *syntax.Word) bool {
	return sh.options["extglob"] && w != nil &&
		slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool { return extendedPattern().MatchString(sh.held(part)) })
}

// mayDoubleSlashes reports whether w may be a glob such as d//*, which "$dir"/*
// is when dir ends in a slash.
func (sh *shell) mayDoubleSlashes(w *syntax.Word) bool {
	return !hasList(w.Parts) && slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		s := sh.held(part)
		if lit, ok := part.(*syntax.Lit); ok {
			s = lit.Value
		}
		return strings.ContainsAny(s, wildcards) && (len(w.Parts) > 1 || strings.Contains(s, "//"))
	})
}

// glob expands a word that has been split. The library drops doubled slashes,
// which bash keeps up to the first wildcard.
func (sh *shell) glob(w *syntax.Word) []string {
	lead, wild := "", false
	for i, part := range w.Parts {
		var s string
		lit, unquoted := part.(*syntax.Lit)
		if unquoted {
			s = lit.Value
		} else {
			s = sh.literal(word(part))
			w.Parts[i] = &syntax.SglQuoted{Value: s}
		}
		if at := strings.IndexAny(s, wildcards); !wild && unquoted && at >= 0 {
			lead, wild = lead+s[:at], true
		} else if !wild {
			lead += s
		}
	}
	lead = lead[:strings.LastIndex(lead, "/")+1]
	names, single := sh.libFields(sh.tildes(w)), slashes().ReplaceAllString(lead, "/")
	for i, name := range names {
		if rest, ok := strings.CutPrefix(name, single); ok && !strings.HasPrefix(name, lead) {
			names[i] = lead + rest
		}
	}
	return names
}
