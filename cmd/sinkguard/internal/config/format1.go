package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Format 1 was released with a parser of YAML 1.2 that also took a few forms that are not YAML.
// This file keeps such configs loading, with the meaning that they had.

// respellings say how to write, on the same line, what stands at the place of a parser error.
// In each pattern a NUL marks that place.
var respellings = []struct {
	pattern text.Regexp
	with    func(match []string) string
}{
	{text.LazyRegexp(`^\x00%YAML 1\.\d+`), func([]string) string { return "" }},
	// [a]#note
	{text.LazyRegexp(`\x00#`), func([]string) string { return " #" }},
	// {key:[a]}
	{text.LazyRegexp(`:\x00([\[{])`), func(m []string) string { return ": " + m[1] }},
	// [%, -]
	{text.LazyRegexp(`\x00(%[\w%]*|-)(\s*([,\]}]|$))`), func(m []string) string { return `"` + m[1] + `"` + m[2] }},
	// "\ud83d\ude42", as JSON writes it
	{text.LazyRegexp(`\\u\x00(?i:(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2}))`), func(m []string) string {
		high, _ := strconv.ParseInt(m[1], 16, 32) // the pattern admits only digits
		low, _ := strconv.ParseInt(m[2], 16, 32)
		return fmt.Sprintf(`\U%08x`, utf16.DecodeRune(rune(high), rune(low)))
	}},
}

// maxReparsed bounds the bytes that are parsed again after respelling.
const maxReparsed = 16 * maxFileSize

// respell mends the place in lines that the parser stopped at, and reports whether it could.
func respell(lines []string, at yaml.Mark) bool {
	if at.Line < 1 || at.Line > len(lines) {
		return false
	}
	chars := []rune(lines[at.Line-1])
	column := min(max(at.Column-1, 0), len(chars))
	line := string(chars[:column]) + "\x00" + string(chars[column:])
	for _, r := range respellings {
		if m := r.pattern().FindStringSubmatch(line); m != nil {
			lines[at.Line-1] = strings.Replace(line, m[0], r.with(m), 1)
			return true
		}
	}
	return false
}

// keepMeaning undoes what the library would read differently in n, which is to fill a t.
func keepMeaning(n *yaml.Node, t reflect.Type) {
	switch {
	case n.ShortTag() == "!!merge":
		n.Tag = "!!str" // as a value, "<<" is a shell token
	case t.Kind() == reflect.Int && n.ShortTag() == "!!int" && strings.Trim(n.Value, "0123456789") == "":
		n.Value = cmp.Or(strings.TrimLeft(n.Value, "0"), "0") // not octal
	case t.Kind() == reflect.Bool && isPlain(n):
		n.Tag, n.Value = "", strings.ToLower(n.Value)
	case n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle != 0:
		for i := 0; i < len(n.Content); i += 2 { // {key:value}
			key, value := n.Content[i], n.Content[i+1]
			if name, rest, ok := strings.Cut(key.Value, ":"); ok && isPlain(key) && isNull(value) && value.Value == "" {
				key.Value, value.Value, value.Tag = name, rest, ""
				value.Line, value.Column = key.Line, key.Column
			}
		}
	}
}
