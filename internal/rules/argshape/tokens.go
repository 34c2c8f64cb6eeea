package argshape

import (
	"cmp"
	"slices"
)

// ShellTokens finds the shell syntax that every guard screens for. Bare < and >
// are not in it, because values such as "pkg>=1.0" are ordinary.
var ShellTokens = NewTokens([]string{"&&", "||", "$(", "<(", ">(", ";", "&", "|", "`", "\n", "\r"})

// Tokens is an immutable set of strings to look for in text.
type Tokens struct {
	list   []string   // longest first
	starts [256]uint8 // 1 for the bytes that a token can start with
}

// NewTokens returns the set of the given tokens, none of which may be empty.
func NewTokens(tokens []string) *Tokens {
	t := &Tokens{list: slices.Clone(tokens)}
	slices.SortStableFunc(t.list, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, token := range t.list {
		t.starts[token[0]] = 1
	}
	return t
}

// Longest returns the longest token in text, the leftmost of equally long
// ones, or "" if there is none.
func (t *Tokens) Longest(text []byte) string {
	var best string
	for text = t.skip(text); len(text) > 0; text = t.skip(text[1:]) {
		if token := t.prefix(text); len(token) > len(best) {
			best = token
			if len(best) == len(t.list[0]) {
				break
			}
		}
	}
	return best
}

// appendAll adds to found each token in text that it does not yet hold. A token
// that is only part of a longer one, as & is of &&, does not count.
func (t *Tokens) appendAll(found []string, text []byte) []string {
	for text = t.skip(text); len(text) > 0; {
		token := t.prefix(text)
		if token != "" && !slices.Contains(found, token) {
			found = append(found, token)
		}
		text = t.skip(text[max(len(token), 1):])
	}
	return found
}

// skip drops the leading bytes of text that cannot start a token.
func (t *Tokens) skip(text []byte) []byte {
	// Four at a time, since nearly all of a long text is skipped.
	for len(text) >= 4 && t.starts[text[0]]|t.starts[text[1]]|t.starts[text[2]]|t.starts[text[3]] == 0 {
		text = text[4:]
	}
	for i, c := range text {
		if t.starts[c] != 0 {
			return text[i:]
		}
	}
	return nil
}

// prefix returns the longest token that text starts with.
func (t *Tokens) prefix(text []byte) string {
	for _, token := range t.list {
		if token[0] == text[0] && len(token) <= len(text) && string(text[:len(token)]) == token {
			return token
		}
	}
	return ""
}
