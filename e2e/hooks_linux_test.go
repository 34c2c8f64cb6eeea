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

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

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
				direct, client := u.start(server), u.watching(server)
				var list struct{ Tools []struct{ Name string } }
				u.check(json.Unmarshal(client.Request("tools/list", nil).Result, &list))
				for _, tool := range list.Tools[:len(list.Tools)-1] { // the last starts nothing
					if direct.Call(tool.Name, map[string]string{"value": injected}); !u.harmed() {
						t.Errorf("%s does no harm directly", tool.Name)
					}
					u.wantGuarded(client, tool.Name)
				}
				u.wantWatched(client, true)
			})
		}
	})
}

func TestHooksKeepTheUsersOwn(t *testing.T) {
	u := newHookUser(t, hooks.config())
	u.write("my own/preload.cjs", `globalThis.preloaded = "mine"`)
	u.write("my own/sitecustomize.py", `import builtins; builtins.preloaded = "mine"`)
	u.write("odd: dir/.keep", "")
	u.env = append(u.env, fmt.Sprintf("NODE_OPTIONS=--require %q", u.path("my own/preload.cjs")),
		"PYTHONPATH="+u.path("my own"), "TMPDIR="+u.path("odd: dir"))
	for tool, server := range map[string][]string{"exec": u.node, "system": u.python} {
		client := u.watching(server)
		if got := testkit.Text(client.Call("own", map[string]string{"value": ""})); got != "mine" {
			t.Errorf("%s: the user's own code left %q", server[1], got)
		}
		u.wantGuarded(client, tool)
	}
}

func TestHooksFollowLaunchers(t *testing.T) {
	t.Parallel()
	read := func(file string) string {
		code, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return string(code)
	}
	registry := pearRegistry(t, read("testdata/node/ways.mjs"), read("testdata/ways.py"))
	for launcher, tool := range map[string]string{"npx -y": "exec", "uvx": "system"} {
		for _, tier := range []string{"off", "required", "landlock"} {
			t.Run(launcher+"/"+tier, func(t *testing.T) {
				u := newHookUser(t, hooks.config()+"shell: {sandbox: "+tier+"}")
				u.write(".npmrc", "registry="+registry+"\nupdate-notifier=false\naudit=false\nnode-options=--no-warnings\n")
				u.write(".config/uv/uv.toml", `index-url = "`+registry+`/simple"`)
				if launcher == "uvx" {
					copyUV(t, u.path("bin"))
				}
				client := u.watching(append(strings.Fields(launcher), "pear", u.path("project")),
					fmt.Sprint("--confine=", tier != "off"))
				u.wantGuarded(client, tool)
				u.wantWatched(client, true)
			})
		}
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

func TestNodesHookIsPrivateAndOutlivesAKilledProxy(t *testing.T) {
	u := newHookUser(t, hooks.config())
	// The child leaves the process group, so that it is not killed with the server.
	u.write("code/child.cjs", `const fs = require("fs"), {spawnSync} = require("child_process");
		const before = spawnSync("true").status;
		console.log(JSON.stringify({jsonrpc: "2.0", method: "up", params: [process.argv[2], process.env.PYTHONPATH]}));
		const timer = setInterval(() => {
			if (!fs.existsSync("go")) return;
			clearInterval(timer);
			fs.writeFileSync("done", before + " " + spawnSync("touch", ["marker"]).error?.code);
		}, 10);
		setTimeout(process.exit, 60000).unref();`)
	client := u.spawn([]string{u.program, "proxy", "--watch", "--", "node", "-e",
		`child_process.spawn("node", ["../code/child.cjs", process.ppid], {detached: true, stdio: "inherit"})`})
	var up struct{ Params [2]json.RawMessage }
	u.check(json.Unmarshal([]byte(client.Next()), &up))
	var proxy int
	var dir string
	_, err := fmt.Sscanf(string(up.Params[0])+string(up.Params[1]), `"%d"%q`, &proxy, &dir)
	u.check(err)
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the hooks are in %v (%v)", info, err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	u.check(syscall.Kill(proxy, syscall.SIGKILL))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", proxy)); len(stat) == 0 || strings.Contains(string(stat), ") Z") {
			u.check(os.WriteFile(u.path("project/go"), nil, 0o644))
		}
		if done, _ := os.ReadFile(u.path("project/done")); len(done) > 0 {
			if string(done) != "0 EACCES" || u.harmed() {
				t.Errorf("the starts before and after gave %q", done)
			}
			return
		} else if time.Now().After(deadline) {
			t.Fatal("the child hangs")
		}
	}
}

// copyUV puts uv and uvx in dir, since an ordinary user may not reach the place where they are installed.
func copyUV(t *testing.T, dir string) {
	uvx := testkit.Require(t, "uvx")
	if output, err := exec.Command("cp", uvx, filepath.Dir(uvx)+"/uv", dir).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
}
