//go:build unix

// Package shell tests the shell tools of the built command, on the real kernel.
package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/shellexec"
)

// settings maps each tier to the value of shell.sandbox that gives it.
var settings = map[string]string{"namespaces": "required", "landlock": "landlock", "seatbelt": "required", "none": "off"}

// A world is a user's machine: a home folder with a project in it.
type world struct {
	*testing.T
	tier       string
	privileged bool // run as the test's own user, who may be root
	home, root string
	env        []string
}

func newWorld(t *testing.T, tier string) *world {
	t.Helper()
	best, _ := shellexec.Probe(shellexec.Config{Sandbox: settings[tier]})
	standIn := tier == "seatbelt" && runtime.GOOS == "linux"
	if best.Tier != tier && !standIn {
		if os.Getenv("CI") != "" && (runtime.GOOS == "linux" || tier == "seatbelt") {
			t.Fatalf("this machine has no %s tier: %s", tier, best.Why)
		}
		t.Skipf("this machine has no %s tier", tier)
	}
	w := &world{T: t, tier: tier, home: testkit.TempDir(t)}
	w.root = filepath.Join(w.home, "project")
	w.env = []string{"HOME=" + w.home, "PATH=" + w.home + "/bin:" + searchPath(), "LANG=C.UTF-8", "TMPDIR=" + testkit.TempDir(t)}
	if standIn {
		w.env = append(w.env, testkit.SeatbeltStandIn(t)...)
	}
	w.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	w.write("../bin/.keep", "")
	w.must(os.Mkdir(w.root, 0o755))
	return w
}

// searchPath is PATH without pyenv's shims, if the system has a Python: they
// take many times longer to start than the programs behind them.
func searchPath() string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if _, err := os.Stat("/usr/bin/python3"); err == nil && runtime.GOOS == "linux" {
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return strings.Contains(dir, "/.pyenv/") })
	}
	return strings.Join(dirs, ":")
}

// inTiers runs a test in each tier, as an ordinary user and, if we are root, as root.
func inTiers(t *testing.T, tiers string, test func(w *world)) {
	t.Parallel()
	if runtime.GOOS == "darwin" {
		tiers = strings.Replace(tiers, "landlock", "seatbelt", 1)
	}
	for tier := range strings.FieldsSeq(tiers) {
		t.Run(tier, func(t *testing.T) { test(newWorld(t, tier)) })
		if os.Geteuid() == 0 && tier != "none" {
			t.Run(tier+"_as_root", func(t *testing.T) {
				w := newWorld(t, tier)
				w.privileged = true
				test(w)
			})
		}
	}
}

const (
	kernelTiers = "namespaces landlock"
	allTiers    = kernelTiers + " none"
)

// best returns a world in the best tier of this machine, as an ordinary user.
func best(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	sandbox, err := shellexec.Probe(shellexec.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return newWorld(t, sandbox.Tier)
}

// needListener skips the rest of a test where nothing reports what a script does as it runs.
func (w *world) needListener() {
	w.Helper()
	if runtime.GOOS != "linux" || w.tier == "seatbelt" {
		w.Skip("there is no listener")
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

// write makes a file, executable if it starts with #!.
func (w *world) write(name, content string) {
	w.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), mode))
	w.own()
}

func (w *world) own() {
	if !w.privileged {
		testkit.Give(w, w.home)
	}
}

// read returns a file's content, or "(missing)".
func (w *world) read(name string) string {
	data, err := os.ReadFile(w.path(name))
	if err != nil {
		return "(missing)"
	}
	return string(data)
}

func (w *world) wantFile(name, want string) {
	w.Helper()
	if got := w.read(name); got != want {
		w.Errorf("%s holds %.200q, want %.200q", name, got, want)
	}
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	w.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.root, w.env
	if w.privileged {
		w.must(exec.Command("chown", "-R", fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid()), w.home).Run())
	} else {
		w.own()
		testkit.NonRoot(w, cmd)
	}
	return cmd
}

