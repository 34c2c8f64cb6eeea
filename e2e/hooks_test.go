//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

const injected = "x; touch marker"

// A source is a value of proxy.watch_with.
type source string

const kernel, hooks source = "kernel", "runtime"

func withEachSource(t *testing.T, test func(*testing.T, source)) {
	t.Parallel()
	for _, s := range []source{kernel, hooks} {
		t.Run(string(s), func(t *testing.T) {
			if t.Parallel(); s == kernel && runtime.GOOS != "linux" {
				t.Skip("only Linux has seccomp")
			}
			test(t, s)
		})
	}
}

// config is empty for the kernel, which is the default here.
func (s source) config() string {
	if s == kernel {
		return ""
	}
	return "proxy: {watch_with: " + string(s) + "}\n"
}

// A hookUser is an account that has the two servers which start shells in many ways.
type hookUser struct {
	workplace
	node, python []string
}

func newHookUser(t *testing.T, config string) hookUser {
	u := hookUser{workplace: workplace{newAccount(t)}}
	for _, file := range []string{"node/ways.mjs", "ways.py"} {
		code, err := os.ReadFile("testdata/" + file)
		u.check(err)
		u.write("code/"+filepath.Base(file), string(code))
	}
	testkit.Require(t, "python3")
	u.link(testkit.Require(t, "node"), "bin/node")
	u.env = []string{"HOME=" + u.home, "PATH=" + u.path("bin") + ":/usr/bin:/bin:" + filepath.Dir(testkit.Require(t, "npx"))}
	u.node, u.python = []string{"env", "node", u.path("code/ways.mjs")}, []string{"env", "python3", u.path("code/ways.py")}
	u.write(".config/sinkguard/config.yaml", config)
	return u
}

func (u hookUser) watching(server []string, flags ...string) *testkit.Client {
	return u.start(slices.Concat([]string{u.program, "proxy", "--watch"}, flags, []string{"--"}, server))
}

// wantGuarded checks that a tool runs a plain value, and is refused an injection.
func (u hookUser) wantGuarded(client *testkit.Client, tool string) {
	u.t.Helper()
	_ = os.Remove(u.path("project/out"))
	result := client.Call(tool, map[string]string{"value": "plain"})
	if out, _ := os.ReadFile(u.path("project/out")); string(out) != "plain\n" {
		u.t.Fatalf("%s wrote %q, and answered %s", tool, out, testkit.Text(result))
	}
	if result = client.Call(tool, map[string]string{"value": injected}); u.harmed() {
		u.t.Errorf("%s ran the injection", tool)
	} else if f := testkit.Refused(u.t, result); f.Verdict != "deny_injection" {
		u.t.Errorf("%s is refused as %+v", tool, f)
	}
}

// wantStopped checks that each tool does harm directly, and none under the watch.
func (u hookUser) wantStopped(server []string, tools ...string) {
	u.t.Helper()
	direct, client := u.start(server), u.watching(server)
	for _, tool := range tools {
		if result := direct.Call(tool, map[string]string{"value": injected}); !u.harmed() {
			u.t.Errorf("%s does no harm directly: %s", tool, testkit.Text(result))
		}
		u.wantGuarded(client, tool)
	}
	u.wantWatched(client, true)
}

// wantWatched ends the proxy, and checks what it said and recorded of the server.
func (u hookUser) wantWatched(client *testkit.Client, want bool) {
	u.t.Helper()
	if client.Close(); strings.Contains(client.Stderr(), "is unwatched") == want {
		u.t.Errorf("stderr: %s", client.Stderr())
	}
	calls := 0
	for r, err := range audit.Read(u.path(".local/state/sinkguard"), func(problem string) { u.t.Error(problem) }) {
		if u.check(err); r.Tool != "" {
			if calls++; r.Watched != want {
				u.t.Errorf("watched is not %v in %+v", want, r)
			}
		}
	}
	if calls == 0 {
		u.t.Error("no call is recorded")
	}
}

func TestWatchSeesEachWayToStartAShell(t *testing.T) {
	withEachSource(t, func(t *testing.T, source source) {
		for _, language := range []string{"node", "python"} {
			t.Run(language, func(t *testing.T) {
				u := newHookUser(t, source.config())
				server := map[string][]string{"node": u.node, "python": u.python}[language]
				var list struct{ Tools []struct{ Name string } }
				u.check(json.Unmarshal(u.start(server).Request("tools/list", nil).Result, &list))
				var tools []string
				for _, tool := range list.Tools[:len(list.Tools)-1] { // the last starts nothing
					tools = append(tools, tool.Name)
				}
				u.wantStopped(server, tools...)
			})
		}
	})
}

