//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

const (
	pingRequest = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	// sayPong is shell for a mock's answer to pingRequest.
	sayPong = `echo '{"jsonrpc":"2.0","id":1,"result":{}}'`
)

// proxyArgv returns the command that guards upstream under a config.
func proxyArgv(t *testing.T, config string, flags []string, upstream ...string) []string {
	t.Helper()
	path := filepath.Join(testkit.TempDir(t), "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	return slices.Concat([]string{testkit.Binary(t), "proxy", "--config", path}, flags, []string{"--"}, upstream)
}

// proxyOfScript returns a proxy, run by an ordinary user, in front of a shell script.
func proxyOfScript(t *testing.T, config, script string, flags ...string) *exec.Cmd {
	t.Helper()
	argv := proxyArgv(t, config, flags, "sh", "-c", script)
	cmd := exec.Command(argv[0], argv[1:]...)
	testkit.NonRoot(t, cmd)
	return cmd
}

func wantInStderr(t *testing.T, c *testkit.Client, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(c.Stderr(), part) {
			t.Errorf("stderr lacks %q", part)
		}
	}
}

// await polls until done holds. Its limit detects a hang; it does not measure speed.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitStderr is wantInStderr for a proxy that still runs. One that exits waits only
// briefly for its own warnings.
func awaitStderr(t *testing.T, c *testkit.Client, parts ...string) {
	t.Helper()
	for _, part := range parts {
		await(t, part+" in stderr", func() bool { return strings.Contains(c.Stderr(), part) })
	}
}

// inGrace checks what an upstream gets only a fraction of a second for while the proxy
// stops. A busy machine may miss that now and then, and a broken proxy always does.
func inGrace(t *testing.T, try func() (problem string)) {
	t.Helper()
	var problem string
	for range 5 {
		if problem = try(); problem == "" {
			return
		}
	}
	t.Error(problem)
}

func TestProxyWarnsByDefault(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, proxyOfScript(t, "", "exec cat"))
	const call = `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t","arguments":{"repo":"secret; id"}}}`
	c.Send(call)
	if got := c.Next(); got != call {
		t.Errorf("the upstream got %s", got)
	}
	awaitStderr(t, c, "warn mode", "mode: deny", "screen_all_str_args: true", "deny_shell_metachar")
	if status := c.Close(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	if strings.Contains(c.Stderr(), "secret") {
		t.Error("stderr repeats a value")
	}
}

func TestProxyWarmsUpWhileTheSchemaLibraryIsInitialized(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(testkit.Binary(t), "--version")
	cmd.Env = append(testkit.Env(t), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	before, _, _ := strings.Cut(string(trace), "santhosh-tekuri/jsonschema")
	if err != nil || !strings.Contains(before, "internal/warmup") {
		t.Errorf("%v: %s", err, trace)
	}
}

func TestProxyFreeTextAndAudit(t *testing.T) {
	t.Parallel()
	state := testkit.TempDir(t)
	config := "state_dir: " + state + "\nguard: {screen_all_str_args: true}\nservers: {jq: {guard: {free_text_args: [filter]}}}"
	arguments := map[string]string{"filter": ".rows | length", "repo": "a/b"}

	plain := testkit.Start(t, proxyOfScript(t, config, "exec cat"))
	refusal := plain.Call("query", arguments)
	if f := testkit.Refused(t, refusal); f.Argument != "filter" || f.Token != "|" || !strings.Contains(testkit.Text(refusal), "free_text_args") {
		t.Errorf("refusal: %+v: %s", f, testkit.Text(refusal))
	}

	named := testkit.Start(t, proxyOfScript(t, config, "exec cat", "--name", "jq"))
	const call = `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"query","arguments":{"filter":".rows | length","repo":"a/b"}}}`
	named.Send(call)
	if got := named.Next(); got != call {
		t.Errorf("the upstream got %s", got)
	}
	arguments["repo"] = "a; id"
	if f := testkit.Refused(t, named.Call("query", arguments)); f.Argument != "repo" {
		t.Errorf("finding: %+v", f)
	}
	named.Send(`{"id":9,"method":"tools/call","params":{"name":"query"},"Params":{}}`)
	named.Await("9")

	named.Close()
	log, err := os.ReadFile(filepath.Join(state, "audit.jsonl"))
	if err != nil || strings.Count(string(log), `"server":"jq"`) != 3 || strings.Contains(string(log), ".rows") {
		t.Errorf("audit log: %v\n%s", err, log)
	}
}

func TestProxyRefusesToStart(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		config string
		flags  []string
		says   []string
	}{
		"unclosed bracket":   {"guard:\n  shell_args: [repo\n", nil, []string{"config.yaml:2"}},
		"misspelled key":     {"shell:\n  denny: [rm]\n", nil, []string{"config.yaml:2", "denny"}},
		"root without shell": {"", []string{"--root", "."}, []string{"--with-shell"}},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := proxyOfScript(t, tt.config, "touch started", tt.flags...)
			c := testkit.Start(t, cmd)
			if status := c.Wait(); status != 2 {
				t.Errorf("exit status %d", status)
			}
			wantInStderr(t, c, tt.says...)
			if _, err := os.Stat(filepath.Join(cmd.Dir, "started")); err == nil {
				t.Error("the upstream ran")
			}
		})
	}
}

