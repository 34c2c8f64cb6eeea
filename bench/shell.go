//go:build linux

package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var shellCases = []benchCase{
	{"shell/echo", shellCase("echo hi", "hi\n", 0.4)},
	{"shell/ls", shellCase("ls", "pkg9\n", 1)},
	{"shell/pipeline", shellCase("cat f | grep x | wc -l", "50\n", 1)},
	{"shell/stream", shellCase("head -c 300000000 /dev/zero | cat | wc -c", "300000000\n", 1.3)},
	{"shell/write", shellCase("echo $RANDOM > out; echo done", "done\n", noTarget)},
}

func shellCase(script, output string, limit float64) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		ours := r.serve().trial(execute(script), succeeded, escaped(output))
		return compare("`execute_command`: `"+script+"`", ours, "`bash -c`", r.bash(script, output), limit)
	}
}

// escaped returns ASCII text as it stands inside a JSON string.
func escaped(text string) string { return strings.Trim(strconv.Quote(text), `"`) }

// succeeded is in the reply to a command that ran and exited with 0.
const succeeded = `"exit_code":0`

func (r *rig) serve() *server { return r.connect(r.path("sinkguard"), "serve", "--root", r.workspace) }

func execute(script string) []byte {
	return toolCall("execute_command", fmt.Sprintf(`{"command":%q}`, script))
}

// bash collects both outputs of a new shell, as a tool without a guard would.
func (r *rig) bash(script, output string) trial {
	return func() (elapsed, error) {
		cmd := r.command("bash", "-c", script)
		start := time.Now()
		stdout, err := cmd.Output()
		took := since(start)
		if err != nil {
			return 0, fmt.Errorf("bash: %w", err)
		}
		return took, expect(stdout, output)
	}
}
