package injection

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

const (
	maxNesting = 64 // substitutions within one another
	maxScripts = 6  // scripts within one another
	operators  = ";&|<>()$`\n"
	quotes     = `'"`
)

// A lexer gives each byte of a script its role, and marks the active syntax.
//
// A parser would not do here. A shell runs the lines before a syntax error, and
// an injection often causes one, so the lexer accepts any text. It needs no
// grammar beyond what decides where quotes and substitutions end.
type lexer struct {
	*lexed
	bash bool
	all  strings.Builder // becomes the script

	rest    string // of the current part
	at      int    // where rest starts
	depth   int    // of the part
	nesting int
	cooked  []byte // the current word, as the command will get it
	pending []hereDocument
}

type hereDocument struct {
	delimiter         string
	quoted, stripTabs bool
}

// lex reads a script and those inside it, as bash does or else as dash does.
func lex(script string, bash bool) *lexed {
	l := lexer{lexed: &lexed{starts: map[int]bool{}, anchors: map[anchor][]*mark{}}, bash: bash, depth: -1}
	l.queue(foldLookalikes(script), span{})
	for i := 0; i < len(l.parts); i++ {
		p := l.parts[i]
		l.rest, l.at, l.depth, l.pending = l.all.String()[p.from:p.to], p.from, p.depth, nil
		if p.depth > maxScripts {
			l.markAllOperators()
		}
		l.list(false)
	}
	l.script, l.exempt = l.all.String(), make([]bool, l.all.Len())
	l.indexMarks()
	l.indexText()
	return l.lexed
}

// queue has text read as a script of its own. It was spelled out in source.
func (l *lexer) queue(text string, source span) {
	outer := inert
	for i := source.from; i < source.to; i++ {
		if l.roles[i] == single || l.roles[i] == double {
			outer = l.roles[i]
		}
		l.roles[i] = min(l.roles[i], inner)
	}
	l.parts = append(l.parts, part{span{l.all.Len(), l.all.Len() + len(text)}, l.depth + 1, outer})
	l.all.WriteString(text)
	l.all.WriteByte(separator)
	l.roles = append(l.roles, make([]role, len(text)+1)...)
}

// markAllOperators marks every byte that could be syntax in the rest of the script.
// It is the fallback past a nesting limit.
func (l *lexer) markAllOperators() {
	for l.rest != "" {
		if l.seesOneOf(operators) {
			l.mark(command, 1)
		} else {
			l.take(inert, 1)
		}
	}
}

func (l *lexer) sees(start string) bool { return strings.HasPrefix(l.rest, start) }

func (l *lexer) seesOneOf(set string) bool {
	return l.rest != "" && strings.IndexByte(set, l.rest[0]) >= 0
}

// longest returns the length of the first of tokens that comes next, or else 1.
func (l *lexer) longest(tokens ...string) int {
	if i := slices.IndexFunc(tokens, l.sees); i >= 0 {
		return len(tokens[i])
	}
	return 1
}

// take gives the next n bytes a role.
func (l *lexer) take(as role, n int) {
	for range min(n, len(l.rest)) {
		if l.roles[l.at] = as; as >= bare {
			l.cooked = append(l.cooked, l.rest[0])
		}
		l.rest, l.at = l.rest[1:], l.at+1
	}
}

// takeLine gives a role to the bytes before the next line break.
func (l *lexer) takeLine(as role) {
	line, _, _ := strings.Cut(l.rest, "\n")
	l.take(as, len(line))
}

// mark takes the next n bytes as one token. Each is marked, since each could come from another argument.
func (l *lexer) mark(e effect, n int) {
	for i := range min(n, len(l.rest)) {
		l.marks = append(l.marks, mark{at: l.at + i, effect: e, token: l.rest[:n]})
	}
	l.take(active, n)
}

// keywords are those that a command may follow.
var keywords = []string{"if", "then", "elif", "else", "while", "until", "do", "{", "!", "time"}