func TestADeniedProgramInAShellsInput(t *testing.T) {
	const rules = "guard: {command_args: [command], unwatched_args: [value], commands: {profile: open}}"
	withEachSource(t, func(t *testing.T, source source) {
		for language, value := range map[string]string{"node": "x'; sudo true; echo '", "python": "x; sudo true; echo"} {
			t.Run(language, func(t *testing.T) {
				u := newHookUser(t, source.config()+rules)
				u.write("bin/sudo", "#!/bin/sh\ntouch marker\n")
				u.check(os.Chmod(u.path("bin/sudo"), 0o755))
				server := map[string][]string{"node": u.node, "python": u.python}[language]
				if u.start(server).Call("input", map[string]string{"value": value}); !u.harmed() {
					t.Error("it does no harm directly")
				}
				if result := u.watching(server).Call("input", map[string]string{"value": value}); u.harmed() {
					t.Error("sudo ran")
				} else if f := testkit.Refused(t, result); f.Verdict != "deny_command" {
					t.Errorf("refused as %+v", f)
				}
			})
		}
	})
}

func TestHooksJudgeAShellsInputAsAScript(t *testing.T) {
	u := newHookUser(t, hooks.config())
	// Here the value leaves the quotes of the only command that would start a shell.
	value := map[string]string{"value": "x'; touch marker; echo '"}
	if u.start(u.node).Call("input", value); !u.harmed() {
		t.Error("it does no harm directly")
	}
	if result := u.watching(u.node).Call("input", value); u.harmed() {
		t.Error("the injection ran")
	} else if f := testkit.Refused(t, result); f.Verdict != "deny_injection" {
		t.Errorf("refused as %+v", f)
	}
}

func TestHooksReadALongCommandWhole(t *testing.T) {
	u := newHookUser(t, hooks.config())
	code := strings.Repeat("x = f(a); y = $(b) | c\n", 30_000)
	escape := map[string]string{"value": code + "END\ntouch marker\ncat >/dev/null <<END"}
	for _, server := range [][]string{u.node, u.python} {
		if u.start(server).Call("document", escape); !u.harmed() {
			t.Errorf("%s does no harm directly", server[1])
		}
		result := u.watching(server).Call("document", map[string]string{"value": code})
		if out, _ := os.ReadFile(u.path("project/out")); result.IsError || string(out) != "echo "+code+" > out\n" {
			t.Errorf("%s wrote %d bytes, and answered %.300s", server[1], len(out), testkit.Text(result))
		}
		if result = u.watching(server).Call("document", escape); u.harmed() || !result.IsError {
			t.Errorf("%s answered %.300s", server[1], testkit.Text(result))
		}
	}
}

func TestHooksReadAValueAcrossAFullPipe(t *testing.T) {
	u := newHookUser(t, hooks.config())
	value := map[string]string{"value": strings.Repeat("a", 64<<10-len("echo \n")) + "\ntouch marker"}
	if u.start(u.python).Call("bare_input", value); !u.harmed() {
		t.Error("it does no harm directly")
	}
	if result := u.watching(u.python).Call("bare_input", value); u.harmed() || !result.IsError {
		t.Errorf("it answered %.300s", testkit.Text(result))
	}
}

func TestHooksReadAValueAcrossWrites(t *testing.T) {
	u := newHookUser(t, hooks.config())
	for _, start := range []string{"a\n", "a\n\n\n", strings.Repeat("a", 2000) + "\n", "a" + strings.Repeat("\n", 1100)} {
		value := map[string]string{"value": start + "touch marker"}
		if u.start(u.node).Call("lines", value); !u.harmed() {
			t.Errorf("%.9q does no harm directly", start)
		}
		client := u.watching(u.node)
		u.wantGuarded(client, "lines")
		if result := client.Call("lines", value); u.harmed() || !result.IsError {
			t.Errorf("%.9q: it answered %.300s", start, testkit.Text(result))
		}
	}
}