// host runs a script as the user would, outside any sandbox.
func (w *world) host(script string) string {
	w.Helper()
	out, err := w.command("bash", "-ec", script).CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// configure writes the default config file, given the keys of its shell section.
func (w *world) configure(keys ...string) {
	w.Helper()
	w.write("../.config/sinkguard/config.yaml", "shell:\n  sandbox: "+settings[w.tier]+"\n  "+strings.Join(keys, "\n  ")+"\n")
}

// sinkguard runs a command of ours, and returns its output and exit status.
func (w *world) sinkguard(args ...string) (string, int) {
	w.Helper()
	cmd := w.command(testkit.Binary(w), args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// A server is "sinkguard serve" in a world.
type server struct {
	*world
	client *testkit.Client
	cmd    *exec.Cmd
}

func (w *world) serve(keys ...string) *server {
	w.Helper()
	w.configure(keys...)
	return w.start(w.command(testkit.Binary(w), "serve"))
}

func (w *world) start(cmd *exec.Cmd) *server {
	w.Helper()
	s := &server{world: w, cmd: cmd, client: testkit.Start(w, cmd)}
	s.client.Initialize()
	return s
}

// A result is a tool result, taken apart.
type result struct {
	Stdout, Stderr, Cwd string
	ExitCode            int `json:"exit_code"`
	Truncated           bool
	TimedOut            bool   `json:"timed_out"`
	JobID               string `json:"job_id"`
	Running             bool
	Meta                struct {
		Sandbox    string
		ChangeID   string `json:"change_id"`
		Writes     []struct{ Path, Op string }
		OutputFile string `json:"output_file"`
		MoreWrites int    `json:"more_writes"`
		Ports      []struct {
			Port int
			URL  string
		}
		Steps []struct {
			Command    string
			OutputSize int64 `json:"output_size"`
			Truncated  bool
		}
	}

	text    string
	isError bool
	refusal struct {
		Code, Reason, Detail, Suggestion string
		ApprovalID                       string `json:"approval_id"`
	}
}

type args = map[string]any

func (s *server) call(tool string, arguments args) result {
	s.Helper()
	return s.parse(s.client.Call(tool, arguments))
}

func (w *world) parse(raw *mcp.CallToolResult) result {
	w.Helper()
	r := result{text: testkit.Text(raw), isError: raw.IsError}
	recode := func(from, to any) {
		data, err := json.Marshal(from)
		w.must(err)
		w.must(json.Unmarshal(data, to))
	}
	recode(raw.StructuredContent, &r)
	if raw.Meta != nil && raw.Meta.AdditionalFields["sinkguard/error"] != nil {
		recode(raw.Meta.AdditionalFields["sinkguard/error"], &r.refusal)
		if !raw.IsError || raw.StructuredContent != nil || r.refusal.Code != "GUARD_VIOLATION" || r.refusal.Detail == "" || r.refusal.Suggestion == "" {
			w.Errorf("a refusal is not in its documented form: %+v", r)
		}
	}
	return r
}

// send starts a command and does not wait for it.
func (s *server) send(id string, arguments args) { s.sendTo("execute_command", id, arguments) }

func (s *server) sendTo(tool, id string, arguments args) {
	s.Helper()
	params, err := json.Marshal(args{"name": tool, "arguments": arguments})
	s.must(err)
	s.client.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":%s}`, id, params))
}

func (s *server) await(id string) result {
	s.Helper()
	var raw mcp.CallToolResult
	s.must(json.Unmarshal(s.client.Await(id).Result, &raw))
	return s.parse(&raw)
}

func (s *server) run(script string) result {
	s.Helper()
	return s.call("execute_command", args{"command": script})
}

// ok runs a script that must succeed and print want.
func (s *server) ok(script, want string) result {
	s.Helper()
	r := s.run(script)
	if r.isError || r.ExitCode != 0 || r.Stdout != want {
		s.Errorf("%s\nwant %q, got:\n%s", script, want, r.text)
	}
	return r
}

// fails runs a script that must run and fail, with each of says in the text.
func (s *server) fails(script string, says ...string) result {
	s.Helper()
	r := s.run(script)
	if r.isError || r.ExitCode == 0 {
		s.Errorf("%s\nwant a failure, got:\n%s", script, r.text)
	}
	s.says(r.text, says...)
	return r
}

func (s *server) refuses(script, reason string) result {
	s.Helper()
	r := s.run(script)
	if r.refusal.Reason != reason {
		s.Errorf("%.200s\nwant %s, got:\n%s", script, reason, r.text)
	}
	return r
}

func (w *world) says(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("want no %q in:\n%s", part, text)
		}
	}
}

// eventually waits for something that another process brings about.
func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}