// list reads commands to the end of the script, or past the ) that ends a substitution.
func (l *lexer) list(inSubstitution bool) {
	var (
		words         []string
		places        []span
		groups, cases int
		redirected    bool // the next word is a file name
	)
	finish := func() {
		l.addCommand(words, places)
		words, places = nil, nil
	}
	defer finish()
	for l.rest != "" {
		if len(words) == 0 && !redirected && !l.seesOneOf(" \t\n;&|<>)") {
			l.starts[l.at] = true
		}
		switch {
		case l.seesOneOf(" \t"):
			l.take(blank, 1)
		case l.sees("\\\n"):
			l.take(escape, 2)
		case l.sees("\n"):
			finish()
			l.newline()
		case l.sees("#"):
			l.mark(comment, 1)
			l.takeLine(inert)
		case l.sees("<<") && !l.sees("<<<"):
			l.hereOperator()
		case l.seesOneOf("<>") || l.sees("&>"):
			l.mark(redirection, l.longest("<<<", "&>>", ">>", ">&", "<&", "&>", ">|", "<>"))
			redirected = true
		case l.seesOneOf(";&|"):
			finish()
			l.mark(command, l.longest("&&", "||", "|&"))
		case l.bash && l.sees("(("):
			l.bashOnly = true
			l.mark(group, 2)
			l.nest(l.arithmetic)
		case l.sees("("):
			finish()
			l.mark(group, 1)
			groups, redirected = groups+1, false
		case l.sees(")"):
			finish()
			l.mark(group, 1)
			if groups == 0 && cases == 0 && inSubstitution {
				return
			}
			groups = max(groups-1, 0)
		default:
			from := l.at
			switch word, raw := l.word(); {
			case redirected:
				redirected = false
			case len(words) == 0 && raw == "esac":
				cases = max(cases-1, 0)
			case len(words) > 0 || !slices.Contains(keywords, raw):
				if len(words) == 0 && raw == "case" {
					cases++
				}
				words, places = append(words, word), append(places, span{from, l.at})
			}
		}
	}
}

// addCommand records a simple command, and queues the script that it gives to eval, trap or another shell.
func (l *lexer) addCommand(words []string, places []span) {
	for len(words) > 0 && strings.Contains(words[0], "=") {
		words, places = words[1:], places[1:]
	}
	if len(words) == 0 {
		return
	}
	end := places[len(places)-1].to
	l.commands = append(l.commands, simpleCommand{span{places[0].from, end}, words})
	l.starts[places[0].from], l.starts[places[program.SkipWrappers(words)].from] = true, true
	for len(words) > 1 && (words[0] == "command" || words[0] == "builtin") {
		words, places = words[1:], places[1:]
	}
	switch shell := slices.IndexFunc(words, shellName().MatchString); {
	case len(words) == 1, words[0] == "echo", words[0] == "printf":
	case words[0] == "eval":
		l.queue(strings.Join(words[1:], " "), span{places[1].from, end})
	case words[0] == "trap":
		l.queue(words[1], places[1])
	case shell >= 0: // it may follow a wrapper, such as env or sudo. Its own exec settles whether it is bash.
		if i := program.ScriptIndex(words[shell+1:]); i >= 0 {
			l.queue(words[shell+1+i], places[shell+1+i])
		}
	}
}

// newline reads the end of a line, and the here-documents that start there.
func (l *lexer) newline() {
	pending := l.pending
	l.pending = nil
	for _, document := range pending {
		l.take(blank, 1)
		l.hereBody(document)
	}
	for isLast := strings.TrimLeft(l.rest, " \t\n") == ""; l.seesOneOf(" \t\n"); {
		if l.sees("\n") && !isLast {
			l.mark(command, 1)
		} else {
			l.take(blank, 1)
		}
	}
}

func (l *lexer) hereOperator() {
	stripTabs := l.sees("<<-")
	if l.mark(redirection, 2); stripTabs {
		l.take(active, 1)
	}
	for l.seesOneOf(" \t") {
		l.take(blank, 1)
	}
	marks := len(l.marks)
	delimiter, raw := l.word()
	l.marks = l.marks[:marks] // a delimiter is not expanded, and is no argument
	l.pending = append(l.pending, hereDocument{delimiter, strings.ContainsAny(raw, `'"\`), stripTabs})
}

// hereBody reads up to the newline after the delimiter.
func (l *lexer) hereBody(document hereDocument) {
	for ; l.rest != ""; l.take(inert, 1) {
		if n, ok := l.delimiterLine(document); ok {
			l.take(active, n)
			return
		}
		if document.quoted {
			l.takeLine(inert)
		}
		for l.rest != "" && !l.sees("\n") {
			l.expandable(inert, "")
		}
	}
}

// delimiterLine returns the length of the next line, if that ends the document.
func (l *lexer) delimiterLine(document hereDocument) (n int, ok bool) {
	rest, wanted := l.rest, document.delimiter
	if document.stripTabs {
		rest = strings.TrimLeft(rest, "\t")
	}
	for {
		switch {
		case l.bash && !document.quoted && strings.HasPrefix(rest, "\\\n"):
			// Bash joins continued lines before it looks for the delimiter.
			l.bashOnly, rest = true, rest[2:]
		case wanted == "":
			return len(l.rest) - len(rest), rest == "" || rest[0] == '\n'
		case rest == "" || rest[0] != wanted[0]:
			return 0, false
		default:
			rest, wanted = rest[1:], wanted[1:]
		}
	}
}
