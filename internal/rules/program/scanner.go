package program

import "strings"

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
