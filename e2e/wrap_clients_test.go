//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

func TestNoServerGoesUnmentioned(t *testing.T) {
	a := newAccount(t)
	files := map[string]string{
		".config/opencode/opencode.json": `{"mcp": {"NAME": {"type": "local", "command": ["x", "y"]}}}`,
		".cline/data/settings/cline_mcp_settings.json": "" +
			`{"mcpServers": {"NAME": {"transport": {"type": "stdio", "command": "x"}}}}`,
		".config/goose/config.yaml": "extensions:\n  NAME:\n    cmd: x # mine\n    args:\n    - y\n",
		"project/.github/mcp.json":  `{"NAME": {"type": "local", "command": "x"}}`,
		".claude.json": fmt.Sprintf(`{"projects": {"/gone": {}, %q: {"mcpServers": {"NAME": {"command": "x"}}}}}`,
			a.path("other")),
	}
	for _, name := range []string{
		"other/.mcp.json", "project/.roo/mcp.json", "project/.kiro/settings/mcp.json", "project/.junie/mcp/mcp.json",
		".codeium/windsurf/mcp_config.json",
	} {
		files[name] = `{"mcpServers": {"NAME": {"command": "x"}}}`
	}
	var names []string
	for file, text := range files {
		names = append(names, fmt.Sprint("server", len(names)))
		files[file] = strings.Replace(text, "NAME", names[len(names)-1], 1)
		a.write(file, files[file])
	}
	count := func(command, outcome string, want int) {
		t.Helper()
		if output := a.run(command, 0); strings.Count(output, ": "+outcome) != want {
			t.Errorf("%s: want %d times %q in\n%s", command, want, outcome, output)
		}
	}
	count("doctor", "not wrapped", len(files))
	count("wrap --server server3", "wrapped", 1)
	count("doctor", "not wrapped", len(files)-1)
	count("wrap", "wrapped", len(files)-1)
	count("unwrap --server server4 --server server5", "unwrapped", 2)
	count("doctor", "wrapped", len(files)-2)
	a.run("unwrap --server sevrer1", 1, `no server is named "sevrer1"; did you mean "server1"?`)
	a.run("unwrap", 0)
	for file, text := range files {
		if got := a.read(file); got != text {
			t.Errorf("%s is now\n%s", file, got)
		}
	}
}

