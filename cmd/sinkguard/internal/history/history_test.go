//go:build unix

package history_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/testkit"
)

// A project records calls as a server does, and runs the built command on them
// as an ordinary user.
type project struct {
	*testing.T
	home, root, state string
	dir               string // where the command runs
	audit             *zap.Logger
}

func newProject(t *testing.T) *project {
	t.Parallel()
	p := &project{T: t, home: testkit.TempDir(t)}
	p.root, p.state = filepath.Join(p.home, "project"), filepath.Join(p.home, ".local/state/sinkguard")
	p.dir = p.root
	p.must(os.MkdirAll(filepath.Join(p.root, "src"), 0o755))
	p.write("a.txt", "one\n")
	log, closeLog, err := audit.Open(p.state, 0)
	p.must(err)
	t.Cleanup(func() { _ = closeLog() })
	p.audit = log
	testkit.Give(t, p.home)
	return p
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) write(name, text string) {
	p.must(os.WriteFile(filepath.Join(p.root, name), []byte(text), 0o644))
}

func (p *project) wantContent(want string) {
	p.Helper()
	if got, err := os.ReadFile(filepath.Join(p.root, "a.txt")); string(got) != want {
		p.Errorf("a.txt holds %q (%v), want %q", got, err, want)
	}
}

// change runs a script under the journal alone, as a library user may.
func (p *project) change(script string) string {
	p.Helper()
	j, err := journal.Open(journal.Config{Root: p.root, StateDir: p.state, Brief: time.Hour})
	p.must(err)
	recording, err := j.Begin(p.Context(), journal.Call{Command: script, Dir: p.root})
	p.must(err)
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = p.root
	testkit.NonRoot(p, cmd)
	p.must(cmd.Run())
	change, err := recording.End()
	p.must(err)
	return change.ID
}

func (p *project) record(shell audit.Shell) {
	if shell.Root == "" {
		shell.Root = p.root
	}
	audit.ShellCall(p.audit, audit.Call{Tool: "execute_command"}, shell)
}

func (p *project) call(script string) string {
	id := p.change(script)
	p.record(audit.Shell{Command: script, Cwd: p.root, ExitCode: new(0), ChangeID: id})
	return id
}

