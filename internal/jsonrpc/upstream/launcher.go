package upstream

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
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

const (
	inContainer = "in a container"
	remotely    = "on another machine"
	bridged     = "behind a network bridge"
)

// places says where the server runs that each of these programs or packages connects to.
var places = map[string]string{
	"docker": inContainer, "podman": inContainer, "nerdctl": inContainer, "finch": inContainer,
	"container": inContainer, "docker-compose": inContainer, "kubectl": inContainer, "oc": inContainer,
	"thv": inContainer, "toolbox": inContainer, "distrobox": inContainer, "devcontainer": inContainer,
	"ssh": remotely, "plink": remotely, "autossh": remotely, "tsh": remotely, "wsl": remotely, "limactl": remotely,
	"mcp-remote": bridged, "mcp-remote-client": bridged, "mcp-proxy": bridged, "supergateway": bridged,
	"socat": bridged, "nc": bridged, "ncat": bridged, "websocat": bridged,
}

var (
	shells = strings.Fields("sh bash dash zsh ksh fish")

	packageName = text.LazyRegexp(`(?:^npm:|node_modules/|^)([\w.-]+?)(?:[@=][^/]*)?(?:$|/dist/)`)
	separator   = text.LazyRegexp(`[;&|\n]+`)
	shellScript = text.LazyRegexp(`^#!.*\b(?:ba|da|z|k)?sh\b`)
)

// Elsewhere returns where the server that argv starts really runs, as in "in a container", if that is not
// among this process's descendants. The watch cannot see into such a server. Otherwise it returns "".
//
// It looks behind launchers and package runners, and into "sh -c" and a shell script that is the command.
func Elsewhere(argv []string) string { return elsewhere(argv, 3) }

func elsewhere(argv []string, depth int) string {
	for len(argv) > 0 {
		name := programName(argv[0])
		l, launches := launchers[name]
		switch {
		case places[name] != "":
			return places[name]
		case strings.ContainsAny(argv[0], " \t") && readStart(argv[0]) == "" && depth > 0: // as after cmd /c
			return inScript(argv[0], depth-1)
		case launches:
			argv = argv[1+l.ownWords(argv[1:]):]
		case runner.Ecosystem(name) != "", name == "exec":
			argv = runnerOperands(argv[1:])
			if len(argv) > 0 {
				if m := packageName().FindStringSubmatch(strings.ReplaceAll(argv[0], `\`, "/")); m != nil {
					argv = append([]string{strings.ReplaceAll(m[1], "_", "-")}, argv[1:]...)
				}
			}
		case slices.Contains(shells, name):
			i := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
			if i == 0 || depth == 0 {
				return ""
			}
			return inScript(cmp.Or(readStart(argv[i]), argv[i]), depth-1)
		case len(argv) > 3 && slices.Contains(argv[1:len(argv)-2], "--"): // an unknown launcher, and a command line
			argv = argv[slices.Index(argv[1:], "--")+2:]
		default:
			path, _ := exec.LookPath(argv[0])
			if script := readStart(path); depth > 0 && shellScript().MatchString(script) {
				return inScript(script, depth-1)
			}
			return ""
		}
	}
	return ""
}

// afterServer matches what a script may do once its server has ended.
var afterServer = text.LazyRegexp(`^\s*(#|(fi|done|esac|exit|\d|(docker|podman)\b.* (stop|rm|down|kill))\b|})`)

// inScript goes by a script's last command and by each "exec", since a server's launcher ends in the server.
func inScript(script string, depth int) (place string) {
	for _, command := range separator().Split(strings.ReplaceAll(script, "\\\n", " "), -1) {
		words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(command))
		if len(words) == 0 || afterServer().MatchString(command) {
			continue
		}
		if place = elsewhere(slices.Concat([]string{"env"}, words), depth); place != "" && words[0] == "exec" {
			break
		}
	}
	return place
}

func runnerOperands(args []string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || runner.IsVerb(args[0])) {
		if len(args) > 1 && runner.TakesValue(args[0]) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// readStart returns as much of a regular file as a guess needs, or "".
func readStart(path string) string { return string(workspace.ReadRegular(path, 16<<10)) }
