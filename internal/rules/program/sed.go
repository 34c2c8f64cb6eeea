package program

import (
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// programText returns the text that a sed or awk command runs, from the option
// that gives it or else the first operand, and the operands that remain. If a
// part of the text is not known, it notes that in f and returns no text.
func programText(f *Facts, option string) (text string, files []argv.Operand) {
	f.Interprets = true
	parts, files := f.Args.Values(option), f.Args.Operands
	if f.Args.Has("--file", "--exec") {
		f.raise(Run)
	} else if len(parts) == 0 && len(files) > 0 {
		// In BSD's "sed -i '' SCRIPT" the empty word is the backup suffix.
		if len(files) > 2 && files[0].Is("") && f.Args.Has("--in-place") {
			files = files[1:]
		}
		parts, files = append(parts, files[0].Word), files[1:]
	}
	var b strings.Builder
	for _, part := range parts {
		if part.Open {
			if f.MayWrite = true; part.Final {
				f.raise(Run)
			}
			return "", files
		}
		b.WriteString(part.Text + "\n")
	}
	return b.String(), files
}

func sed(f *Facts) {
	text, files := programText(f, "--expression")
	if f.Args.Has("--in-place") {
		f.use(Writes, files)
	} else {
		f.use(Reads, files)
	}
	for s := (scanner{rest: text}); s.rest != ""; {
		if !sedCommand(f, &s) {
			f.raise(Run) // what cannot be read may do anything
			return
		}
	}
}

// sedCommand reads one address or command, and reports whether it could.
func sedCommand(f *Facts, s *scanner) bool {
	switch c := s.next(); c {
	case '/':
		return s.delimited('/', true)
	case '\\':
		return s.delimited(s.next(), true)
	case 'y':
		d := s.next()
		s.delimited(d, false) // if this finds no end, nor does the next
		return s.delimited(d, false)
	case 's':
		if d := s.next(); !s.delimited(d, true) || !s.delimited(d, false) {
			return false
		}
		// A "w" flag is read next, as the command that it resembles.
		if strings.Contains(s.span("gpiImMe0123456789 \t"), "e") {
			f.raise(Run)
		}
	case 'a', 'i', 'c':
		for line := s.until("\n"); endsEscaped(line) && s.next() != 0; {
			line = s.until("\n")
		}
	case '#':
		s.until("\n")
	case ':', 'b', 't', 'T', 'v':
		s.span(" \t")
		s.until("\n;} \t")
	case 'r', 'R':
		f.path(argv.Word{Text: strings.TrimSpace(s.until("\n"))}, Reads)
	case 'w', 'W':
		if name := strings.TrimSpace(s.until("\n")); name != "/dev/stdout" && name != "/dev/stderr" {
			f.option(argv.Option{Role: argv.Output, Value: argv.Word{Text: name}})
			f.Outputs = append(f.Outputs, argv.Word{Text: name})
		}
	case 'e':
		f.raise(Run)
		f.script(argv.Word{Text: s.until("\n")})
	default:
		return strings.IndexByte("0123456789$,~+!IM \t\r\n;{}=dDFgGhHlnNpPqQxz", c) >= 0
	}
	return true
}

func endsEscaped(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// scanner reads the small languages of sed and awk.
type scanner struct{ rest string }

// next returns the next byte, or 0 at the end.
func (s *scanner) next() byte {
	if s.rest == "" {
		return 0
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

// span reads while the bytes are in set.
func (s *scanner) span(set string) string {
	return s.take(len(s.rest) - len(strings.TrimLeft(s.rest, set)))
}

// until reads up to the first byte in set.
func (s *scanner) until(set string) string {
	if i := strings.IndexAny(s.rest, set); i >= 0 {
		return s.take(i)
	}
	return s.take(len(s.rest))
}

// delimited reads past the next unescaped d, and reports whether there was one.
// In a regular expression, a bracket expression may hold d.
func (s *scanner) delimited(d byte, regex bool) bool {
	for s.rest != "" {
		switch c := s.next(); {
		case c == d:
			return true
		case c == '\\':
			s.next()
		case c == '[' && regex:
			s.bracket()
		}
	}
	return false
}

func (s *scanner) bracket() {
	s.rest = strings.TrimPrefix(strings.TrimPrefix(s.rest, "^"), "]")
	for c := s.next(); c != ']' && s.rest != ""; c = s.next() {
		if c == '[' && strings.IndexByte(":.=", s.rest[0]) >= 0 {
			_, s.rest, _ = strings.Cut(s.rest[1:], s.rest[:1]+"]")
		}
	}
}