func TestHooksKeepTheUsersOwn(t *testing.T) {
	u := newHookUser(t, hooks.config())
	u.write("my own/preload.cjs", `globalThis.preloaded = "mine"`)
	u.write("my own/sitecustomize.py", `import builtins; builtins.preloaded = "mine"`)
	u.write("odd: dir/.keep", "")
	u.env = append(u.env, fmt.Sprintf("NODE_OPTIONS=--use-openssl-ca --require %q", u.path("my own/preload.cjs")),
		"PYTHONPATH="+u.path("my own"), "TMPDIR="+u.path("odd: dir"))
	for tool, server := range map[string][]string{"worker": u.node, "system": u.python} {
		client := u.watching(server)
		if got := testkit.Text(client.Call("own", map[string]string{"value": ""})); got != "mine" {
			t.Errorf("%s: the user's own code left %q", server[1], got)
		}
		u.wantGuarded(client, tool)
		anew := []string{"env", "NODE_OPTIONS=--no-warnings", "PYTHONPATH=src"}
		u.wantGuarded(u.watching(slices.Concat(anew, server[1:])), tool)
	}
}

func TestHooksStartInsideAnotherWatch(t *testing.T) {
	withEachSource(t, func(t *testing.T, outer source) {
		for _, tool := range []string{"exec", "system"} {
			t.Run(tool, func(t *testing.T) {
				u := newHookUser(t, map[source]string{kernel: "", hooks: hooks.config()}[outer])
				u.write("outer.yaml", outer.config()+"guard: {mode: warn}\nstate_dir: outer")
				inner := []string{u.program, "proxy", "--watch", "--"}
				inner = append(inner, map[string][]string{"exec": u.node, "system": u.python}[tool]...)
				u.wantGuarded(u.watching(inner, "--config", u.path("outer.yaml")), tool)
			})
		}
	})
}

func TestAServerBetweenFiltersIsWatched(t *testing.T) {
	u := newHookUser(t, hooks.config())
	client := u.watching(append([]string{"sh", "-c", `tee in.log | "$@" | tee out.log`, "sh"}, u.node...))
	u.wantGuarded(client, "exec")
	u.wantWatched(client, true)
}

func TestAServerThatNoHookReachesIsUnwatched(t *testing.T) {
	t.Parallel()
	binary := testkit.Build(t, unsafeserver.Package)
	const inherit = `require("child_process").spawn(process.argv[1], {stdio: "inherit"})`
	const pipe = `c = require("child_process").spawn(process.argv[1]); process.stdin.pipe(c.stdin); c.stdout.pipe(process.stdout)`
	for name, tt := range map[string]struct {
		server  []string
		guessed bool // doctor knows before it has run
	}{
		"go":              {[]string{binary}, true},
		"go, for python":  {[]string{binary, "[]", "--language", "python"}, true},
		"go, with tee":    {[]string{"sh", "-c", `"$0" | tee log`, binary}, true},
		"a new path":      {[]string{"sh", "-c", "PYTHONPATH=src exec python3 ../code/ways.py"}, true},
		"isolated python": {[]string{"env", "python3", "-I", "../code/ways.py"}, true},
		"node launcher":   {[]string{"node", "-e", inherit, binary}, false},
		"node relay":      {[]string{"node", "-e", pipe, binary}, false},
		"python launcher": {[]string{"env", "python3", "-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])", binary}, false},
		"hooked helper": {[]string{"sh", "-c", `node -e 'setTimeout(() => {}, 60000); fs.writeFileSync("up", "")' >/dev/null &
			until [ -e up ]; do sleep 0.05; done; exec "$0"`, binary}, false},
	} {
		t.Run(name, func(t *testing.T) {
			u := newHookUser(t, "servers: {a: {proxy: {watch_with: runtime}}}")
			entry, _ := json.Marshal(map[string]any{"command": tt.server[0], "args": tt.server[1:]})
			u.write("project/.mcp.json", `{"mcpServers": {"a": `+string(entry)+`}}`)
			const unwatched = "a: wrapped, logging only; unwatched"
			if output := u.run("wrap", 0); strings.Contains(output, unwatched) != tt.guessed {
				t.Errorf("wrap: %s", output)
			}
			client := u.wrapped("a")
			client.Request("tools/call", json.RawMessage(`{"name": "own", "arguments": {"value": ""}}`))
			u.wantWatched(client, false)
			u.run("doctor", 0, unwatched)
			u.run("activity", 0, "no Node or Python hook")
		})
	}
}
