package wrap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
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
	server   []string // the server's own command, which ends the line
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
		if i == program && (inv.command == "proxy" || inv.command == "serve") {
			return inv, true
		}
		// Elsewhere our name may be a directory that is handed to another server. Only a
		// whole proxy command line shows that an unknown launcher starts us.
		whole := len(inv.server) > 0 && (argv[len(argv)-len(inv.server)-1] == "--" || inv.name != "")
		if inv.command == "proxy" && (whole || slices.Contains(inv.others, "--servers")) {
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
			inv.server = argv[i:]
			return inv
		case argv[i] == "--":
			inv.server = argv[i+1:]
			return inv
		}
		flag, value, hasValue := strings.Cut(argv[i], "=")
		if !hasValue && slices.Contains(valueFlags, flag) && i+1 < len(argv) {
			i++
			value = argv[i]
		}
		on, notBool := strconv.ParseBool(value) // a flag that stands alone has no value
		switch flag {
		case "--name":
			inv.name = value
		case "--config":
			inv.config = value
		case "--preset":
			inv.presets = append(inv.presets, value)
		case "--watch":
			inv.watch = on || notBool != nil
		case "--confine":
			inv.confine = on || notBool != nil
		default:
			inv.others = append(inv.others, flag)
		}
	}
	return inv
}

// ownWords returns how many words of the entry, from which inv was read, go before the server's command.
// It returns 0 unless the entry is in the form that wrap writes.
func (inv invocation) ownWords(s *clientconfig.Server) int {
	if inv.launched || len(inv.server) == 0 || s.Argv[0] != inv.program {
		return 0
	}
	return len(s.Argv) - len(inv.server)
}

// prefix returns the words that go before a server's command.
func (inv invocation) prefix() []string {
	words := []string{inv.program, "proxy"}
	add := func(flag, value string) {
		if strings.HasPrefix(value, "-") {
			words = append(words, flag+"="+value)
		} else if value != "" {
			words = append(words, flag, value)
		}
	}
	add("--config", inv.config)
	add("--name", inv.name)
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

// usualConfigPath is where a proxy looks for its config when, as is common,
// the client passes it no XDG_CONFIG_HOME.
func usualConfigPath() string {
	home, _ := os.UserHomeDir()
	return workspace.ConfigFileUnder(filepath.Join(home, ".config"))
}

// movedConfigPath is where it looks if the entry's env, which is the proxy's too,
// moves that place. Otherwise it is "".
func movedConfigPath(s *clientconfig.Server) (path string) {
	home := "HOME"
	if runtime.GOOS == "windows" {
		home = "USERPROFILE"
	}
	env, _, _ := s.Surroundings() // an env that cannot be read moves nothing
	for _, variable := range env {
		switch name, value, _ := strings.Cut(variable, "="); {
		case value == "":
		case name == "XDG_CONFIG_HOME":
			return workspace.ConfigFileUnder(value)
		case name == home:
			path = workspace.ConfigFileUnder(filepath.Join(value, ".config"))
		}
	}
	return path
}

// goRunDir matches where "go run" leaves a program: in its work directory, or in the build cache.
var goRunDir = text.LazyRegexp(`/go-build\d+/b\d+/exe$|/[0-9a-f]{64}-d$`)

// selfPath returns the absolute path by which this program was started. A
// symbolic link is kept: a package manager's link outlives the version that it
// points to.
func selfPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the path of sinkguard itself: %w", err)
	}
	if goRunDir().MatchString(filepath.ToSlash(filepath.Dir(path))) {
		return "", fmt.Errorf(`%s is a temporary build that clients would soon not find; `+
			`use "go install ./cmd/sinkguard" and run that`, path)
	}
	started, err := exec.LookPath(os.Args[0])
	if err == nil {
		started, err = filepath.Abs(started)
	}
	if err == nil && sameFile(started, path) {
		return started, nil
	}
	return path, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
