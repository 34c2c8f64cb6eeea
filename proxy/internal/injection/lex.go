package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

const (
	maxNesting = 64 // substitutions within one another
	maxScripts = 6  // scripts within one another
	operators  = ";&|<>()$\n"
)

// A lexer gives each byte of a script its role, and marks the active syntax.
//
// A parser would not do here. A shell runs the lines before a syntax error, and
// an injection often causes one, so the lexer accepts any text. It needs no
// grammar beyond what decides where quotes and substitutions end.
type lexer struct {
	lexed *lexed
	script
	roles []role
	bash  bool

	at      int
	nesting int
	cooked  []byte // the current word, as the command will get it
	pending []hereDocument
}

type hereDocument struct {
	delimiter         string
	quoted, stripTabs bool
}

type word struct {
	text string
	span
}

func lex(r *lexed, s script, bash bool) {
	l := lexer{lexed: r, script: s, roles: r.roles[s.start:], bash: bash}
	if s.depth > maxScripts {
		l.markAllOperators()
	}
	l.commands(false)
}

// markAllOperators marks every byte that could be syntax in the rest of the script.
// It is the fallback past a nesting limit.
func (l *lexer) markAllOperators() {
	for l.at < len(l.text) {
		if strings.IndexByte(operators+"`", l.text[l.at]) >= 0 {
			l.mark(command, 1)
		} else {
			l.take(inert, 1)
		}
	}
}

func (l *lexer) rest() string           { return l.text[l.at:] }
func (l *lexer) sees(start string) bool { return strings.HasPrefix(l.rest(), start) }

// take gives the next n bytes a role.
func (l *lexer) take(as role, n int) {
	for end := min(l.at+n, len(l.text)); l.at < end; l.at++ {
		l.roles[l.at] = as
		if as >= bare {
			l.cooked = append(l.cooked, l.text[l.at])
		}
	}
}

// mark takes the next n bytes as one token. Each is marked, since each could
// come from another argument.
func (l *lexer) mark(k kind, n int) {
	for i := range n {
		l.lexed.marks = append(l.lexed.marks, mark{at: l.start + l.at + i, kind: k, token: l.rest()[:n]})
	}
	l.take(active, n)
}

func (l *lexer) closeQuote(opener int) {
	if l.at < len(l.text) {
		l.lexed.marks = append(l.lexed.marks,
			mark{at: l.start + l.at, kind: closingQuote, token: l.rest()[:1], opener: l.start + opener})
		l.take(quote, 1)
	}
}

// commands reads to the end of the script, or past the ) that ends a substitution.
func (l *lexer) commands(inSubstitution bool) {
	var (
		words         []word
		groups, cases int
		redirected    bool // the next word is a file name
	)
	finish := func() {
		l.queueInnerScript(words)
		l.addCommand(words)
		words = words[:0]
	}
	defer finish()
	for l.at < len(l.text) {
		if len(words) == 0 && !redirected && strings.IndexByte(" \t\n;&|<>)", l.text[l.at]) < 0 {
			l.lexed.starts[l.start+l.at] = true
		}
		switch b := l.text[l.at]; {
		case b == ' ' || b == '\t':
			l.take(blank, 1)
		case l.sees("\\\n"):
			l.take(escape, 2)
		case b == '\n':
			finish()
			l.newline()
		case b == '#':
			l.mark(comment, 1)
			l.take(inert, lineLength(l.rest()))
		case l.sees("<<") && !l.sees("<<<"):
			l.hereOperator()
		case b == '<' || b == '>' || l.sees("&>"):
			l.mark(redirection, l.longest("<<<", "&>>", ">>", ">&", "<&", "&>", ">|", "<>"))
			redirected = true
		case b == ';' || b == '&' || b == '|':
			finish()
			l.mark(command, l.longest("&&", "||", "|&"))
		case l.bash && l.sees("(("):
			l.lexed.bashOnly = true
			l.mark(group, 2)
			l.nest(l.arithmetic)
		case b == '(':
			finish()
			groups++
			redirected = false
			l.mark(group, 1)
		case b == ')':
			finish()
			l.mark(group, 1)
			if groups == 0 && cases == 0 && inSubstitution {
				return
			}
			groups = max(groups-1, 0)
		default:
			w := l.word()
			switch raw := l.text[w.from:w.to]; {
			case redirected:
				redirected = false
			case len(words) > 0:
				words = append(words, w)
			case raw == "esac":
				cases = max(cases-1, 0)
			case !slices.Contains(keywords, raw):
				if raw == "case" {
					cases++
				}
				l.lexed.names[l.start+w.from] = true
				words = append(words, w)
			}
		}
	}
}

// keywords are those that a command may follow.
var keywords = []string{"if", "then", "elif", "else", "while", "until", "do", "{", "!", "time"}

// longest returns the length of the first of tokens that comes next, or else 1.
func (l *lexer) longest(tokens ...string) int {
	if i := slices.IndexFunc(tokens, l.sees); i >= 0 {
		return len(tokens[i])
	}
	return 1
}

