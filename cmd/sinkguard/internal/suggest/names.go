package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A meaning is what an argument's name says of its values.
type meaning int

const (
	meansUnknown meaning = iota
	meansProse
	meansIdentifier
	meansAddress // an identifier that may be all digits and dots
	meansCommand
	meansVersion
)

var vocabulary = [...]string{
	meansProse: `answer bio body caption comment content description explanation feedback html instruction markdown memo
		message msg note observation prompt question reason reply subject summary text thought title`,
	meansIdentifier: `account activity bcc branch bucket cc cluster commit container cwd database db dest destination
		device dir directory dirname dst email env file filename filepath folder format from glob hash image key
		location login mode module name namespace org owner package password path pkg pod profile project recipient ref
		region remote repo repository rev revision secret service sha slug source src table tag to token type user
		username workdir`,
	meansAddress: `addr address cidr date domain endpoint host hostname href id ip ipv4 link phone pid port server
		subnet target time uri url uuid`,
	meansCommand: `arg argument argv bash cmd cmdline command exec executable flag opt option program script shell`,
	meansVersion: `release semver ver version`,
}

var (
	wordPattern = text.LazyRegexp(`[A-Z]{2,}s\b|[A-Z]?[a-z]+|[A-Z]+`)
	runTogether = text.LazyRegexp(`path$|name$|url$|dir$`) // as in outdir
	// fillers say how a value is written, not what it is.
	fillers = []string{"list", "spec", "str", "string", "value", "values"}
)

// meaningOf goes by a name's last word, as English does: commit_message is
// prose, and message_id is not. A command is one wherever the word stands.
func meaningOf(name string) (last meaning) {
	for _, word := range wordPattern().FindAllString(name, -1) {
		if word = strings.ToLower(word); last != meansCommand && !slices.Contains(fillers, word) {
			last = meaningOfWord(word)
		}
	}
	return last
}

func meaningOfWord(word string) meaning {
	singular := strings.TrimSuffix(word, "s")
	for _, form := range []string{word, singular, strings.TrimSuffix(word, "es"), strings.TrimSuffix(word, "ies") + "y",
		runTogether().FindString(singular)} {
		for m, words := range vocabulary {
			if slices.Contains(strings.Fields(words), form) {
				return meaning(m)
			}
		}
	}
	return meansUnknown
}

// maxName is the size of the longest name that is written out, in bytes. With
// escapes it still fits a config's key.
const maxName = 128

// isText reports whether a name of at most this size can be written out as it is.
func isText(name string, size int) bool {
	return name != "" && len(name) <= size && text.Line(name) == name && !strings.ContainsRune(name, utf8.RuneError)
}

// exact reports whether a tool's or argument's name in the log is sure to be the one that
// was sent, and not withheld, shortened or escaped. The log keeps a server's name as it is.
func exact(name string) bool {
	return isText(name, maxName) && !strings.HasSuffix(name, "…") && !strings.Contains(name, `\`)
}

func (s *server) nameable() bool { return isText(s.name, 2*maxName) }

func (a *argument) nameable() bool {
	return exact(a.name) && strings.TrimSpace(a.name) == a.name && !strings.ContainsAny(a.name, "*,")
}

var globEscaper = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`)

// toolKey returns the key under tools that stands for this tool alone.
func toolKey(name string) (key string, ok bool) {
	key = globEscaper.Replace(name)
	return key, exact(name) && rules.CheckToolGlob(key) == nil
}

// shown returns a name as it stands in a comment.
func shown(name string) string {
	if plainName().MatchString(name) {
		return name
	}
	return fmt.Sprintf("%.80q", name)
}

var plainName = text.LazyRegexp(`^[A-Za-z][\w./-]{0,79}$`)
