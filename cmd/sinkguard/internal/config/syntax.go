package config

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The parser refuses these characters, or takes them for line ends, even in a comment.
	unprintable = text.LazyRegexp(`[\x01-\x08\x0b-\x1f\x80-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
	comment     = text.LazyRegexp(`(?m)(^|[ \t])#.*`)
)

// readSource returns a file's text as UTF-8 with LF line ends.
func readSource(path string) (string, *Error) {
	var raw []byte
	file, err := os.Open(path)
	if err == nil {
		raw, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
		_ = file.Close()
	}
	if err != nil {
		return "", errorf(0, "", "cannot read the config: %w", cmp.Or(errors.Unwrap(err), err)) // without the path
	}
	if len(raw) > maxFileSize {
		return "", errTooLarge()
	}
	src := comment().ReplaceAllStringFunc(lineEnds.Replace(text.Decode(raw)), func(s string) string {
		return unprintable().ReplaceAllString(s, " ")
	})
	for i, line := range strings.Split(src, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", errorf(i+1, "", "this line is not UTF-8 text; save the file as UTF-8")
		}
		if char := unprintable().FindString(line); char != "" {
			return "", errorf(i+1, "",
				"this line has the control character %+q; remove it, or write it so, in double quotes", char)
		}
	}
	return src, nil
}

func errTooLarge() *Error {
	return errorf(0, "", "a config may be at most %d KiB; is this the right file?", maxFileSize>>10)
}

const (
	quoteHint = `put text that starts with punctuation or holds ": " in quotes`
	unclosed  = "this %q is never closed; add the missing %q, separate items with commas, or " + quoteHint
)

// parseDocument returns the top node of the one document in lines, which it may respell.
// The node is the zero Node if there is no document.
func parseDocument(lines []string) (*yaml.Node, *Error) {
	var documents []yaml.Node
	for parsed := 0; ; {
		src := strings.Join(lines, "\n")
		err := yaml.Load([]byte(src), &documents, yaml.WithAllDocuments())
		if err == nil {
			break
		}
		bad, ok := errors.AsType[*yaml.LoadError](err)
		if !ok || bad.Mark.Line == 0 {
			return nil, errorf(0, "", "not valid YAML: %w", err)
		}
		if parsed += len(src); parsed > maxReparsed || !respell(lines, bad.Mark) {
			return nil, explainSyntax(lines, bad)
		}
	}
	if len(documents) == 0 {
		return new(yaml.Node), nil
	}
	for _, extra := range documents[1:] {
		if !isNull(extra.Content[0]) {
			return nil, errorf(extra.Line, "",
				`a second document starts here; remove the "---" or "..." and merge the two`)
		}
	}
	return documents[0].Content[0], nil
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

var tabIndent = text.LazyRegexp(`^ *\t\s*[^\s#]`)

// explainSyntax adds the likely cause to a parser error. That often lies before the place where the parser gave up.
func explainSyntax(lines []string, bad *yaml.LoadError) *Error {
	line := min(bad.Mark.Line, len(lines))
	start := min(cmp.Or(bad.ContextMark.Line, line), line)
	says := func(part string) bool { return strings.Contains(bad.Message, part) }
	for i := max(line-1, 1); i <= line; i++ {
		if at := strings.IndexAny(lines[i-1], invisible); at >= 0 {
			return errorf(i, "", "%w", invisibleError(lines[i-1][at:]))
		} else if strings.HasPrefix(strings.TrimSpace(lines[i-1]), "//") {
			return errorf(i, "", "%w", errSlashComment)
		}
	}
	hint := "check the indentation and the space after each colon, and " + quoteHint
	switch {
	case strings.HasPrefix(lines[0], "```"):
		hint = "remove the Markdown fence around the config"
	case says("',' or ']'"):
		return errorf(start, "", unclosed, "[", "]")
	case says("',' or '}'"):
		return errorf(start, "", unclosed, "{", "}")
	case says("unknown anchor"), strings.Contains(bad.ContextMsg, "alias"):
		hint = `if text that starts with "*" is a pattern, put it in quotes`
	case says("escape"), says("hexadecimal"):
		hint = "put text with backslashes in single quotes"
	case strings.Contains(bad.ContextMsg, "quoted scalar"):
		line, hint = start, "add the closing quote"
	case tabIndent().MatchString(lines[line-1]):
		return errorf(line, "", "this line is indented with a tab; YAML needs spaces")
	case says("could not find expected ':'"):
		line = start
	}
	return errorf(line, "", "not valid YAML: %s; %s", bad.Message, hint)
}
