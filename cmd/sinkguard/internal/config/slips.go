package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

// The slips in this file are valid YAML, and would give a rule that silently never matches.

// invisible holds what looks like a space or like nothing, and is text to YAML. It comes with lines
// pasted from a web page or typed through an input method.
const invisible = "\u00a0\u202f\u3000\u200b\u2060\ufeff"

func invisibleError(from string) error {
	r, _ := utf8.DecodeRuneInString(from)
	return fmt.Errorf("this line has the invisible character %U; "+
		"retype it with plain spaces, or put the text in quotes if that is meant", r)
}

var errSlashComment = errors.New(`"//" does not start a comment here; use "#"`)

var (
	curlyQuoted  = text.LazyRegexp(`^[“”„‘’].*[“”‘’]$`)
	standardTags = []string{"!!map", "!!seq", "!!str", "!!bool", "!!int", "!!float", "!!null", "!!merge", "!!timestamp"}
)

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// checkText refuses a key or value that its author probably meant as something else. key is its path.
func checkText(n *yaml.Node, key string) error {
	foreign := func(r rune) bool { return r >= utf8.RuneSelf && !strings.ContainsRune(invisible, r) }
	// In other scripts, and in a rule's message, such a character may well be meant.
	at := strings.IndexAny(n.Value, invisible)
	meant := at > 0 && (strings.ContainsFunc(n.Value, foreign) || strings.HasSuffix(key, ".message"))
	switch {
	case n.Tag != "" && !slices.Contains(standardTags, n.ShortTag()):
		return fmt.Errorf("YAML reads %q as a tag; put it in quotes", n.Tag)
	case !isPlain(n):
	case at >= 0 && !meant:
		return invisibleError(n.Value[at:])
	case strings.HasPrefix(n.Value, "// "):
		return errSlashComment
	case curlyQuoted().MatchString(n.Value):
		return fmt.Errorf(`%.60s is in curly quotes, which YAML keeps as text; use " or '`, n.Value)
	}
	return nil
}

// checkLines refuses plain text that runs on into what was meant as the next item. lines is the file.
func checkLines(n *yaml.Node, lines []string, inBrackets bool) error {
	if !isPlain(n) || n.Anchor != "" || n.Line > len(lines) || n.Column > len(lines[n.Line-1]) {
		return nil
	}
	// A column counts characters, so this cut is at or before the start of the text.
	switch from := lines[n.Line-1][n.Column-1:]; {
	case strings.HasPrefix(from, "!") && n.ShortTag() == "!!str" && (n.Value == "" || strings.HasPrefix(from, "! ")):
		return errors.New(`YAML reads "!" as a tag; put it in quotes`)
	case strings.Contains(from, n.Value):
		return nil
	}
	if inBrackets {
		return fmt.Errorf("several lines are read as the one item %.60q; put a comma after each", n.Value)
	}
	rest := strings.TrimPrefix(n.Value, strings.TrimSpace(string([]rune(lines[n.Line-1])[n.Column-1:])))
	for _, line := range lines[n.Line:] {
		if rest = strings.TrimSpace(rest); strings.HasPrefix(rest, "- ") {
			return errors.New(`an indented "- " is read as part of the text above it; line up the list's dashes`)
		}
		var goesOn bool
		if rest, goesOn = strings.CutPrefix(rest, strings.TrimSpace(line)); !goesOn {
			break
		}
	}
	return nil
}

// listsOfWords are the keys whose items are names or tokens. Other lists hold commands or paths.
var listsOfWords = text.LazyRegexp(
	`(_args|\.dispatch_args\..*|\.(extra_metachars|shell_replaces|installer_tags|presets|shells))$`)

// checkItem refuses an empty item of the list at key, and several names that YAML reads as one.
// Quotes show that a space is meant.
func checkItem(item *yaml.Node, key string) error {
	words := strings.FieldsFunc(item.Value, func(r rune) bool { return r == ',' || r == '，' || unicode.IsSpace(r) })
	switch {
	case isNull(item):
		return errors.New("YAML reads this item as empty; remove it, or put it in quotes")
	case len(words) < 2 || !listsOfWords().MatchString(key):
	case isPlain(item):
		return fmt.Errorf("%.60q is read as one item; write [%.60s], or put it in quotes if it is one",
			item.Value, strings.Join(words, ", "))
	case strings.Contains(item.Value, ",") && !strings.HasSuffix(key, ".extra_metachars"):
		return fmt.Errorf("%.60q is read as one name; quote each name by itself", item.Value)
	}
	return nil
}