func lineLength(text string) int {
	if i := strings.IndexByte(text, '\n'); i >= 0 {
		return i
	}
	return len(text)
}

// newline reads the end of a line, and the here-documents that start there.
func (l *lexer) newline() {
	pending := l.pending
	l.pending = nil
	for _, document := range pending {
		l.take(blank, 1)
		l.hereBody(document)
	}
	ends := len(l.rest()) - len(strings.TrimLeft(l.rest(), " \t\n"))
	if l.at+ends == len(l.text) {
		l.take(blank, ends) // no command follows
		return
	}
	for end := l.at + ends; l.at < end; {
		if l.sees("\n") {
			l.mark(command, 1)
		} else {
			l.take(blank, 1)
		}
	}
}

func (l *lexer) hereOperator() {
	stripTabs := l.sees("<<-")
	l.mark(redirection, 2)
	if stripTabs {
		l.take(active, 1)
	}
	for l.sees(" ") || l.sees("\t") {
		l.take(blank, 1)
	}
	marks := len(l.lexed.marks)
	w := l.word()
	l.lexed.marks = l.lexed.marks[:marks] // a delimiter is not expanded, and is no argument
	l.pending = append(l.pending, hereDocument{w.text, strings.ContainsAny(l.text[w.from:w.to], `'"\`), stripTabs})
}

// hereBody reads up to the newline after the delimiter.
func (l *lexer) hereBody(document hereDocument) {
	for l.at < len(l.text) {
		line := l.rest()[:lineLength(l.rest())]
		if n, ok := l.delimiterLine(document); ok {
			l.take(active, n)
			return
		}
		if document.quoted {
			l.take(inert, len(line))
		}
		for l.at < len(l.text) && !l.sees("\n") {
			l.expandable(inert, "$`\\")
		}
		l.take(inert, 1)
	}
}

// delimiterLine returns the length of the next line, if that ends the document.
func (l *lexer) delimiterLine(document hereDocument) (n int, ok bool) {
	rest, wanted := l.rest(), document.delimiter
	if document.stripTabs {
		rest = strings.TrimLeft(rest, "\t")
	}
	for {
		switch {
		case l.bash && !document.quoted && strings.HasPrefix(rest, "\\\n"):
			// Bash joins continued lines before it looks for the delimiter.
			l.lexed.bashOnly = true
			rest = rest[2:]
		case wanted == "":
			return len(l.rest()) - len(rest), rest == "" || rest[0] == '\n'
		case rest == "" || rest[0] != wanted[0]:
			return 0, false
		default:
			rest, wanted = rest[1:], wanted[1:]
		}
	}
}

// nest calls read for a construct that can nest, and enforces maxNesting.
func (l *lexer) nest(read func()) {
	if l.nesting == maxNesting {
		l.markAllOperators()
		return
	}
	word := l.cooked
	l.cooked = nil
	l.nesting++
	read()
	l.nesting--
	l.cooked = word
	l.cooked = append(l.cooked, '_') // stands for the unknown result
}

func texts(words []word) []string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return texts
}

// addCommand records a simple command.
func (l *lexer) addCommand(words []word) {
	for len(words) > 0 && strings.Contains(words[0].text, "=") {
		words = words[1:]
	}
	if len(words) > 0 {
		c := simpleCommand{span{l.start + words[0].from, l.start + words[len(words)-1].to}, texts(words)}
		l.lexed.commands = append(l.lexed.commands, c)
		l.lexed.starts[c.from] = true
		l.lexed.starts[l.start+words[program.SkipWrappers(c.words)].from] = true
	}
}

// queueInnerScript queues the script that a command gives to eval, trap or another shell.
func (l *lexer) queueInnerScript(words []word) {
	for len(words) > 1 && (words[0].text == "command" || words[0].text == "builtin" ||
		strings.Contains(words[0].text, "=")) {
		words = words[1:]
	}
	if len(words) < 2 {
		return
	}
	texts := texts(words)
	switch texts[0] {
	case "eval":
		l.queue(strings.Join(texts[1:], " "), span{words[1].from, words[len(words)-1].to})
	case "trap":
		l.queue(texts[1], words[1].span)
	case "echo", "printf":
	default:
		// The shell may follow a wrapper, such as env, timeout or sudo.
		shell := slices.IndexFunc(texts, func(text string) bool { _, ok := shells[programName(text)]; return ok })
		if shell < 0 {
			return
		}
		if i := scriptIndex(texts[shell+1:]); i >= 0 {
			w := words[shell+1+i]
			// The inner shell's own exec settles whether it is bash.
			l.queue(w.text, w.span)
		}
	}
}

// queue has text read as a script of its own. It was spelled out in source.
func (l *lexer) queue(text string, source span) {
	outer := inert
	for i := source.from; i < source.to; i++ {
		if l.roles[i] == single || l.roles[i] == double {
			outer = l.roles[i]
		}
		if l.roles[i] >= bare {
			l.roles[i] = inner
		}
	}
	l.lexed.scripts = append(l.lexed.scripts, script{text: text, depth: l.depth + 1, outer: outer})
}
