package injection

import "strings"

// This file aligns a value with a command line by their letters and digits, which survive a
// server that trims, quotes, escapes, strips or joins the value. A run of other bytes is a gap.

// letters maps the ASCII letters and digits to their lower case, and all else to 0.
var letters = func() (table [256]byte) {
	for _, b := range []byte("0123456789abcdefghijklmnopqrstuvwxyz") {
		table[b], table[strings.ToUpper(string(b))[0]] = b, b
	}
	table[separator] = separator
	return table
}()

// foldLookalikes replaces the letters that a change of case turns into ASCII.
func foldLookalikes(text string) string {
	for _, pair := range [][2]string{{"\u212a", "k"}, {"\u0130", "i"}, {"\u0131", "i"}, {"\u017f", "s"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// A span is the bytes from one offset up to another.
type span struct{ from, to int }

// gapAround returns the gap that holds text[at].
func gapAround(text string, at int) span {
	gap := span{at, at}
	for gap.from > 0 && letters[text[gap.from-1]] == 0 {
		gap.from--
	}
	for gap.to < len(text) && letters[text[gap.to]] == 0 {
		gap.to++
	}
	return gap
}

func hasLetter(text string) bool { return gapAround(text, 0).to < len(text) }

// A delimiter is a bit set of the kinds of byte at which servers split a value.
type delimiter uint8

const (
	atBlank delimiter = 1 << iota
	atLine
	atPunctuation
	atControl // a control character
	atEscape  // one that the script spells with letters, as JSON does
)

var delimiters = func() (table [256]delimiter) {
	for b := range table {
		if b < ' ' {
			table[b] = atPunctuation | atControl
		} else if b > '~' || strings.IndexByte(`/\,:=.@?#;|&+`, byte(b)) >= 0 {
			table[b] = atPunctuation
		}
	}
	table[' '], table['\t'], table['\n'], table['\r'] = atBlank, atBlank|atControl, atLine|atControl, atLine|atControl
	return table
}()

// delimitersIn returns the delimiters in text, apart from those at the byte except.
func delimitersIn(text string, except byte) (found delimiter) {
	for i := range len(text) {
		if text[i] != except {
			found |= delimiters[text[i]]
		}
	}
	return found
}

// orEscape adds atEscape if d has a control character, and a backslash stands before the letter line[at].
func (d delimiter) orEscape(line string, at int) delimiter {
	if d&atControl != 0 && at > 0 && line[at-1] == '\\' {
		return d | atEscape
	}
	return d
}

// A side is how far the letters of a value and a command line agree, in one direction from a gap in each.
type side struct {
	letters     int
	value, line int       // offsets of the farthest letter that agrees
	delimiters  delimiter // in the value's gaps, up to the first letter that differs
	complete    bool      // the value has no more letters
}

// A budget is the steps left to a comparison. It keeps the cost near linear however repetitive the text is.
type budget int

func budgetFor(bytes int) budget { return budget(1<<20 + 32*bytes) }

// spend reports whether there were n steps left.
func (b *budget) spend(n int) bool {
	*b -= budget(n)
	return *b >= 0
}

// walk follows the letters from value[v] and line[at] on, for up to limit of them.
func (b *budget) walk(value, line string, v, at, step, limit int) side {
	found, start := side{value: v - step, line: at - step}, v+at
	for found.letters < limit && 0 <= v && v < len(value) && 0 <= at && at < len(line) &&
		letters[value[v]] == letters[line[at]] {
		found.letters, found.value, found.line = found.letters+1, v, at
		for v += step; 0 <= v && v < len(value) && letters[value[v]] == 0; v += step {
			found.delimiters |= delimiters[value[v]]
		}
		for at += step; 0 <= at && at < len(line) && letters[line[at]] == 0; {
			at += step
		}
		found.delimiters = found.delimiters.orEscape(line, at)
	}
	b.spend((v + at - start) * step)
	found.complete = v < 0 || v == len(value)
	return found
}

// isWrapping reports whether quoting or trimming may add or remove b.
func isWrapping(b byte) bool { return b == ' ' || b == '\t' || b == '\'' || b == '"' || b == '\\' }

// normalize returns text in lower case and without wrapping, or "" if that is longer than limit.
func normalize(text string, limit int) string {
	var out []byte
	for i := range len(text) {
		if b := text[i]; !isWrapping(b) {
			if out = append(out, max(b, letters[b])); len(out) > limit {
				return ""
			}
		}
	}
	return string(out)
}
