package argv

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
)

// Match is how surely a pattern matches, weakest first.
type Match int8

// The outcomes of a match.
const (
	No    Match = iota
	Later       // depends on a word that will be judged again once expanded
	Maybe       // depends on a word that will not
	Yes
)

// Doubt is the outcome of a match that depends on w's unknown part.
func (w Word) Doubt() Match {
	if w.Final {
		return Maybe
	}
	return Later
}

// Glob matches one whole word. Its "*" also matches slashes.
type Glob struct {
	text string // the word, or its start up to the first wildcard
	re   *regexp.Regexp
}

// NewGlob compiles a shell pattern.
func NewGlob(s string) (Glob, error) {
	if !pattern.HasMeta(s, 0) {
		return Glob{text: s}, nil
	}
	expr, syntaxErr := pattern.Regexp(s, pattern.EntireString)
	re, err := regexp.Compile(expr)
	if err = cmp.Or(syntaxErr, err); err != nil {
		return Glob{}, fmt.Errorf("bad glob %q: %w", s, err)
	}
	return Glob{text: s[:strings.IndexAny(s, `*?[\`)], re: re}, nil
}

// Wild reports whether g has a wildcard.
func (g Glob) Wild() bool { return g.re != nil }

// Matches reports whether g matches s.
func (g Glob) Matches(s string) bool {
	return g.re == nil && g.text == s || g.re != nil && g.re.MatchString(s)
}

// Match matches g against a word that may be open.
func (g Glob) Match(w Word) Match {
	switch {
	case !w.Open && g.Matches(w.Text):
		return Yes
	case !w.Open, g.re == nil && !w.CouldBe(g.text):
		return No
	case g.re == nil:
		return w.Doubt()
	case g.Matches(w.Text+w.Tail) && g.Matches(w.Text+"\x00"+w.Tail):
		return Yes // only a "*" takes both nothing and a byte that no pattern holds
	case strings.HasPrefix(w.Text, g.text), strings.HasPrefix(g.text, w.Text):
		return w.Doubt()
	}
	return No
}

// Pattern is the part of a rule after the program: leading operands in order,
// and options that may stand anywhere.
type Pattern struct {
	Exact             bool // no further operand may follow
	Operands, Options int  // how many it names

	// In "-n prod" the second word may be an operand or the option's value,
	// so a pattern has up to two readings.
	readings []reading
	dashes   bool // it ends in "--"
}

type reading struct {
	operands []Glob
	options  []wanted
}

type wanted struct {
	name  Glob
	value *Glob

	declared, ofSub bool // as in an Option
}

// Compile reads words by the syntax of the program that they are for.
func (s *Syntax) Compile(words []string) (p Pattern, err error) {
	glob := func(text string) *Glob {
		g, bad := NewGlob(text)
		err = cmp.Or(err, bad)
		return &g
	}
	a := s.Parse(Literal(words...))
	p = Pattern{Operands: len(a.Operands), Options: len(a.Options), readings: []reading{read(a, false, glob)}}
	p.dashes = len(words) > 0 && words[len(words)-1] == "--"
	if slices.ContainsFunc(a.Operands, func(o Operand) bool { return o.maybeValue }) {
		p.readings = append(p.readings, read(a, true, glob))
	}
	return p, err
}

// read returns one reading of a. With asValues, each operand that may be an option's value is one.
func read(a Args, asValues bool, glob func(string) *Glob) (r reading) {
	for _, o := range a.Operands {
		if !o.maybeValue || !asValues {
			r.operands = append(r.operands, *glob(o.Text))
		}
	}
	for _, o := range a.Options {
		w := wanted{name: *glob(o.Name), declared: o.Declared, ofSub: o.ofSub}
		if asValues && o.next != nil {
			w.value = glob(o.next.Text)
		} else if o.hasValue {
			w.value = glob(o.Value.Text)
		}
		r.options = append(r.options, w)
	}
	return r
}

// Match matches p against a command's arguments. A wary match, for rules that
// restrict, also tries each other way that the program might read them: an
// operand as the value of the option before it, an option as an abbreviation.
func (p Pattern) Match(a *Args, wary bool) Match {
	limit := Yes
	if p.dashes && !slices.ContainsFunc(a.Words, func(w Word) bool { return w.Is("--") }) {
		limit = No
		for _, w := range a.Words {
			if w.Open && w.CouldBe("--") {
				limit = max(limit, w.Doubt())
			}
		}
	}
	best := No
	for _, r := range p.readings {
		m := matchOperands(r.operands, a.Operands, wary, p.Exact)
		for _, w := range r.options {
			if m != No {
				m = min(m, w.match(a, wary))
			}
		}
		best = max(best, m)
	}
	return min(best, limit)
}

// matchOperands keeps, for each count of globs, how surely the operands so far
// have matched that many.
func matchOperands(globs []Glob, operands []Operand, wary, exact bool) Match {
	state, last := make([]Match, len(globs)+1), len(globs)
	state[0] = Yes
	for _, o := range operands {
		skip := No
		if wary && o.maybeValue {
			skip = Yes
		} else if o.Many || o.maybeOption {
			skip = o.Doubt()
		}
		if exact {
			state[last] = min(state[last], skip)
		}
		alive := exact && state[last] != No
		for i := last - 1; i >= 0; i-- {
			if state[i] == No {
				continue
			}
			alive = true
			m := globs[i].Match(o.Word)
			if wary && globs[i].matchesRespelled(o.Word) {
				m = Yes
			}
			m = min(state[i], m)
			state[i+1] = max(state[i+1], m)
			for k := i + 1; o.Many && k < last; k++ {
				m = min(m, globs[k].Match(o.Word), o.Doubt())
				state[k+1] = max(state[k+1], m)
			}
			state[i] = min(state[i], skip)
		}
		if !alive {
			break
		}
	}
	return state[last]
}

// matchesRespelled reports whether w is a file that g names, but for a "./" before one of them.
func (g Glob) matchesRespelled(w Word) bool {
	name, dotted := strings.CutPrefix(w.Text, "./")
	return !w.Open && (g.re == nil && g.text == "./"+name || dotted && g.text != "" && g.Matches(name))
}

func (w wanted) match(a *Args, wary bool) Match {
	best := No
	for _, o := range a.Options {
		abbreviated := wary && !o.Declared && len(o.Name) > 2 && strings.HasPrefix(w.name.text, o.Name)
		switch {
		case !abbreviated && !w.name.Matches(o.Name):
		case w.declared && o.Declared && w.ofSub != o.ofSub: // "git -C d branch" is no "git branch -C"
		case w.value == nil:
			return Yes
		case o.hasValue:
			best = max(best, w.value.Match(o.Value))
		case o.next != nil:
			best = max(best, w.value.Match(*o.next))
		}
	}
	for _, o := range a.Operands {
		// Any short option can hide in a cluster, so only an ending that no cluster
		// has rules one out: a dot, or the colon of a pattern such as *:E.
		noCluster := strings.Contains(o.Tail, ".") || o.Glob && strings.Contains(o.Tail, ":")
		if o.maybeOption && (w.value != nil || !noCluster) {
			best = max(best, o.Doubt())
		}
	}
	return best
}