// run checks the exit status and that the output says each thing in order. It
// returns stdout.
func (p *project) run(status int, args string, says ...string) string {
	p.Helper()
	for _, name := range []string{".local", ".config", "c.yaml"} {
		if _, err := os.Stat(filepath.Join(p.home, name)); err == nil {
			testkit.Give(p, filepath.Join(p.home, name))
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(testkit.Binary(p), strings.Split(args, " ")...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, []string{"HOME=" + p.home}, &stdout, &stderr
	testkit.NonRoot(p, cmd)
	_ = cmd.Run()
	all := stdout.String() + stderr.String()
	p.Logf("sinkguard %s\n%s", args, all)
	if got := cmd.ProcessState.ExitCode(); got != status {
		p.Errorf("status %d, want %d", got, status)
	}
	if strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }) {
		p.Errorf("control characters in %q", all)
	}
	for _, text := range says {
		var found bool
		if _, all, found = strings.Cut(all, text); !found {
			p.Fatalf("%q is missing or out of order", text)
		}
	}
	return stdout.String()
}

type object struct {
	Command, Verdict, Diff, Undoes string
	ChangeID                       string `json:"change_id"`
	ExitCode                       *int   `json:"exit_code"`
	Undone                         bool
	Writes                         []struct{ Path, Op string }
}

func (p *project) objects(args string) (list []object) {
	p.Helper()
	for line := range strings.Lines(p.run(0, args)) {
		var o object
		p.must(json.Unmarshal([]byte(line), &o))
		list = append(list, o)
	}
	return list
}

func TestLogJoinsCallsAndChanges(t *testing.T) {
	p := newProject(t)
	p.record(audit.Shell{Command: "grep x a.txt", Cwd: p.root + "/src", ExitCode: new(1)})
	p.record(audit.Shell{Command: "elsewhere", Root: p.root + "/src"})
	first := p.call("echo two > a.txt; mkdir d")
	p.record(audit.Shell{Command: "sudo id", Reason: "DISALLOWED_CMD", Detail: "sudo is denied"})
	second := p.change("rm a.txt")
	p.record(audit.Shell{Command: "touch old", ChangeID: "gone"})

	out := p.run(0, "log", "allow  exit 1\n    in src\n    $ grep x a.txt\n",
		"exit 0  change "+first, "modify  a.txt", "create  d/",
		"deny_command  DISALLOWED_CMD", "$ sudo id", "sudo is denied",
		"change "+second, "delete  a.txt", "change gone  (no longer in the journal)")
	if strings.Contains(out, "elsewhere") || strings.Count(out, "echo two") != 1 {
		t.Error("a call is listed twice, or is another workspace's")
	}
	if out := p.run(0, "log --diff "+first, "--- a/a.txt\n+++ b/a.txt\n", "-one\n+two\n"); strings.Contains(out,
		second) {
		t.Error("an ID does not select one change")
	}
	list := p.objects("log --json --diff")
	if len(list) != 5 || *list[0].ExitCode != 1 || list[0].Writes == nil || list[1].ChangeID != first ||
		list[2].Verdict != "deny_command" || list[3].Writes[0].Op != "delete" ||
		!strings.Contains(list[3].Diff, "-two\n") {
		t.Errorf("objects: %+v", list)
	}
}

func TestUndoWalksBackAndCanBeUndone(t *testing.T) {
	p := newProject(t)
	p.run(1, "undo", "nothing to undo in "+p.root)
	first, second := p.call("echo two > a.txt"), p.call("echo three > a.txt")
	p.run(1, "undo "+first, "nothing was undone", "a.txt", "--force "+first)
	p.wantContent("three\n")
	p.run(0, "undo", second, "$ echo three", "modify  a.txt")
	p.run(1, "undo "+second, "was undone by")
	p.run(0, "undo", first)
	p.wantContent("one\n")
	p.run(1, "undo", "nothing to undo")
	p.run(0, "log", first+"  (undone by ", "undo of "+second, "undo of "+first)

	list := p.objects("log --json")
	if len(list) != 4 || !list[0].Undone || list[3].Undoes != first {
		t.Fatalf("objects: %+v", list)
	}
	p.run(0, "undo "+list[3].ChangeID)
	p.wantContent("two\n")

	p.write("a.txt", "the user's\n")
	p.run(1, "undo")
	p.run(0, "undo --force")
	p.wantContent("one\n")
}

func TestModelTextStaysText(t *testing.T) {
	p := newProject(t)
	const text = "\x1b]0;x\a\r\u009b\u202e\x7f\n2026 forged"
	script := "echo '" + text + "' > '" + text + "'"
	p.call(script)
	p.record(audit.Shell{Command: text, Cwd: text, Reason: "SYNTAX", Detail: text, Error: text, JobID: text})
	p.record(audit.Shell{Path: text})
	p.write(text, "edited")
	for _, step := range []struct {
		status int
		args   string
	}{{0, "log"}, {0, "log --diff"}, {1, "undo"}, {0, "undo --force"}, {1, "undo " + text[:6]}} {
		if out := p.run(step.status, step.args, `\x1b`); strings.Contains(out, "\n2026 forged") {
			t.Errorf("%s: a line passes for a heading", step.args)
		}
	}
	if list := p.objects("log --json --diff"); list[0].Command != script || list[0].Writes[0].Path != text {
		t.Errorf("JSON does not keep the text: %+v", list[0])
	}
}

func TestAListingShortensWhatAnIDShowsInFull(t *testing.T) {
	p := newProject(t)
	id := p.call(strings.Repeat(":\n", 30) + "touch $(seq 10 39)")
	p.run(0, "log", "more bytes; see sinkguard log "+id, "create  29\n    … 10 more; see sinkguard log "+id)
	p.run(0, "log "+id, "> touch", "create  39")
}

func TestTheWorkspaceIsFound(t *testing.T) {
	p := newProject(t)
	if out := p.run(0, "log --json", "no calls are recorded"); out != "" {
		t.Errorf("stdout = %q", out)
	}
	id := p.call("touch new")
	p.dir = filepath.Join(p.root, "src")
	p.run(0, "log", id)
	p.record(audit.Shell{Command: "ls inner", Root: p.dir})
	p.run(0, "log", "ls inner")
	p.run(1, "undo", "nothing to undo in "+p.dir)

	p.dir = p.home
	p.run(2, "log", "--root")
	p.must(os.Symlink("project", filepath.Join(p.home, "link")))
	p.run(0, "log --root link/", "exit 0  change "+id)
	p.must(os.WriteFile(filepath.Join(p.home, "c.yaml"), []byte("shell: {root: ~/project}"), 0o644))
	p.run(0, "log --config c.yaml", id)
}

func TestMistakesAreNamed(t *testing.T) {
	p := newProject(t)
	p.call("echo two > a.txt")
	p.run(1, "log nope", `no change "nope"`)
	p.run(1, "undo ../nope", `no change "../nope"`)
	p.run(2, "undo ", "ID is empty")
	p.run(2, "undo --root=", "--root is empty")
	p.run(2, "undo --root missing", "missing is not a folder")
	p.run(2, "undo a b")
	p.wantContent("two\n")

	p.must(os.WriteFile(filepath.Join(p.state, audit.FileName), []byte(`{"time":"20`), 0o600))
	p.run(0, "log", "$ echo two", "skipped line 1")
}

func TestUndoBesideARunningServer(t *testing.T) {
	p := newProject(t)
	config := filepath.Join(p.home, "c.yaml")
	p.must(os.WriteFile(config, []byte("shell: {mirror_dir: .mirror}"), 0o644))
	testkit.Give(t, config)
	cmd := exec.Command(testkit.Binary(t), "serve", "--config", config)
	cmd.Dir, cmd.Env = p.root, []string{"HOME=" + p.home, "PATH=" + os.Getenv("PATH")}
	testkit.NonRoot(t, cmd)
	client := testkit.Start(t, cmd)
	client.Initialize()

	client.Call("execute_command", map[string]string{"command": "echo two > a.txt"})
	p.run(0, "undo --config "+config)
	p.wantContent("one\n")
	client.Call("write_file", map[string]string{"path": "a.txt", "content": "three\n"})
	p.run(0, "undo --config "+config)
	p.wantContent("one\n")

	if out := p.run(0, "log --config "+config, "$ echo two", "undo of", "write_file a.txt"); strings.Contains(out,
		"  .mirror/") {
		t.Error("the mirror is listed as a change")
	}
	if kept, err := os.ReadFile(filepath.Join(p.root,
		".mirror/a.txt")); !regexp.MustCompile(`(?s)two\n.*three\n`).Match(kept) {
		t.Errorf("the mirror holds %q (%v)", kept, err)
	}
}

func TestAnApprovalIsShownWithItsCall(t *testing.T) {
	p := newProject(t)
	audit.ApprovedInTerminal(p.audit, approval.Question{Command: "git push", Dir: p.root, Workspace: p.root},
		"k3fz7qw2ab")
	p.record(audit.Shell{Command: "git push", ExitCode: new(0), Approval: "once by terminal", ApprovalID: "k3fz7qw2ab"})
	if out := p.run(0, "log", "$ git push", "approval: once by terminal  k3fz7qw2ab"); strings.Count(out,
		"$ git push") != 1 {
		t.Error("the approval is listed as a call")
	}
	p.run(0, "log --json", `"approval":"once by terminal"`)
}
