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

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// An account is a user's home folder, with a project in it.
type account struct {
	t       *testing.T
	home    string
	program string
	env     []string
}

func newAccount(t *testing.T) *account {
	t.Parallel()
	return newSerialAccount(t)
}

func newSerialAccount(t *testing.T) *account {
	home := testkit.TempDir(t)
	a := &account{t: t, home: home, program: testkit.Binary(t), env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"}}
	a.write("project/README", "")
	return a
}

func (a *account) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *account) path(name string) string { return filepath.Join(a.home, name) }

func (a *account) write(name, text string) {
	a.check(os.MkdirAll(filepath.Dir(a.path(name)), 0o755))
	a.check(os.WriteFile(a.path(name), []byte(text), 0o644))
	testkit.Give(a.t, a.home)
}

func (a *account) link(target, name string) {
	a.check(os.MkdirAll(filepath.Dir(a.path(name)), 0o755))
	a.check(os.Symlink(target, a.path(name)))
}

func (a *account) read(name string) string {
	data, err := os.ReadFile(a.path(name))
	a.check(err)
	return string(data)
}

func (a *account) command(args ...string) *exec.Cmd {
	cmd := exec.Command(a.program, args...)
	cmd.Dir, cmd.Env = a.path("project"), a.env
	return cmd
}

// run runs sinkguard as an ordinary user, and checks its status and output.
func (a *account) run(args string, status int, parts ...string) string {
	a.t.Helper()
	cmd := a.command(strings.Fields(args)...)
	testkit.NonRoot(a.t, cmd)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		a.t.Fatalf("%s: %v, want status %d\n%s", args, err, status, output)
	}
	for _, part := range parts {
		if !strings.Contains(string(output), part) {
			a.t.Errorf("%s: output lacks %q:\n%s", args, part, output)
		}
	}
	return string(output)
}

// argv reads an entry with a strict parser, as a client would.
func (a *account) argv(name, server string) []string {
	type entries map[string]struct {
		Command string
		Args    []string
	}
	var config struct {
		Servers entries `json:"mcpServers" toml:"mcp_servers"`
	}
	unmarshal := json.Unmarshal
	if strings.HasSuffix(name, ".toml") {
		unmarshal = toml.Unmarshal
	}
	a.check(unmarshal([]byte(a.read(name)), &config))
	return append([]string{config.Servers[server].Command}, config.Servers[server].Args...)
}

func (a *account) backups() []string {
	paths, err := filepath.Glob(a.path(".local/state/sinkguard/backups/*.bak"))
	a.check(err)
	return paths
}

const oneServer = `{"mcpServers": {"a": {"command": "server", "args": []}}}`

func TestAWrappedServerStartsAndIsGuarded(t *testing.T) {
	a := newAccount(t)
	upstream, c := testkit.Build(t, unsafeserver.Package), unsafeserver.Cases()[0]
	const name = "--help; $(x) \"y\""
	a.write("project/rules.yaml", c.GuardYAML())
	a.write("project/.mcp.json", fmt.Sprintf(`{"mcpServers": {%q: {"command": %q}}}`, name, upstream))
	a.write(".codex/config.toml", fmt.Sprintf("[mcp_servers.%q]\ncommand = 'env %s'\n", name, upstream))
	a.run("wrap --no-watch --config rules.yaml", 0, name+": wrapped, blocking by the top-level rules only\n",
		"unwrap it before you share it")

	start := func(argv ...string) func(string) unsafeserver.Caller {
		return func(dir string) unsafeserver.Caller {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Dir, cmd.Env = dir, a.env
			testkit.NonRoot(t, cmd)
			client := testkit.Start(t, cmd)
			client.Initialize()
			return client.Call
		}
	}
	for _, file := range []string{"project/.mcp.json", ".codex/config.toml"} {
		c.Verify(t, start(upstream), start(a.argv(file, name)...))
	}
}

