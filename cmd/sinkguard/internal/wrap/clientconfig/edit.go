package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkguard/sinkguard/internal/text"
)

const whitespace = " \t\r\n"

var lineBreak = text.LazyRegexp(`\r\n|\r|\n`)

// Wrap moves the command's own spelling into args, and Unwrap moves it back.
// What else Unwrap must know is written in spacing, so there is no stored
// state. If a formatter drops the spacing, the result still means the same.
const (
	padding = " "   // inside both brackets: there was no args; inside the first: it was null
	seam    = " , " // between two words that were one command string
)

// Wrap puts the words of prefix, a program and at least one argument, in front
// of a [Stdio] server's command. Each entry can be edited once.
func (f *File) Wrap(s *Server, prefix []string) error {
	argv, err := s.Words()
	if err != nil {
		return err
	}
	words := quoteAll(prefix)
	if s.command != nil {
		command := f.spelling(s.command.node)
		if extra := len(argv) - len(s.Argv); extra > 0 {
			mark := command[:1]
			if strings.Count(command, " ") != extra || strings.HasPrefix(command, mark+mark) {
				return errCommandLine
			}
			command = strings.ReplaceAll(command, " ", mark+seam+mark)
		}
		if command == s.command.value && !s.hasBlockArgs() && strings.ContainsAny(command, ",[]{}") {
			command = quote(command) // between YAML's brackets, these are punctuation
		}
		f.replace(s.command.start, s.command.end, words[0])
		words = append(words[1:], command)
	}
	switch args, list := s.args, strings.Join(words, ", "); {
	case args == nil:
		f.addArgs(s.command, "["+padding+list+padding+"]")
	case args.isNull() && args.start == args.end: // YAML's key with no value
		f.insert(args.start, " ["+padding+list+"]")
	case args.isNull():
		f.replace(args.start, args.end, "["+padding+list+"]")
	case args.block:
		f.insertBlockItems(args.items[0], words)
	case len(args.items) == 0:
		f.insert(args.start+1, list)
	default:
		// Go before any comment, which is about the first argument, and repeat
		// the spacing that leads up to it.
		at := f.skipSpace(args.start + 1)
		f.insert(at, list+","+cmp.Or(f.text[args.start+1:at], " "))
	}
	s.Argv = slices.Concat(prefix, argv)
	return nil
}

// Insert puts a word into a [Stdio] server's Argv at index i, where 0 < i < len(Argv).
func (f *File) Insert(s *Server, i int, word string) {
	before := s.items()[i-(len(s.Argv)-len(s.items()))]
	if s.hasBlockArgs() {
		f.insertBlockItems(before, []string{quote(word)})
	} else {
		f.insert(before.start, quote(word)+", ")
	}
	s.Argv = slices.Insert(s.Argv, i, word)
}

func (s *Server) hasBlockArgs() bool {
	return s.args != nil && s.args.kind == arrayNode && s.args.block
}

// addArgs writes an args member after command, laid out like it.
func (f *File) addArgs(command *member, list string) {
	key, assign := `"args"`, ": "
	switch {
	case f.format == "TOML":
		key, assign = f.text[command.from:command.keyStart]+"args", " = "
	case command.statement:
		key = "args"
	}
	indent := f.text[f.lineStart(command.from):command.from]
	lineEnd, newline := f.lineEnd(command.end), f.newline(command.end)
	switch added := key + assign + list; {
	case command.statement:
		f.insert(lineEnd, newline+indent+added)
	case strings.Trim(indent+f.text[command.end:lineEnd], " \t,") == "" && !strings.Contains(indent, ","):
		f.insert(command.end, ","+newline+indent+added)
	default:
		f.insert(command.end, ", "+added)
	}
}

