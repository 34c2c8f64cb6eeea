//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// A person is an ordinary user with a config, a state directory and a working directory.
type person struct {
	t                  *testing.T
	dir, state, config string
	env                []string
}

func newPerson(t *testing.T, config string) *person {
	home := testkit.TempDir(t)
	p := &person{t, testkit.TempDir(t), filepath.Join(home, "state"), filepath.Join(home, "config.yaml"), testkit.Env(t)}
	p.edit(config)
	return p
}

func (p *person) edit(config string) {
	p.t.Helper()
	if err := os.WriteFile(p.config, []byte("state_dir: "+p.state+"\n"+config), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

func (p *person) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Binary(p.t), append([]string{name, "--config", p.config}, args...)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	testkit.NonRoot(p.t, cmd)
	return cmd
}

// run returns what a command prints, and fails the test if that lacks a part.
func (p *person) run(line string, status int, parts ...string) string {
	p.t.Helper()
	words := strings.Fields(line)
	cmd := p.command(words[0], words[1:]...)
	output, _ := cmd.CombinedOutput()
	missing := slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(string(output), part) })
	if cmd.ProcessState.ExitCode() != status || len(missing) > 0 {
		p.t.Fatalf("%s: %v, lacks %q:\n%s", line, cmd.ProcessState, missing, output)
	}
	return string(output)
}

type finding struct {
	ID, Server, Tool, Argument, Verdict, Why string
	Time                                     time.Time
	Count                                    int
	Excerpts                                 []string
}

func (p *person) activity(flags ...string) (findings []finding) {
	p.t.Helper()
	output, err := p.command("activity", append(flags, "--json")...).Output()
	if err != nil {
		p.t.Fatalf("activity: %v", err)
	}
	for line := range strings.Lines(string(output)) {
		var f finding
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			p.t.Fatalf("%v in %s", err, line)
		}
		findings = append(findings, f)
	}
	return findings
}

func (p *person) latest() finding {
	p.t.Helper()
	findings := p.activity()
	if len(findings) == 0 {
		p.t.Fatal("activity shows nothing")
	}
	return findings[len(findings)-1]
}

// holders returns the files in the state directory that hold text.
func (p *person) holders(text string) (paths []string) {
	_ = filepath.WalkDir(p.state, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// answersAll is a server that answers each request with an empty tool result.
var answersAll = []string{"--", "sh", "-c",
	`while read -r line; do id=${line#*\"id\":}; echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},\"result\":{\"content\":[]}}"; done`}

func TestFalseAlarmIsMendedInTheRunningProxy(t *testing.T) {
	t.Parallel()
	c := unsafeserver.Cases()[0]
	p := newPerson(t, "guard: {mode: deny, screen_all_str_args: true}")
	config, _ := os.ReadFile(p.config)
	client := testkit.Start(t, p.command("proxy", "--name", "issues", "--", testkit.Build(t, unsafeserver.Package)))
	client.Initialize()

	harmless := map[string]string{c.Argument: c.Clean, "filter": ".rows | length"}
	for range 3 {
		testkit.Refused(t, client.Call(c.Tool, harmless))
	}
	f := p.latest()
	if len(p.activity()) != 1 || f.Server != "issues" || f.Tool != c.Tool || f.Argument != "filter" || f.Count != 3 ||
		f.Verdict != "deny_shell_metachar" || !slices.Equal(f.Excerpts, []string{".rows | length"}) || f.Time.IsZero() {
		t.Fatalf("activity shows %+v", p.activity())
	}
	p.run("activity", 0, f.ID, "issues > "+c.Tool+" > filter", "3 times", "│ .rows | length", "approve --always")
	p.run("doctor", 0, "3 refused")
	p.run("log", 0, "sinkguard activity")
	if others := p.activity("--server", "other"); others != nil {
		t.Errorf("another server has %+v", others)
	}

	p.run("approve "+f.ID, 1, "--always", "no longer screened")
	testkit.Refused(t, client.Call(c.Tool, harmless))
	kept := p.run("approve --always "+f.ID, 0, "issues:", c.Tool+":", "free_text_args: [filter]", "gives up")
	if result := client.Call(c.Tool, harmless); result.IsError {
		t.Fatalf("still refused: %s", testkit.Text(result))
	}
	testkit.Refused(t, client.Call("another_tool", harmless))
	attack := client.Call(c.Tool, map[string]string{"filter": ".rows | length", c.Argument: c.Injection})
	if found := testkit.Refused(t, attack); found.Argument != c.Argument || unsafeserver.Marked(t, p.dir) {
		t.Errorf("the injection was refused as %+v", found)
	}
	if wire, _ := json.Marshal(attack); strings.Contains(string(wire)+client.Stderr(), p.latest().ID) {
		t.Errorf("the model got the injection's id: %s", wire)
	}
	if text := testkit.Text(attack); !strings.Contains(text, "sinkguard activity --config "+p.config) {
		t.Errorf("the refusal does not say where to look: %s", text)
	}
	check := p.command("check", "--name", "issues")
	check.Stdin = strings.NewReader(`{"tool":"` + c.Tool + `","arguments":{"filter":"a | b"}}`)
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("check does not follow the kept rule: %s", output)
	}
	if now, _ := os.ReadFile(p.config); string(now) != string(config) {
		t.Errorf("the config became %s", now)
	}

	rule := regexp.MustCompile(`--drop (\w+)`).FindStringSubmatch(kept)[1]
	p.run("approve --always", 0, rule, "free_text_args: [filter]")
	p.run("approve --drop "+rule, 0, "Dropped")
	testkit.Refused(t, client.Call(c.Tool, harmless))
	p.run("approve --always", 0, "No rules")
	p.run("approve --drop "+rule, 1, "no rule is kept")
}

func TestLogPointsToActivityOutsideAWorkspace(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "")
	p.dir = "/"
	p.run("log", 2, "sinkguard activity")
}