func TestEachServerHasOneTrueStatus(t *testing.T) {
	a := newAccount(t)
	if err := intercept.Available(); err != nil {
		t.Skip(err)
	}
	a.write(".config/sinkguard/config.yaml",
		"servers:\n  typo: {guard: {shel_args: [a]}}\n  ruled: {guard: {shell_args: [a]}}")
	a.write(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {
		"plain": {"command": "cat"}, "ruled": {"command": "cat"},
		"boxed": {"command": "docker", "args": ["run", "-i", "mcp/git"]},
		"far": {"command": "ssh", "args": ["host", "server"]},
		"bridged": {"command": "npx", "args": ["-y", "mcp-remote", "https://example.test/mcp"]},
		"released": {"command": %[1]q,
			"args": ["proxy", "--name", "released", "--watch", "--", "docker", "run", "-i", "x"]},
		"typo": {"command": %[1]q, "args": ["proxy", "--name", "typo", "--watch", "--", "cat"]}}}`, a.program))
	statuses := []string{
		"plain: wrapped, blocks injections\n", "ruled: wrapped, blocking; the watch also blocks injections\n",
		"boxed: wrapped, logging only; it runs in a container",
		"far: wrapped, logging only; it runs on another machine",
		"bridged: wrapped, logging only; it runs behind", "wrapped, but it cannot start", `did you mean "shell_args"`,
	}
	if output := a.run("wrap", 1, statuses...); strings.Count(output, "blocks injections") != 2 {
		t.Errorf("got\n%s", output)
	}
	a.run("doctor", 2, append(statuses, "released: wrapped, logging only; it runs in a container")...)
	a.run(strings.Join(a.argv(".cursor/mcp.json", "typo")[1:], " "), 2, "shel_args")
	a.run(strings.Join(a.argv(".cursor/mcp.json", "plain")[1:], " "), 0, `the server "typo" cannot start`)
}

func TestAWrappedEntryStartsUnderInspector(t *testing.T) {
	a := newAccount(t)
	inspector := nodeScript(t, "node_modules/@modelcontextprotocol/inspector-cli/build/cli.js")
	server := testkit.Build(t, unsafeserver.Package)
	a.write("project/mcp.json", fmt.Sprintf(`{"mcpServers": {"new": {"command": "env", "args": ["-u", "X", %q]},
		"released": {"command": %q, "args": ["proxy", "--name", "released", "--", %[1]q]}}}`, server, a.program))
	a.run("wrap mcp.json", 0)
	list := func(name string) string {
		args := slices.Concat(inspector[1:], strings.Fields("--cli --config mcp.json --method tools/list --server"),
			[]string{name})
		cmd := exec.CommandContext(t.Context(), inspector[0], args...)
		cmd.Dir, cmd.Env = a.path("project"), append(testkit.Env(t), "HOME="+testkit.TempDir(t))
		output, _ := cmd.CombinedOutput() // what it prints tells
		return string(output)
	}
	if output := list("new"); !strings.Contains(output, unsafeserver.Cases()[0].Tool) {
		t.Errorf("got\n%s", output)
	}
	if output := list("released"); !strings.Contains(output, "Method is required") {
		t.Errorf(`this Inspector does not mishandle "--":\n%s`, output)
	}

	// For other clients an entry of the first release goes on working.
	cmd := a.command(a.argv("project/mcp.json", "released")[1:]...)
	testkit.NonRoot(t, cmd)
	testkit.Start(t, cmd).Initialize()
	a.run("unwrap mcp.json", 0, "new: unwrapped", "released: unwrapped")
}

func TestWrapDoesNotConfineAServerAwayFromItsData(t *testing.T) {
	a := newAccount(t)
	if err := sandbox.Probe().CanConfine(); err != nil {
		t.Skip(err)
	}
	const modules = ".npm/_npx/1f/node_modules/"
	a.write(".cursor/mcp.json", `{"mcpServers": {"memory": {"command": "npx", "args": ["-y", "@a/memory@2"]}}}`)
	a.write(modules+"@a/memory/index.js", "")
	a.write(modules+".package-lock.json", "{}")
	a.run("wrap --confine --dry-run", 0, "and confined")
	time.Sleep(20 * time.Millisecond) // file times are coarse
	a.write(modules+"@a/memory/graph.jsonl", "{}")
	a.run("wrap --confine --dry-run", 0, "--confine is left off for memory", "graph.jsonl")
}

func TestWrapRecommendsAndAddsConfine(t *testing.T) {
	a := newAccount(t)
	if err := sandbox.Probe().CanConfine(); err != nil {
		t.Skip(err)
	}
	const file = ".cursor/mcp.json"
	a.write("secret", "s3cret")
	original := `{"mcpServers": {
		"dc": {"command": "npx", "args": ["-y", "@wonderwhy-er/desktop-commander"]},
		"my-shell": {"command": "sh", "args": ["-c", "echo started >&2; cat $HOME/secret >&2; exec cat"]},
		"notes": {"command": "npx", "args": ["-y", "notes"]},
		"files": {"command": "npx", "args": ["-y", "files", "--root=~"]},
		"boxed": {"command": "docker", "args": ["run", "-i", "shell"]}}}`
	a.write(file, original)
	start := func() string {
		cmd := a.command(a.argv(file, "my-shell")[1:]...)
		testkit.NonRoot(t, cmd)
		output, _ := cmd.CombinedOutput() // what it prints tells
		return string(output)
	}
	recommended := []string{"--confine --server dc", "--confine --server my-shell"}
	if output := a.run("wrap", 0, recommended...); strings.Count(output, "--confine") != 2 {
		t.Errorf("got\n%s", output)
	}
	if output := start(); !strings.Contains(output, "s3cret") {
		t.Errorf("unconfined: %s", output)
	}
	a.run("wrap --confine --server my-shell", 0, "my-shell: wrapped and confined, ")
	if output := start(); !strings.Contains(output, "started") || strings.Contains(output, "s3cret") {
		t.Errorf("confined: %s", output)
	}
	a.run("doctor", 0, "my-shell: wrapped and confined", "notes: wrapped, ", "--confine --server dc")
	a.run("unwrap --server notes", 0)
	a.run("wrap --confine", 0, "notes: wrapped and confined, ", "--confine is left off for boxed",
		"whole home directory")
	a.run("doctor", 0, "files: wrapped and confined (but it is given ~, so it has your whole home directory)")
	if a.run("unwrap", 0); a.read(file) != original {
		t.Errorf("got %s", a.read(file))
	}
}