// Unwrap drops the first n words of a server's Argv, where 0 < n < len(Argv),
// so that the next becomes its command. Comments among them stay.
func (f *File) Unwrap(s *Server, n int) error {
	items := s.items()
	if s.command == nil {
		f.removeItems(items[:n])
		s.Argv = s.Argv[n:]
		return nil
	}
	if items[n-1].kind != stringNode {
		return errors.New("the server's own command is not a string")
	}
	command, program := f.spelling(items[n-1]), items[n-1].value
	spacedByHand := n > 1 && f.joined(items[n-2], items[n-1])
	for ; !spacedByHand && n < len(items) && f.joined(items[n-1], items[n]); n++ {
		command = command[:len(command)-1] + " " + f.spelling(items[n])[1:]
		program += " " + items[n].value
	}
	f.replace(s.command.start, s.command.end, command)
	s.Argv = append([]string{program}, values(items[n:])...)

	added := n == len(items) && !s.hasBlockArgs() && f.text[s.args.start+1:items[0].start] == padding
	switch {
	case s.hasBlockArgs():
		f.removeBlockItems(s.args, n)
	case added && f.text[items[n-1].end:s.args.end-1] == padding && f.removeArgs(s):
	case added && items[n-1].end == s.args.end-1 && f.format != "TOML":
		f.replace(s.args.start, s.args.end, "null")
	default:
		f.removeItems(items[:n])
	}
	return nil
}

// joined reports whether Wrap made two strings out of one.
func (f *File) joined(a, b *node) bool {
	return f.format != "YAML" && f.text[a.end:b.start] == seam && f.text[a.start] == f.text[b.start]
}

// removeArgs undoes addArgs, if the member still stands where that put it.
func (f *File) removeArgs(s *Server) bool {
	from, separator := s.command.end, ","
	if s.command.statement {
		from, separator = f.lineEnd(from), ""
	}
	if from > s.args.from || strings.Trim(f.text[from:s.args.from], whitespace) != separator {
		return false
	}
	f.replace(from, s.args.end, "")
	return true
}

// comments matches the comments after an array's item, and the spacing around them.
var comments = text.LazyRegexp(`^(?:\s*(?:/\*(?s:.*?)\*/|(?://|#)[^\r\n]*)\s*)*`)

// removeItems deletes items of a list in brackets, each with its comma and the spacing after that.
func (f *File) removeItems(items []*node) {
	for _, item := range items {
		f.replace(item.start, item.end, "")
		from := item.end + len(comments().FindString(f.text[item.end:]))
		if next := f.skipSpace(from); f.text[next] == ',' {
			f.replace(from, f.skipSpace(next+1), "")
		}
	}
}

// insertBlockItems puts spelled words before an item of a block list, each on a line laid out like the item's.
func (f *File) insertBlockItems(before *node, words []string) {
	lead := f.text[f.lineStart(before.start):before.start]
	for _, word := range words {
		f.insert(f.lineStart(before.start), lead+word+f.newline(before.start))
	}
}

// removeBlockItems takes the first n items out of a block list. Comments among them stay.
func (f *File) removeBlockItems(list *member, n int) {
	for _, item := range list.items[:n] {
		from, to := f.lineStart(item.start), f.lineEnd(item.end)
		if strings.Trim(f.text[item.end:to], " \t") != "" {
			f.replace(f.skipSpace(from), f.skipSpace(item.end), "")
		} else {
			f.replace(len(strings.TrimSuffix(strings.TrimSuffix(f.text[:from], "\n"), "\r")), to, "")
		}
	}
	if n == len(list.items) {
		f.insert(list.keyStart+strings.IndexByte(f.text[list.keyStart:], ':')+1, " []")
	}
}

func (f *File) replace(start, end int, text string) {
	f.edits = append(f.edits, udiff.Edit{Start: start, End: end, New: text})
}

func (f *File) insert(at int, text string) { f.replace(at, at, text) }

func (f *File) spelling(n *node) string { return f.text[n.start:n.end] }

func (f *File) skipSpace(at int) int {
	return len(f.text) - len(strings.TrimLeft(f.text[at:], whitespace))
}

func (f *File) lineStart(at int) int { return strings.LastIndexAny(f.text[:at], "\r\n") + 1 }

// newline returns the line break to write near at.
func (f *File) newline(at int) string {
	return cmp.Or(lineBreak().FindString(f.text[at:]), lineBreak().FindString(f.text), "\n")
}

// lineEnd returns where the line that holds at ends, before its line break.
func (f *File) lineEnd(at int) int {
	if i := strings.IndexAny(f.text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(f.text)
}

// quote spells a string so that JSON, TOML and YAML all read it.
func quote(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r <= 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func quoteAll(words []string) (quoted []string) {
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	return quoted
}
