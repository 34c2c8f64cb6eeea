package upstream

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// A launcher is a program that starts the command line after its own words.
type launcher struct {
	operands     int    // before that command line: a subcommand, a host, a duration
	valueOptions string // those whose value is the next word
}

var assignment = text.LazyRegexp(`^\w+=`)

// container treats the image as the program.
var container = launcher{1, "-e --env --env-file -v --volume --mount -w --workdir -u --user --name --network " +
	"--platform --pull --cap-add --cap-drop --security-opt -l --label -m --memory -p --publish"}

var launchers = map[string]launcher{
	"cmd":        {},
	"direnv":     {operands: 2},
	"doas":       {0, "-u -C"},
	"docker":     container,
	"env":        {0, "-u --unset -C --chdir"},
	"go":         {1, "-C -tags"},
	"nice":       {0, "-n"},
	"nohup":      {},
	"op":         {1, "--env-file --account"},
	"podman":     container,
	"powershell": {0, "-ExecutionPolicy"},
	"pwsh":       {0, "-ExecutionPolicy"},
	"ssh":        {1, "-i -l -o -p -F -J"},
	"stdbuf":     {0, "-i -o -e"},
	"sudo":       {0, "-u --user -g --group -D --chdir"},
	"timeout":    {1, "-k -s"},
	"wsl":        {0, "-d --distribution -u --user --cd"},
}

// ProgramIndex returns where argv names the program that it starts in the end,
// behind any known launchers. That is len(argv) if it names none.
func ProgramIndex(argv []string) int {
	i := 0
	for i < len(argv) {
		l, ok := launchers[programName(argv[i])]
		if !ok {
			break
		}
		args := argv[i+1:]
		if l == container && len(args) > 0 && args[0] == "exec" {
			l.operands++ // the container's name
		}
		i += 1 + l.ownWords(args)
	}
	return i
}

// programName returns the name of the program at path, on any platform, without its extension.
func programName(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// ownWords counts the words at the start of args that are meant for l.
func (l launcher) ownWords(args []string) int {
	for i := 0; i < len(args); i++ {
		switch word := args[i]; {
		case slices.Contains(strings.Fields(l.valueOptions), word):
			i++
		case strings.HasPrefix(word, "-"), assignment().MatchString(word):
		case len(word) == 2 && word[0] == '/': // cmd's /c
		case l.operands > 0:
			l.operands--
		default:
			return i
		}
	}
	return len(args)
}
