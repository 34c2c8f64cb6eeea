package config

import (
	"strings"
	"unicode"
)

// holdsWords reports whether the list at path holds names or tokens, where other
// lists hold commands or paths.
func holdsWords(path string) bool {
	return strings.HasSuffix(path, "_args") || strings.Contains(path, ".dispatch_args.") ||
		strings.HasSuffix(path, ".extra_metachars") || strings.HasSuffix(path, ".shell_replaces") ||
		strings.HasSuffix(path, ".installer_tags") || strings.HasSuffix(path, ".presets")
}

// checkOneWord refuses several words that YAML reads as one item, which would
// never match. Quotes show that a space is meant.
func checkOneWord(item *node, path string) *Error {
	words := strings.FieldsFunc(item.text, func(r rune) bool { return r == ',' || r == '，' || unicode.IsSpace(r) })
	switch {
	case len(words) < 2:
		return nil
	case !item.quoted:
		return errorf(item.line, path, "%.60q is read as one item; write [%.60s], or put it in quotes if it is one",
			item.text, strings.Join(words, ", "))
	case strings.Contains(item.text, ",") && !strings.Contains(path, ".extra_metachars["):
		return errorf(item.line, path, "%.60q is read as one name; quote each name by itself", item.text)
	}
	return nil
}
