package git

import (
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// MaxConfig is the size in bytes up to which a config file is read.
const MaxConfig = 1 << 20

// A Setting is one variable of a config file. Section and Key are in lower case.
type Setting struct{ Section, Subsection, Key, Value string }

// Name returns the setting's name without its subsection, such as "remote.url".
func (s Setting) Name() string { return s.Section + "." + s.Key }

func (s Setting) isInclude() bool { return s.Key == "path" && strings.HasPrefix(s.Section, "include") }

// configToken matches space, a comment, a section header or a variable, as git-config(1) defines them.
var configToken = text.LazyRegexp(`\A(?:\s+|[#;].*` +
	`|\[([-.[:alnum:]]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]` +
	`|([[:alpha:]][-[:alnum:]]*)[ \t]*(?:=((?:[^"\\#;\n]|\\(?s:.)|"(?:[^"\\\n]|\\(?s:.))*")*))?)`)

var unescape = strings.NewReplacer("\\\n", "", `\n`, "\n", `\t`, "\t", `\b`, "\b", `\\`, `\`, `\"`, `"`, `"`, "")

// ParseConfig returns the settings of a config file in order, without following
// includes. At a syntax error it stops, and ok is false.
func ParseConfig(data []byte) (settings []Setting, ok bool) {
	var s Setting
	rest := strings.ReplaceAll(string(text.TrimBOM(data)), "\r\n", "\n")
	for rest != "" {
		m := configToken().FindStringSubmatch(rest)
		switch {
		case m == nil:
			return settings, false
		case m[1] != "":
			s.Section, s.Subsection = strings.ToLower(m[1]), unescape.Replace(m[2])
		case m[3] != "":
			s.Key, s.Value = strings.ToLower(m[3]), unescape.Replace(strings.Trim(m[4], " \t\r"))
			settings = append(settings, s)
		}
		rest = rest[len(m[0]):]
	}
	return settings, true
}

// ReadConfig returns the settings of a config file, or none if it cannot be read.
func ReadConfig(file string) []Setting {
	settings, _ := ParseConfig(workspace.ReadRegular(file, MaxConfig))
	return settings
}