func TestKeptCommandRules(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "guard: {command_args: [line], commands: {allow: [ls], ask: [git push], deny: [sudo]}}")
	client := testkit.Start(t, p.command("proxy", answersAll...))
	passes := func(tool, line string) bool { return !client.Call(tool, map[string]string{"line": line}).IsError }
	for _, line := range []string{"git push origin", "ls && date -u"} {
		if passes("run", line) {
			t.Fatalf("%s passes with no rule", line)
		}
		p.run("approve --always "+p.latest().ID, 0, "allow: [")
		if !passes("run", line) || passes("other", line) {
			t.Errorf("the rule for %s does not hold for just its tool", line)
		}
	}
	for _, line := range []string{"sudo date", "date > f", "'*'", "$x"} {
		if passes("run", line) {
			t.Errorf("%s passes", line)
		}
		p.run("approve --always "+p.latest().ID, 1, "no kept rule")
	}
	if passes("run", "rm f") {
		t.Error("another command passes")
	}
}

func TestExcerptsArePrivateInertAndExpire(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "guard: {mode: deny, screen_all_str_args: true, tools: {prose: {mode: warn}}}")
	client := testkit.Start(t, p.command("proxy", answersAll...))
	client.Call("prose", map[string]string{"body": "unrefused; text"})
	padding := strings.Repeat("x", 5000)
	client.Call("edit", map[string]any{"a.b": []any{"fine", map[string]string{"new": padding + "tell-tale;\x1b[2J\u202e" + padding}}})
	f := p.latest()
	if shown := p.run("activity", 0, `tell-tale;\x1b[2J\u202e`, "not refused"); len(shown) > 1500 || strings.Contains(shown, "\x1b") {
		t.Errorf("activity prints %q", shown)
	}
	holders := p.holders("tell-tale")
	if len(holders) != 1 || strings.Contains(holders[0], "audit") || p.holders("unrefused") != nil {
		t.Fatalf("values are in %q and %q", holders, p.holders("unrefused"))
	}
	if info, err := os.Stat(holders[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the note is %v, %v", info, err)
	}
	p.run("approve --always "+f.ID, 0, "free_text_args: [a.b]")

	old := time.Now().Add(-4 * 24 * time.Hour)
	if err := os.Chtimes(holders[0], old, old); err != nil {
		t.Fatal(err)
	}
	if later := p.latest(); later.ID != f.ID || later.Excerpts != nil || p.holders("tell-tale") != nil {
		t.Errorf("four days on, activity shows %+v", later)
	}
}

func TestActivityFollowsARotatingLog(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "audit: {max_size: 16KiB}\nguard: {shell_args: [v]}")
	client := testkit.Start(t, p.command("proxy", answersAll...))
	follow := p.command("activity", "--follow", "--json")
	out, _ := follow.StdoutPipe()
	if err := follow.Start(); err != nil {
		t.Fatal(err)
	}
	stop := time.AfterFunc(time.Minute, func() { _ = follow.Process.Kill() })
	defer func() { stop.Stop(); _ = follow.Process.Signal(os.Interrupt); _ = follow.Wait() }()
	lines := bufio.NewScanner(out)
	for want := 10; want <= 40; want += 10 {
		for range 10 {
			client.Call("t", map[string]string{"v": "a;b"})
		}
		var f finding
		for f.Count < want && lines.Scan() {
			_ = json.Unmarshal(lines.Bytes(), &f)
		}
		if f.Count != want {
			t.Fatalf("after %d refusals it shows %+v", want, f)
		}
	}
}

func TestCheckFollowsTheToolFilter(t *testing.T) {
	a := newAccount(t)
	a.write("config.yaml", "proxy: {tools: {deny: [exec]}}")
	check := a.command("check", "--config", filepath.Join(a.home, "config.yaml"))
	check.Stdin = strings.NewReader(`{"tool":"list"}` + "\n" + `{"tool":"exec"}`)
	output, _ := check.CombinedOutput()
	if first, second, _ := strings.Cut(string(output), "\n"); !strings.Contains(first, `"allowed":true`) ||
		!strings.Contains(second, "left out by proxy.tools") {
		t.Errorf("got %s", output)
	}
}
