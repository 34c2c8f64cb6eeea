package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

const awkWordBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

var (
	// awkCommand finds commands that an awk program spells out in full.
	awkCommand = text.LazyRegexp(`system\s*\(\s*"([^"\\]*)"\s*\)|` +
		`[^|]\|&?\s*"([^"\\]*)"\s*[;}\n]|"([^"\\]*)"\s*\|&?\s*getline`)
	// awkStream matches the targets of ">" that are not files.
	awkStream = text.LazyRegexp(`^>?\s*"/dev/(stderr|stdout|null)"\s*[;}\n]`)
	// awkKeywords are the words after which a slash opens a regular expression.
	awkKeywords = []string{"print", "printf", "return", "in", "else", "do", "case", "exit"}
)

func awk(f *Facts) {
	text, files := programText(f, "--source")
	for _, o := range files {
		if name, _, ok := strings.Cut(o.Text, "="); !ok || strings.Contains(name, "/") {
			f.path(o.Word, Reads)
		}
	}
	if f.Args.Has("--include", "--load", "-W", "--pretty-print", "--profile", "--dump-variables", "--debug") {
		f.raise(Run)
	}
	if awkOnlyFilters(text) {
		return
	}
	f.raise(Run)
	for _, m := range awkCommand().FindAllStringSubmatch(text, -1) {
		f.script(argv.Word{Text: m[1] + m[2] + m[3]})
	}
}

// awkOnlyFilters reports whether a program does no more than read the files it
// is given and print: no command, no pipe, no file of its own choosing.
func awkOnlyFilters(text string) bool {
	var (
		s                 = scanner{rest: text}
		value             bool   // the last token ends a value, so a slash divides
		printing, getting bool   // inside a print statement, or after getline
		condition         bool   // the last token is if, while or for
		parens            []bool // for each open parenthesis, whether it holds a condition
		printDepth        int
	)
	for s.span(" \t\r"); s.rest != ""; s.span(" \t\r") {
		if word := s.span(awkWordBytes); word != "" {
			// A number may run into a name, as in 1system(...).
			system := word == "system" || strings.HasSuffix(word, "system") && strings.ContainsAny(word, "0123456789.")
			if system && strings.HasPrefix(strings.TrimLeft(s.rest, " \t\\\n"), "(") || word == "ARGV" {
				return false
			}
			if word == "print" || word == "printf" {
				printing, printDepth = true, len(parens)
			}
			getting = getting || strings.HasSuffix(word, "getline")
			condition = word == "if" || word == "while" || word == "for"
			value = !slices.Contains(awkKeywords, word)
			continue
		}
		c, ends := s.next(), false
		switch c {
		case '"', '/':
			if ends = c == '"' || !value; ends && !s.delimited(c, c == '/') {
				return false
			}
		case '#':
			s.until("\n")
			continue
		case '\\':
			s.next()
			continue
		case '@':
			return false
		case '|':
			if s.next() != '|' {
				return false
			}
		case '>':
			if printing && len(parens) <= printDepth && !awkStream().MatchString(s.rest) {
				return false
			}
		case '<':
			if getting {
				return false
			}
		case '(':
			parens = append(parens, condition)
		case ')':
			if n := len(parens) - 1; n >= 0 {
				ends, parens = !parens[n], parens[:n]
			}
			getting = false
		case ']':
			ends = true
		case '+', '-':
			ends = s.span(string(c)) != "" && value
		case '\n':
			// After a comma or an operator the statement goes on.
			printing = printing && !value
		case ';', '}':
			printing, getting = false, false
		}
		value, condition = ends, false
	}
	return true
}
