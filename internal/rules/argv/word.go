// Package argv models a command's arguments when some of them are not known
// yet, reads them as options and operands, and matches rules against them.
package argv

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Word is one argument, or what is known of it before expansion.
type Word struct {
	Text string // the value or, if Open, how it starts
	Tail string // if Open, how it ends

	Open    bool // part of the value is unknown
	Many    bool // stands for any number of arguments, each of this shape
	Operand bool // known not to start with a dash
	Glob    bool // a file name pattern: every value lies under the directory that Text names
	Final   bool // nothing will judge the value once it is known

	between int // known bytes that are in neither Text nor Tail
}

// Literal returns words whose values are all known.
func Literal(args ...string) []Word {
	words := make([]Word, len(args))
	for i, arg := range args {
		words[i].Text = arg
	}
	return words
}

// Is reports whether w is known to be s.
func (w Word) Is(s string) bool { return !w.Open && w.Text == s }

// Known returns how many bytes of the value are known.
func (w Word) Known() int { return len(w.Text) + w.between + len(w.Tail) }

// CouldBe reports whether w can expand to s.
func (w Word) CouldBe(s string) bool {
	if !w.Open {
		return w.Text == s
	}
	if w.Operand && strings.HasPrefix(s, "-") {
		return false
	}
	rest, ok := strings.CutPrefix(s, w.Text)
	return ok && strings.HasSuffix(rest, w.Tail)
}

// MaybeOption reports whether w is open and can expand to an option.
func (w Word) MaybeOption() bool {
	return w.Open && !w.Operand && (w.Text == "" || w.Text[0] == '-')
}

// From returns w without its first n bytes, which must be known.
func (w Word) From(n int) Word {
	w.Text, w.Operand = w.Text[n:], false
	return w
}

// String shows w with an ellipsis for its unknown part.
func (w Word) String() string {
	if w.Open {
		return w.Text + "…" + w.Tail
	}
	return w.Text
}

// Join returns the words as one, separated by spaces, as eval joins them.
func Join(words []Word) Word {
	texts := make([]string, len(words))
	for i, w := range words {
		if w.Open {
			return Word{Open: true, Final: w.Final}
		}
		texts[i] = w.Text
	}
	return Word{Text: strings.Join(texts, " ")}
}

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
	if braces > maxBraces {
		return append(dst, anything)
	}
	split := &syntax.Word{Parts: w.Parts}
	if braces == 0 || !syntax.SplitBraces(split) {
		return r.field(dst, w)
	}
	start, n := len(dst), 0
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
	var b strings.Builder
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.WriteString(lit.Value)
		}
	}
	return b.String()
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
	delimiter := doc.Word.Lit()
	quoted := delimiter == "" || strings.Contains(delimiter, `\`)
	b := builder{Reader: r}
	for _, part := range doc.Hdoc.Parts {
		lit, ok := part.(*syntax.Lit)
		switch {
		case !ok:
			b.unknown()
		case quoted:
			b.text(lit.Value)
		default:
			b.text(documentEscapes.Replace(lit.Value))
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

// builder gathers the known text before the first unknown part and after the last.
type builder struct {
	Reader
	globs bool

	head, tail      []byte
	open, splits    bool
	glob, expansion bool
	between         int
	bracket         int // one more than the offset in head of an unquoted "[", or 0
}

func (b *builder) word() Word {
	return Word{
		Text: string(b.head), Tail: string(b.tail), between: b.between,
		Open: b.open, Many: b.glob, Final: b.open && b.Final,
		Glob: b.glob && !b.expansion && !strings.Contains(string(b.tail), ".."),
	}
}

func (b *builder) text(s string) {
	if b.open {
		b.tail = append(b.tail, s...)
	} else {
		b.head = append(b.head, s...)
	}
}

func (b *builder) unknown() {
	b.between += len(b.tail)
	b.open, b.expansion, b.tail = true, true, nil
}

func (b *builder) pattern() {
	if b.bracket > 0 {
		b.head, b.bracket = b.head[:b.bracket-1], 0
	}
	b.expansion = b.expansion || strings.Contains(string(b.tail), "..")
	b.open, b.glob, b.tail = true, true, nil
}

// value adds text that is unknown if it is empty, and reports whether it is known.
func (b *builder) value(s string) bool {
	if b.text(s); s == "" {
		b.unknown()
	}
	return s != ""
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
			b.text("/dev/fd/")
			b.unknown()
		case *syntax.ExtGlob:
			b.pattern()
		case *syntax.ArithmExp:
			b.unknown()
		default:
			b.splits = !b.value(b.variable(part)) || b.splits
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
			b.value(b.Tilde)
		} else {
			b.unknown()
		}
	}
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			i++
		case !b.globs:
		case c == '*', c == '?', c == ']' && (b.open || b.bracket > 0):
			b.pattern()
			continue
		case c == '[' && !b.open && b.bracket == 0:
			b.bracket = len(b.head) + 1
		}
		b.text(s[i : i+1])
	}
}

func (b *builder) single(q *syntax.SglQuoted) {
	if !q.Dollar {
		b.text(q.Value)
	} else if s, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{q}}); err == nil {
		b.text(s)
	} else {
		b.unknown()
	}
}

func (b *builder) double(q *syntax.DblQuoted) {
	for _, part := range q.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.text(quotedEscapes.Replace(lit.Value))
			continue
		}
		b.value(b.variable(part))
		// "$@" and "${list[@]}" are several arguments in spite of the quotes.
		if p, ok := part.(*syntax.ParamExp); ok {
			b.splits = b.splits || p.Param == nil || p.Param.Value == "@" || p.Index != nil || p.Excl || p.Exp != nil
		}
	}
}