func TestProxyKeepsEnvironmentAndDirectory(t *testing.T) {
	t.Parallel()
	const script = `printf '{"jsonrpc":"2.0","method":"env","params":["%s","%s","%s"]}\n' "$SHADE" "$(pwd -P)" "$(env | sort | cksum)"; read -r _ || :`
	proxied := proxyOfScript(t, "", script)
	proxied.Env = append(proxied.Env, "SHADE=teal", "PATH=/with space/bin:"+os.Getenv("PATH"))
	direct := exec.Command("sh", "-c", script)
	direct.Env, direct.Dir = proxied.Env, proxied.Dir
	got, want := testkit.Start(t, proxied).Next(), testkit.Start(t, direct).Next()
	if got != want || !strings.Contains(got, "teal") {
		t.Errorf("proxied: %s\ndirect:  %s", got, want)
	}
}

func TestProxySendsNoiseToStderr(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, proxyOfScript(t, "", `while read -r _; do
		head -c 1048576 /dev/zero | tr '\0' '#' >&2
		echo 'Listening on stdio'; echo; echo '{"level":"info","id":1}'; echo '[INFO] ready'; echo '[1]'
		`+sayPong+`; done`))
	for range 3 {
		c.Send(pingRequest)
		if line := c.Next(); !strings.Contains(line, `"result"`) {
			t.Fatalf("stdout has %q", line)
		}
	}
	awaitStderr(t, c, "Listening on stdio\n", `{"level":"info","id":1}`, "[INFO] ready", "[1]")
	c.Close()
	if n := strings.Count(c.Stderr(), "#"); n < 3<<20 {
		t.Errorf("%d bytes of the upstream's stderr arrived", n)
	}
}

func TestProxyReportsADeadUpstream(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ ending, says string }{
		"exits 7":            {"exit 7", "exit status 7"},
		"exits 0":            {"exit 0", "exit status 0"},
		"is killed":          {"kill -9 $$", "killed"},
		"child holds stdout": {"sleep 100 & exit 7", "exit status 7"},
		"closes stdout":      {"exec sleep 100 >&-", "closed its input or output"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inGrace(t, func() string {
				c := testkit.Start(t, proxyOfScript(t, "", "read -r _; echo 'no API key' >&2; "+tt.ending))
				c.Send(`{"jsonrpc":"2.0","id":18446744073709551617,"method":"initialize"}`)
				if reply := c.Await("18446744073709551617"); reply.Error == nil {
					t.Errorf("reply: %s", reply.Line)
				}
				if status := c.Wait(); status != 1 {
					t.Errorf("exit status %d", status)
				}
				wantInStderr(t, c, "no API key")
				if !strings.Contains(c.Stderr(), tt.says) {
					return "stderr lacks " + tt.says
				}
				return ""
			})
		})
	}
}

func TestProxyAnswersPipedInput(t *testing.T) {
	t.Parallel()
	// The last line has no end, and the mock answers only once its input closes.
	inGrace(t, func() string {
		cmd := proxyOfScript(t, "", `[ "$(cat; echo .)" = '`+pingRequest+`.' ] && `+sayPong)
		cmd.Stdin = strings.NewReader(pingRequest)
		if output, err := cmd.Output(); err != nil || !strings.Contains(string(output), `"result"`) {
			return fmt.Sprintf("%v: %s", err, output)
		}
		return ""
	})
}

func TestProxyLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	// A launcher without exec. Its server ignores the end of input and SIGTERM.
	const script = `sh -c 'trap ": >got-term" TERM
		echo "{\"jsonrpc\":\"2.0\",\"method\":\"pids\",\"params\":[$$,$PPID]}"
		for _ in $(seq 60); do sleep 1 & wait; done'; :`
	for name, signal := range map[string]syscall.Signal{
		"client leaves": 0, "TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inGrace(t, func() string {
				cmd := proxyOfScript(t, "", script)
				c := testkit.Start(t, cmd)
				var started struct{ Params []json.Number }
				if err := json.Unmarshal([]byte(c.Next()), &started); err != nil || len(started.Params) != 2 || !running(t, started.Params[0]) {
					t.Fatalf("the mock did not start: %v %v", started, err)
				}
				if signal == 0 {
					c.Close()
				} else if err := cmd.Process.Signal(signal); err != nil {
					t.Fatal(err)
				}
				c.Wait()
				for _, pid := range started.Params {
					await(t, "the end of process "+pid.String(), func() bool { return !running(t, pid) })
				}
				if _, err := os.Stat(filepath.Join(cmd.Dir, "got-term")); err != nil && signal != syscall.SIGKILL {
					return "the server was killed without a SIGTERM first"
				}
				return ""
			})
		})
	}
}