func TestWrapDoctorUnwrap(t *testing.T) {
	a := newAccount(t)
	const file, original = ".cursor/mcp.json", `{"mcpServers": {
  "video": {"command": "cmd", "args": ["/c", "npx", "-y", "mcp-ffmpeg"], "env": {"TOKEN": "s3cret"}},
  "no\u001btes${x}": {"command": "node", "args": ["/src/sinkguard", "x"], "disabled": true},
  "hosted": {"url": "https://example.com/mcp"},
  "shell": {"command": "sinkguard", "args": ["--config", "c.yaml", "serve"]},
  "mine": {"command": "sinkguard", "args": ["proxy", "--with-shell", "--", "x"]},
  "many": {"command": "sinkguard", "args": ["proxy", "--servers", "s.json"]},
  "launched": {"command": "cmd", "args": ["/c", "sinkguard.exe", "proxy", "--", "x"]}
}}`
	a.write(file, original)
	a.run("doctor", 0, "video: not wrapped", `Run "sinkguard wrap"`)

	output := a.run("wrap --dry-run", 0, "video: would be wrapped", `-  "video": {"command": "cmd"`,
		`"--preset", "mcp-ffmpeg"`)
	if _, err := os.Stat(a.path(".local/state/sinkguard/backups")); err == nil || a.read(file) != original ||
		strings.Contains(output, "s3cret") {
		t.Fatalf("the dry run wrote something, or showed a secret:\n%s", output)
	}

	modes := []string{"wrapped, blocking (preset mcp-ffmpeg)", `no\x1btes${x} (disabled): `, "wrapped, logging only",
		"sinkguard suggest"}
	a.run("wrap --no-watch", 0,
		append(modes, "(Cursor)", "hosted: skipped", "shell: skipped", "mine: already", "launched: already")...)
	want := []string{a.program, "proxy", "--name", "no\x1btes_{x}", "node", "/src/sinkguard", "x"}
	if got := a.argv(file, "no\x1btes${x}"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	wrapped := a.read(file)
	a.run("wrap", 0, "video: already wrapped, blocking")
	if a.read(file) != wrapped || len(a.backups()) != 1 {
		t.Error("wrapping twice changed something")
	}
	a.run("doctor", 0, modes...)
	a.write(".config/sinkguard/config.yaml", "guard: {shell_args: [repo]}")
	a.run("doctor", 0, "(disabled): wrapped, blocking by the top-level rules only\n")

	a.write(".config/sinkguard/config.yaml", "unknown: {}")
	a.run("unwrap", 0, "video: unwrapped", "mine: kept", "--with-shell", "many: kept", "launched: kept")
	if a.read(file) != original || len(a.backups()) != 2 {
		t.Errorf("%d backups, and:\n%s", len(a.backups()), a.read(file))
	}
}

func TestWrapKeepsLinkModeAndOwner(t *testing.T) {
	a := newAccount(t)
	a.write("dotfiles/mcp.json", oneServer)
	a.check(os.Chmod(a.path("dotfiles/mcp.json"), 0o640))
	a.link("../dotfiles/mcp.json", ".cursor/mcp.json")
	a.link("../dotfiles/mcp.json", ".gemini/settings.json")
	owner := func() string {
		info, err := os.Stat(a.path("dotfiles/mcp.json"))
		a.check(err)
		stat := info.Sys().(*syscall.Stat_t)
		return fmt.Sprint(info.Mode(), stat.Uid, stat.Gid)
	}
	before := owner()
	output, err := a.command("wrap").CombinedOutput() // as root, if the test is
	a.check(err)

	if _, err := os.Readlink(a.path(".cursor/mcp.json")); err != nil || owner() != before ||
		a.argv("dotfiles/mcp.json", "a")[0] != a.program {
		t.Errorf("%v; was %s, is %s\n%s", err, before, owner(), output)
	}
	if strings.Count(string(output), "  a: ") != 1 {
		t.Errorf("one file was reported twice:\n%s", output)
	}
	info, err := os.Stat(a.backups()[0])
	a.check(err)
	if saved, _ := os.ReadFile(a.backups()[0]); info.Mode() != 0o600 || string(saved) != oneServer {
		t.Errorf("the backup has mode %v and holds %s", info.Mode(), saved)
	}
}

func TestWrapKeepsAGroupThatTheUserIsNotIn(t *testing.T) {
	a := newAccount(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can make such a file")
	}
	const file, group = ".cursor/mcp.json", 4242
	a.write(file, oneServer)
	a.check(os.Chown(a.path(file), -1, group))
	a.check(os.Chmod(a.path(file), 0o640))
	a.run("wrap", 0, "a: wrapped")
	info, err := os.Stat(a.path(file))
	a.check(err)
	if gid := info.Sys().(*syscall.Stat_t).Gid; gid != group || info.Mode() != 0o640 ||
		a.argv(file, "a")[0] != a.program {
		t.Errorf("group %d, mode %v:\n%s", gid, info.Mode(), a.read(file))
	}
	a.check(os.Chmod(a.path(file), 0o440))
	if a.run("unwrap", 1, "permission denied"); len(a.backups()) != 1 {
		t.Errorf("a failed save left a backup: %q", a.backups())
	}
	a.check(os.Chmod(a.path(file), 0o640))
	if a.run("unwrap", 0); a.read(file) != oneServer {
		t.Errorf("got %s", a.read(file))
	}
}

func TestWrapKeepsHardLinksAndAttributes(t *testing.T) {
	a := newAccount(t)
	a.write("project/linked.json", oneServer)
	a.write("project/marked.json", oneServer)
	a.check(os.Link(a.path("project/linked.json"), a.path("other.json")))
	if err := unix.Setxattr(a.path("project/marked.json"), "user.note", []byte("mine"), 0); err != nil {
		t.Skip(err)
	}
	a.run("wrap linked.json marked.json", 0)
	_, err := unix.Getxattr(a.path("project/marked.json"), "user.note", nil)
	if err != nil || a.argv("project/marked.json", "a")[0] != a.program || a.argv("other.json", "a")[0] != a.program {
		t.Errorf("the attribute: %v; the other link holds %s", err, a.read("other.json"))
	}
}

func TestWrapGoesOnPastFailures(t *testing.T) {
	a := newAccount(t)
	const broken = "{\n\"mcpServers\": {\n\"a\" {}}}"
	a.write("project/broken.json", broken)
	a.write("project/good.json", oneServer)
	a.write("project/locked/mcp.json", oneServer)
	a.write("project/bad.yaml", "guard: {mode: maybe}")
	a.check(os.Chmod(a.path("project/locked"), 0o555))
	t.Cleanup(func() { _ = os.Chmod(a.path("project/locked"), 0o755) })

	a.run("wrap", 0, "No MCP client config found")
	a.run("wrap --config bad.yaml good.json", 2, "bad.yaml")
	a.run("wrap --config missing.yaml good.json", 2, "missing.yaml")
	output := a.run("wrap broken.json missing.json locked/mcp.json good.json", 1,
		"broken.json:3: ", "missing.json: ", "locked/mcp.json: cannot write")
	if strings.Count(output, "a: wrapped") != 1 || a.read("project/broken.json") != broken || len(a.backups()) != 1 {
		t.Errorf("want good.json done, and only that:\n%s", output)
	}
}

func TestWrapNamesPathsThatLast(t *testing.T) {
	a := newAccount(t)
	const file = ".claude.json"
	binary := a.program
	a.write(file, oneServer)
	a.write("xdg/sinkguard/config.yaml", "guard: {shell_args: [repo]}")
	a.env = append(a.env, "XDG_CONFIG_HOME="+a.path("xdg"))

	data, err := os.ReadFile(binary)
	a.check(err)
	a.write("go-build1/b001/exe/sinkguard", string(data))
	a.program = a.path("go-build1/b001/exe/sinkguard")
	a.check(os.Chmod(a.program, 0o755))
	a.run("wrap", 1, "go install")

	a.link(binary, "my bin/sinkguard")
	a.program = a.path("my bin/sinkguard")
	a.run("wrap", 0, "blocking")
	if got := a.argv(file, "a"); got[0] != a.program || !slices.Contains(got, a.path("xdg/sinkguard/config.yaml")) {
		t.Errorf("got %q", got)
	}

	a.check(os.Remove(a.program))
	a.program = binary
	a.run("wrap", 0, "already wrapped by", "is missing")
	a.run("unwrap", 0)
	if a.read(file) != oneServer {
		t.Errorf("got %s", a.read(file))
	}
}

func TestWrapFollowsAnEnvThatMovesTheConfig(t *testing.T) {
	a := newAccount(t)
	a.write(".config/sinkguard/config.yaml", "guard: {shell_args: [repo]}")
	elsewhere := testkit.TempDir(t)
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME"} {
		a.write(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {
			"new": {"command": "cat", "env": {%[1]q: %[2]q}},
			"old": {"command": %[3]q, "args": ["proxy", "--", "cat"], "env": {%[1]q: %[2]q}}}}`,
			variable, elsewhere, a.program))
		a.run("wrap --no-watch", 0, "new: wrapped, blocking", "old: already wrapped, logging only",
			"save it as "+elsewhere)

		cmd := a.command(a.argv(".cursor/mcp.json", "new")[1:]...)
		cmd.Env = append(slices.Clone(a.env), variable+"="+elsewhere)
		testkit.NonRoot(t, cmd)
		c := testkit.Start(t, cmd)
		c.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"repo":"a; id"}}}`)
		if line := c.Next(); !strings.Contains(line, "sinkguard/refusal") {
			t.Errorf("with its own %s, the server got %s", variable, line)
		}
	}
}

func TestWrapSaysWhatItCannotGuard(t *testing.T) {
	a := newAccount(t)
	const sandboxed = `{"servers": {"a": {"command": "x", "sandboxEnabled": true}}}`
	a.write("project/.vscode/mcp.json", sandboxed)
	for _, command := range []string{"wrap", "doctor"} {
		a.run(command, 0, "a: skipped: it runs in VS Code's sandbox")
	}
	if got := a.read("project/.vscode/mcp.json"); got != sandboxed {
		t.Errorf("got %s", got)
	}
	a.write("project/slip.json", `{"mcpservers": {"a": {"command": "x"}}}`)
	a.run("wrap slip.json", 1, "no servers in an object under mcpServers")
}
