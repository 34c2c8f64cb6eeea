package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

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

func TestWatchSeesWhatNodePtyStarts(t *testing.T) {
	node, _ := filepath.EvalSymlinks(testkit.Require(t, "node"))
	packages := filepath.Join(testkit.NodeProject(t, "e2e/testdata/node"), "node_modules")
	built := testkit.TempDir(t)
	if err := os.CopyFS(built+"/lib", os.DirFS(packages+"/node-pty/lib")); err != nil {
		t.Fatal(err)
	}
	// The package has no addon for Linux, and its own build would download Node's headers.
	const build = `mkdir -p build/Release && echo '{"main": "lib"}' > package.json && "$@" -o build/Release/pty.node`
	cmd := exec.Command("sh", "-c", build, "sh", testkit.Require(t, "g++"), "-shared", "-fPIC", "-DNAPI_CPP_EXCEPTIONS",
		"-I"+filepath.Dir(node)+"/../include/node", "-I"+packages+"/node-addon-api", packages+"/node-pty/src/unix/pty.cc")
	cmd.Dir = built
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	withEachSource(t, func(t *testing.T, source source) {
		t.Run("node", func(t *testing.T) {
			u := newHookUser(t, source.config())
			u.link(built, "code/node_modules/node-pty")
			u.wantStopped(u.node, "pty")
		})
	})
}

func TestWatchSeesWhatUvloopStarts(t *testing.T) {
	if exec.Command("/usr/bin/python3", "-c", "import uvloop").Run() != nil {
		testkit.Require(t, "python3-uvloop") // skips, or fails in CI
	}
	withEachSource(t, func(t *testing.T, source source) {
		t.Run("python", func(t *testing.T) {
			u := newHookUser(t, source.config())
			u.wantStopped(u.python, "uvloop_shell", "uvloop_exec")
		})
	})
}
