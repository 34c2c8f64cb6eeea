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

var meanings = func() map[string]meaning {
	m := map[string]meaning{}
	for meaning, words := range map[meaning]string{
		meansProse: "answer bio body caption comment content description explanation feedback html instruction " +
			"markdown memo " +
			"message msg note observation prompt question reason reply subject summary text thought title",
		meansIdentifier: "account activity bcc branch bucket cc cluster commit container cwd database db dest " +
			"destination device dir " +
			"directory dirname dst email env file filename filepath folder format from glob hash image key " +
			"location login mode " +
			"module name namespace org owner package password path pkg pod profile project recipient ref region " +
			"remote repo " +
			"repository rev revision secret service sha slug source src table tag to token type user username workdir",
		meansAddress: "addr address cidr date domain endpoint host hostname href id ip ipv4 link phone pid port " +
			"server subnet " +
			"target time uri url uuid",
		meansCommand: "arg argument argv bash cmd cmdline command exec executable flag opt option program script shell",
		meansVersion: "release semver ver version",
	} {
		for word := range strings.FieldsSeq(words) {
			m[word] = meaning
		}
	}
	return m
}()

var (
	wordPattern = text.LazyRegexp(`[A-Z]{2,}s\b|[A-Z]?[a-z]+|[A-Z]+`)
	// fillers say how a value is written, not what it is.
	fillers = []string{"list", "spec", "str", "string", "value", "values"}
)

// meaningOf goes by a name's last word, as English does: commit_message is
// prose, and message_id is not. A command is one wherever the word stands.
func meaningOf(name string) meaning {
	last := meansUnknown
	for _, word := range wordPattern().FindAllString(name, -1) {
		word = strings.ToLower(word)
		if slices.Contains(fillers, word) {
			continue
		}
		if last = meaningOfWord(word); last == meansCommand {
			break
		}
	}
	return last
}

func meaningOfWord(word string) meaning {
	singular := strings.TrimSuffix(word, "s")
	for _, form := range []string{word, singular, strings.TrimSuffix(word, "es"), strings.TrimSuffix(word, "ies") +
		"y"} {
		if m, ok := meanings[form]; ok {
			return m
		}
	}
	for _, end := range []string{"path", "name", "url", "dir"} { // run together, as in outdir
		if strings.HasSuffix(singular, end) {
			return meanings[end]
		}
	}
	return meansUnknown
}

// maxName is the size of the longest name that is written out, in bytes. With
// escapes it still fits a config's key.
const maxName = 128

// exact reports whether a tool's or argument's name in the log is sure to be the
// one that was sent, and not withheld, shortened or escaped.
func exact(name string) bool {
	return name != "" && len(name) <= maxName && !strings.HasSuffix(name, "…") &&
		!strings.ContainsAny(name, `\`+string(utf8.RuneError)) && text.Line(name) == name
}

// nameableServer admits more than exact, since the log keeps a server's name as it is.
func nameableServer(name string) bool {
	return name != "" && len(name) <= 2*maxName && text.Line(name) == name &&
		!strings.ContainsRune(name, utf8.RuneError)
}

func nameableArgument(name string) bool {
	return exact(name) && strings.TrimSpace(name) == name && !strings.ContainsAny(name, "*,")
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
