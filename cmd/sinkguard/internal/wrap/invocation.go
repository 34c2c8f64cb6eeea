package wrap

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/text"
)

// An invocation is a sinkguard command line in a client's config.
type invocation struct {
	program  string
	launched bool   // by another program, as in: cmd /c sinkguard proxy
	command  string // proxy, serve, ...
	name     string
	config   string
	fallback string // the default config, if the entry's env moves it
	presets  []string
	watch    bool
	confine  bool
	others   []string // flags that wrap does not write
	upstream int      // where the server's own command starts in argv, or 0
	server   []string // that command
}

// ourName matches the program under the names that builds and downloads give it.
var ourName = text.LazyRegexp(`(?i)(^|[/\\])sinkguard([-_.@][^/\\]*)?$`)

var valueFlags = []string{"--name", "--config", "--preset", "--root", "--profile", "--servers"}

// recognize reads argv as a start of sinkguard, be that self or another copy.
func recognize(argv []string, self string) (invocation, bool) {
	program := upstream.ProgramIndex(argv)
	for i, word := range argv {
		if word != self && !ourName().MatchString(word) {
			continue
		}
		inv := readFlags(argv, i)
		if inv.upstream > 0 {
			inv.server = argv[inv.upstream:]
		}
		if i == program && (inv.command == "proxy" || inv.command == "serve") {
			return inv, true
		}
		// Elsewhere our name may be a directory that is handed to another server. Only a
		// whole proxy command line shows that an unknown launcher starts us.
		if inv.command == "proxy" &&
			(inv.upstream > 0 && (argv[inv.upstream-1] == "--" || inv.name != "") ||
				slices.Contains(inv.others, "--servers")) {
			return inv, true
		}
	}
	return invocation{}, false
}

// readFlags reads the words after argv[program] as the proxy command does.
func readFlags(argv []string, program int) invocation {
	inv := invocation{program: argv[program], launched: program > 0}
	for i := program + 1; i < len(argv); i++ {
		isFlag := strings.HasPrefix(argv[i], "-")
		switch {
		case !isFlag && inv.command == "":
			inv.command = argv[i]
			continue
		case !isFlag:
			inv.upstream = i
			return inv
		case argv[i] == "--":
			if i+1 < len(argv) {
				inv.upstream = i + 1
			}
			return inv
		}
		flag, value, hasValue := strings.Cut(argv[i], "=")
		if !hasValue && slices.Contains(valueFlags, flag) && i+1 < len(argv) {
			i++
			value = argv[i]
		}
		switch flag {
		case "--name":
			inv.name = value
		case "--config":
			inv.config = value
		case "--preset":
			inv.presets = append(inv.presets, value)
		case "--watch":
			inv.watch = isOn(value)
		case "--confine":
			inv.confine = isOn(value)
		default:
			inv.others = append(inv.others, flag)
		}
	}
	return inv
}

// isOn reads the value of a boolean flag, which is "" if the flag stands alone.
func isOn(value string) bool {
	on, err := strconv.ParseBool(value)
	return err != nil || on
}

// hasOurForm reports whether the entry, from which inv was read, is in the form that wrap writes.
func (inv invocation) hasOurForm(s *clientconfig.Server) bool {
	return !inv.launched && inv.upstream > 0 && inv.upstream < len(s.Argv) && s.Argv[0] == inv.program
}

// prefix returns the words that go before a server's command.
func (inv invocation) prefix() []string {
	words := []string{inv.program, "proxy"}
	add := func(flag, value string) {
		if strings.HasPrefix(value, "-") {
			words = append(words, flag+"="+value)
		} else {
			words = append(words, flag, value)
		}
	}
	if inv.config != "" {
		add("--config", inv.config)
	}
	if inv.name != "" {
		add("--name", inv.name)
	}
	for _, name := range inv.presets {
		add("--preset", name)
	}
	if inv.watch {
		words = append(words, "--watch")
	}
	if inv.confine {
		words = append(words, "--confine")
	}
	// MCP Inspector 0.15 puts its own options after an entry's, and cannot find them behind a "--".
	// The proxy needs one only before a command that reads as a flag.
	if len(inv.server) > 0 && strings.HasPrefix(inv.server[0], "-") {
		words = append(words, "--")
	}
	return words
}

// asArgument keeps a name from being expanded by the client as a variable, or
// refused by the system as an argument.
var asArgument = strings.NewReplacer("${", "_{", "{env:", "_env:", "{file:", "_file:", "\x00", "_").Replace
