package argv

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// A word with more braces than this, or more results, counts as unknown.
const (
	maxBraces     = 32
	maxBraceWords = 64
)

// Reader turns words of a syntax tree into what is known of their values.
type Reader struct {
	// What a leading tilde, $HOME and $TMPDIR stand for. Each is empty if unknown,
	// and has no space or wildcard.
	Tilde, Home, Temp string

	Final bool // the expanded words will not be judged again
}

// Fields appends the arguments that w expands to. It does not modify w.
func (r Reader) Fields(dst []Word, w *syntax.Word) []Word {
	anything := Word{Open: true, Many: true, Final: r.Final}
	braces := strings.Count(Unquoted(w), "{")
	if braces == 0 {
		return r.field(dst, w)
	} else if braces > maxBraces {
		return append(dst, anything)
	}
	split, start, n := &syntax.Word{Parts: w.Parts}, len(dst), 0
	syntax.SplitBraces(split)
	for each, err := range expand.BracesSeq(nil, split) {
		if n++; err != nil || n > maxBraceWords {
			return append(dst[:start], anything)
		}
		// Bash drops the empty results of a brace expansion.
		if slices.ContainsFunc(each.Parts, hasText) {
			dst = r.field(dst, each)
		}
	}
	return dst
}

// Unquoted returns the text of w that is neither quoted nor expanded.
func Unquoted(w *syntax.Word) string {
	texts := make([]string, 0, 4)
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			texts = append(texts, lit.Value)
		}
	}
	return strings.Join(texts, "")
}

func hasText(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return !ok || lit.Value != ""
}

func (r Reader) field(dst []Word, w *syntax.Word) []Word {
	// The shell's own numbers are one word each, and no option: "kill $!".
	if p, ok := w.Parts[0].(*syntax.ParamExp); ok && len(w.Parts) == 1 && p.Short && p.Param != nil &&
		strings.ContainsAny(p.Param.Value, "!$?#") {
		return append(dst, Word{Open: true, Operand: true, Final: r.Final})
	}
	b := builder{Reader: r, globs: true}
	word := b.read(w.Parts)
	if !b.splits {
		return append(dst, word)
	}
	// Field splitting leaves the known start on the first argument only.
	if word.Text != "" {
		word.Tail = ""
		dst = append(dst, word)
	}
	return append(dst, Word{Open: true, Many: true, Final: r.Final})
}

// Value returns w as an assignment reads it: one word, with no globbing.
func (r Reader) Value(w *syntax.Word) Word {
	if w == nil {
		return Word{}
	}
	b := builder{Reader: r}
	return b.read(w.Parts)
}

// Document returns the text that a here-document feeds to its command.
func (r Reader) Document(doc *syntax.Redirect) Word {
	if doc.Hdoc == nil {
		return Word{}
	}
	delimiter, b := doc.Word.Lit(), builder{Reader: r}
	for _, part := range doc.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			b.expansion("")
		case delimiter == "", strings.Contains(delimiter, `\`): // it is quoted
			b.add(lit.Value)
		default:
			b.add(documentEscapes.Replace(lit.Value))
		}
	}
	word := b.word()
	if doc.Op == syntax.DashHdoc {
		word.Text = leadingTabs().ReplaceAllString(word.Text, "")
	}
	return word
}

var (
	leadingTabs     = text.LazyRegexp(`(?m)^\t+`)
	documentEscapes = strings.NewReplacer("\\\n", "", `\$`, `$`, "\\`", "`", `\\`, `\`)
	quotedEscapes   = strings.NewReplacer("\\\n", "", `\$`, `$`, "\\`", "`", `\\`, `\`, `\"`, `"`)
)

// gap stands for an unknown part of a word. No argument can hold it.
const gap = "\x00"

// builder spells a word out, with a gap for each expansion and wildcard.
type builder struct {
	Reader
	text    []byte
	globs   bool // unquoted wildcards count
	bracket int  // one more than the offset in text of an unquoted "[", or 0

	hasWildcard, hasExpansion, splits bool
}

func (b *builder) add(s string) { b.text = append(b.text, s...) }

// expansion adds a value, which is unknown if it is empty.
func (b *builder) expansion(value string) {
	b.add(cmp.Or(value, gap))
	b.hasExpansion = b.hasExpansion || value == ""
}

func (b *builder) wildcard() {
	if b.bracket > 0 { // the pattern may have started there
		b.text[b.bracket-1], b.bracket = gap[0], 0
	}
	b.add(gap)
	b.hasWildcard = true
}

func (b *builder) word() Word {
	head, rest, open := strings.Cut(string(b.text), gap)
	tail := rest[strings.LastIndex(rest, gap)+1:]
	return Word{
		Text: head, Tail: tail, between: len(rest) - strings.Count(rest, gap) - len(tail),
		Open: open, Many: b.hasWildcard, Final: open && b.Final,
		Glob: b.hasWildcard && !b.hasExpansion && !strings.Contains(rest, ".."),
	}
}

func (b *builder) read(parts []syntax.WordPart) Word {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.unquoted(part.Value, i == 0)
		case *syntax.SglQuoted:
			b.single(part)
		case *syntax.DblQuoted:
			b.double(part)
		case *syntax.ProcSubst:
			b.add("/dev/fd/")
			b.expansion("")
		case *syntax.ExtGlob:
			b.wildcard()
		case *syntax.ArithmExp:
			b.expansion("")
		default:
			b.expansion(b.variable(part))
			b.splits = b.splits || b.variable(part) == ""
		}
	}
	return b.word()
}

// variable returns the value of a plain $NAME or ${NAME}, or "" if that is unknown.
func (r Reader) variable(part syntax.WordPart) string {
	switch p, ok := part.(*syntax.ParamExp); {
	case !ok || p.Param == nil || p.Index != nil:
	case !p.Short && int(p.End().Offset()-p.Pos().Offset()) != len("${}")+len(p.Param.Value):
	case p.Param.Value == "HOME":
		return r.Home
	case p.Param.Value == "TMPDIR":
		return r.Temp
	}
	return ""
}

func (b *builder) unquoted(s string, first bool) {
	if user, _, _ := strings.Cut(s, "/"); first && strings.HasPrefix(user, "~") {
		if s = s[len(user):]; user == "~" {
			b.expansion(b.Tilde)
		} else {
			b.expansion("")
		}
	}
	for i := 0; i < len(s); i++ {
		switch c, open := s[i], b.hasWildcard || b.hasExpansion; {
		case c == '\\' && i+1 < len(s):
			i++
		case !b.globs:
		case c == '*', c == '?', c == ']' && (open || b.bracket > 0):
			b.wildcard()
			continue
		case c == '[' && !open && b.bracket == 0:
			b.bracket = len(b.text) + 1
		}
		b.add(s[i : i+1])
	}
}

func (b *builder) single(q *syntax.SglQuoted) {
	if !q.Dollar {
		b.add(q.Value)
	} else if s, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{q}}); err == nil {
		b.add(s)
	} else {
		b.expansion("")
	}
}

func (b *builder) double(q *syntax.DblQuoted) {
	for _, part := range q.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.add(quotedEscapes.Replace(lit.Value))
			continue
		}
		b.expansion(b.variable(part))
		// "$@" and "${list[@]}" are several arguments in spite of the quotes.
		if p, ok := part.(*syntax.ParamExp); ok {
			b.splits = b.splits || p.Param == nil || p.Param.Value == "@" || p.Index != nil || p.Excl || p.Exp != nil
		}
	}
}
