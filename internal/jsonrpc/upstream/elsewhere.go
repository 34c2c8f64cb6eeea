package upstream

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/runner"
	"github.com/sinkguard/sinkguard/internal/text"
)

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
		case strings.ContainsAny(argv[0], " \t") && !isFile(argv[0]) && depth > 0: // as after cmd /c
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
			if script := readStart(path); depth > 0 && strings.HasPrefix(script, "#!") &&
				shellScript().MatchString(script) {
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

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readStart returns the first 16 KiB of a regular file, or "".
func readStart(path string) string {
	if !isFile(path) {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, 16<<10)
	n, _ := file.Read(data) // what could be read is enough for a guess
	return string(data[:n])
}
