//go:build unix

package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// Each program gives a shell one line and the start of a second, and the rest once the first has run.
var writers = map[string][]string{
	"node": {"-e", `sh = child_process.spawn("sh"); sh.stdin.write("echo go\ntouch cut");
		sh.stdout.once("data", () => sh.stdin.end("-whole; refused\n"))`},
	"python3": {"-c", `import subprocess as s; sh = s.Popen("sh", stdin=s.PIPE, stdout=s.PIPE, bufsize=0); ` +
		`sh.stdin.write(b"echo go\ntouch cut"); sh.stdout.readline(); sh.communicate(b"-whole; refused\n")`},
}

func TestARefusalDoesNotRunTheStartOfItsLine(t *testing.T) {
	for program, args := range writers {
		t.Run(program, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), testkit.Require(t, program), args...)
			cmd.Dir = t.TempDir()
			cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH")}
			var refused atomic.Bool
			s, err := Attach(cmd, func(r Request) Answer {
				if strings.Contains(r.Input, "touch cut-whole; refused") {
					refused.Store(true)
					return Refuse
				}
				return ShowInput
			})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if output, err := cmd.CombinedOutput(); err != nil || !refused.Load() {
				t.Fatalf("%v, refused: %v\n%s", err, refused.Load(), output)
			}
			if made, _ := filepath.Glob(filepath.Join(cmd.Dir, "cut*")); len(made) > 0 {
				t.Errorf("the shell made %q", made)
			}
		})
	}
}

// A server restarts its shell when a write fails, so the relay must not outlive that shell.
func TestAWriteToAnEndedShellFails(t *testing.T) {
	const script = `
import select, subprocess
sh = subprocess.Popen("sh", stdin=subprocess.PIPE, bufsize=0)
sh.stdin.write(b"exit\n")
sh.wait()
select.select([sh.stdin], [], [], 10)
sh.stdin.write(b"echo lost\n")`
	cmd := exec.CommandContext(t.Context(), testkit.Require(t, "python3"), "-c", script)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	s, err := Attach(cmd, func(Request) Answer { return ShowInput })
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), "BrokenPipeError") {
		t.Errorf("%v\n%s", err, output)
	}
}
