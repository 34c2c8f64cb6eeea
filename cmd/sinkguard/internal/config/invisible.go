package config

import (
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"
)

// invisible holds what looks like a space or like nothing, and is text to YAML. It
// comes with lines pasted from a web page or typed through an input method.
const invisible = "\u00a0\u202f\u3000\u200b\u2060\ufeff"

// checkInvisible refuses such a character where it would break the structure, or
// make a name that never matches: before unquoted text, or in text that is
// otherwise ASCII. In other scripts, and in a rule's message, it may well be meant.
func checkInvisible(lines []string, tokens token.Tokens) *Error {
	foreign := func(r rune) bool { return r >= utf8.RuneSelf && !strings.ContainsRune(invisible, r) }
	for _, t := range tokens {
		at := strings.IndexAny(t.Value, invisible)
		if at < 0 || !isUnquoted(t) || at > 0 && (strings.ContainsFunc(t.Value, foreign) || isMessage(t)) {
			continue
		}
		r, _ := utf8.DecodeRuneInString(t.Value[at:])
		line := t.Position.Line
		for line < len(lines) && !strings.ContainsRune(lines[line-1], r) { // the text may span lines
			line++
		}
		return errorf(line, "", "this line has the invisible character %U; retype it with plain spaces, or put the text in quotes if that is meant", r)
	}
	return nil
}

// isMessage reports whether t is the value of the key "message".
func isMessage(t *token.Token) bool {
	colon := t.Prev
	return t.PreviousType() == token.MappingValueType && colon.Prev != nil && colon.Prev.Value == "message"
}
