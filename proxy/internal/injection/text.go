package injection

import (
	"index/suffixarray"
	"slices"
	"strings"
)

// letters maps the ASCII letters and digits to their lower case, and all else
// to 0. They are what a match is made of. A run of other bytes is a gap.
var letters = func() (table [256]byte) {
	for _, b := range []byte("0123456789abcdefghijklmnopqrstuvwxyz" + separator) {
		table[b] = b
	}
	for b := byte('A'); b <= 'Z'; b++ {
		table[b] = b - 'A' + 'a'
	}
	return table
}()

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
		if b < ' ' || b > '~' || strings.IndexByte(`/\,:=.@?#;|&+`, byte(b)) >= 0 {
			table[b] = atPunctuation
		}
	}
	table[' '], table['\t'], table['\n'], table['\r'] = atBlank, atBlank, atLine, atLine
	for b := range byte(' ') {
		table[b] |= atControl
	}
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

// orEscape adds atEscape to the delimiters of a value, if they include a control
// character and a backslash stands before the letter script[at].
func (c delimiter) orEscape(script string, at int) delimiter {
	if c&atControl != 0 && at > 0 && script[at-1] == '\\' {
		return c | atEscape
	}
	return c
}

// isWrapping reports whether quoting or trimming may add or remove b.
func isWrapping(b byte) bool { return b == ' ' || b == '\t' || b == '\'' || b == '"' || b == '\\' }

// normalize returns text in lower case and without wrapping, or nil if that is longer than limit.
func normalize(text string, limit int) []byte {
	var out []byte
	for i := range len(text) {
		if b := text[i]; !isWrapping(b) {
			if len(out) == limit {
				return nil
			}
			out = append(out, max(b, letters[b]))
		}
	}
	return out
}

// A normalizedIndex finds whole values in a script, however they were quoted.
type normalizedIndex struct {
	index   *suffixarray.Index
	offsets []int // in the script, of each byte indexed
}

// occurrences returns up to n places where text stands, in any case and with any quoting.
func (r *lexed) occurrences(text string, n int) []span {
	if r.normalized == nil {
		r.normalized = &normalizedIndex{index: suffixarray.New(normalize(r.text, len(r.text)))}
		for i := range len(r.text) {
			if !isWrapping(r.text[i]) {
				r.normalized.offsets = append(r.normalized.offsets, i)
			}
		}
	}
	wanted := normalize(text, len(r.normalized.offsets))
	var found []span
	for _, at := range r.normalized.index.Lookup(wanted, n) {
		found = append(found, span{r.normalized.offsets[at], r.normalized.offsets[at+len(wanted)-1] + 1})
	}
	return found
}

// isData reports whether the shell takes all of s as data.
func (r *lexed) isData(s span) bool {
	for _, role := range r.roles[s.from:s.to] {
		if role == active || role == inner {
			return false
		}
	}
	return true
}

// verbatim returns some places where text stands as it is.
func (r *lexed) verbatim(text string) []span {
	if r.whole == nil {
		r.whole = suffixarray.New([]byte(r.text))
	}
	var found []span
	for _, at := range slices.Sorted(slices.Values(r.whole.Lookup([]byte(text), maxOccurrences))) {
		found = append(found, span{at, at + len(text)})
	}
	return found
}