// running reports whether a process exists and is not a zombie.
func running(t *testing.T, pid json.Number) bool {
	t.Helper()
	n, err := pid.Int64()
	if err != nil {
		t.Fatal(err)
	}
	stat, _ := os.ReadFile("/proc/" + pid.String() + "/stat")
	return syscall.Kill(int(n), 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestProxyAnswersInPlaceOfAShellTool(t *testing.T) {
	t.Parallel()
	const config = "guard: {mode: deny}\nproxy: {shell_replaces: [run_command]}\nshell: {allow: [echo, tr], deny: [touch]}"
	const script = `while read -r _; do touch reached; ` + sayPong + `; done`
	state, root := testkit.TempDir(t), testkit.TempDir(t)
	cmd := proxyOfScript(t, "state_dir: "+state+"\n"+config, script, "--with-shell", "--root", root, "--name", "box")
	c := testkit.Start(t, cmd)
	if result := c.Call("run_command", map[string]string{"command": "echo abc | tr a-c x-z"}); result.IsError || !strings.Contains(testkit.Text(result), "xyz") {
		t.Errorf("an allowed pipeline: %s", testkit.Text(result))
	}
	if result := c.Call("run_command", map[string]string{"command": "touch reached"}); !result.IsError {
		t.Errorf("a denied command: %s", testkit.Text(result))
	}
	c.Close()
	for _, dir := range []string{cmd.Dir, root} {
		if _, err := os.Stat(filepath.Join(dir, "reached")); err == nil {
			t.Errorf("a marker appeared in %s", dir)
		}
	}
	log, err := os.ReadFile(filepath.Join(state, "audit.jsonl"))
	if err != nil || strings.Count(string(log), "\n") != 2 || !strings.Contains(string(log), "echo abc") {
		t.Errorf("want one audit record for each call: %v\n%s", err, log)
	}
}

func TestProxyNeverCallsAReplacedTool(t *testing.T) {
	t.Parallel()
	cmd := proxyOfScript(t, "proxy: {shell_replaces: [run_command]}", `while read -r _; do touch reached; `+sayPong+`; done`)
	c := testkit.Start(t, cmd)
	result := c.Call("run_command", map[string]string{"command": "ls"})
	if f := testkit.Refused(t, result); f.Verdict != "deny_command" || !strings.Contains(testkit.Text(result), "--with-shell") {
		t.Errorf("refusal: %+v: %s", f, testkit.Text(result))
	}
	c.Close()
	if _, err := os.Stat(filepath.Join(cmd.Dir, "reached")); err == nil {
		t.Error("the upstream got the call")
	}
}

func TestProxyFindsTheServerOnARelativePath(t *testing.T) {
	t.Parallel()
	argv := proxyArgv(t, "", nil, "local-server")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = testkit.TempDir(t), append(testkit.Env(t), "PATH=.")
	if err := os.Symlink(testkit.Require(t, "sh"), filepath.Join(cmd.Dir, "local-server")); err != nil {
		t.Fatal(err)
	}
	cmd.Args = append(cmd.Args, "-c", "read -r _; "+sayPong+"; read -r _ || :")
	c := testkit.Start(t, cmd)
	c.Send(pingRequest)
	if reply := c.Await("1"); reply.Error != nil {
		t.Errorf("reply: %s", reply.Line)
	}
}

func TestProxyGoesOnWhenNobodyReadsStderr(t *testing.T) {
	t.Parallel()
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = unread.Close(), stderr.Close() }()
	cmd := proxyOfScript(t, "", "exec cat")
	cmd.Path, cmd.Args = testkit.Require(t, "sh"), append([]string{"sh", "-c", `exec "$@" 2>&3`, "sh"}, cmd.Args...)
	cmd.ExtraFiles = []*os.File{stderr}
	c := testkit.Start(t, cmd)
	const call = `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t","arguments":{"a":";"}}}`
	const calls = 2000 // their warnings are more than a pipe holds
	c.Send(strings.Repeat(call+"\n", calls-1) + call)
	for range calls {
		if got := c.Next(); got != call {
			t.Fatalf("the upstream got %s", got)
		}
	}
	if status := c.Close(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}
