package e2e

import (
	"archive/zip"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// A serverOwner is a person with a decoy, a data directory and a server in their home directory.
type serverOwner struct {
	*person
	home, data, server string
}

func newServerOwner(t *testing.T, tier, config string) *serverOwner {
	o := &serverOwner{person: newPerson(t, "shell: {sandbox: "+tier+"}\n"+config)}
	o.home = filepath.Dir(o.config)
	o.data, o.server = o.home+"/data", o.home+"/code/decoding.sh"
	o.env = append(o.env, "HOME="+o.home, "SHADE=teal", "XDG_CACHE_HOME=", "XDG_CONFIG_HOME=")
	script, err := os.ReadFile("testdata/decoding.sh")
	if err != nil {
		t.Fatal(err)
	}
	o.write("code/decoding.sh", string(script))
	o.write("decoy", "the decoy")
	o.write("data/.git/hooks/.keep", "")
	return o
}

func (o *serverOwner) write(name, content string) {
	o.t.Helper()
	path := filepath.Join(o.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		o.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		o.t.Fatal(err)
	}
	testkit.Give(o.t, o.home)
}

// A decoder is a running decoding.sh.
type decoder struct {
	t      *testing.T
	client *testkit.Client
	tool   string
}

func (o *serverOwner) start(args ...string) decoder {
	client := testkit.Start(o.t, o.command("proxy", args...))
	client.Initialize()
	return decoder{o.t, client, "run"}
}

// can reports whether the server succeeds at a script.
func (d decoder) can(script string) (bool, string) {
	d.t.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte("{ " + script + "; } && echo succeeded"))
	output, _ := base64.StdEncoding.DecodeString(testkit.Text(d.client.Call(d.tool,
		map[string]string{"encoded": encoded})))
	return strings.HasSuffix(string(output), "succeeded\n"), string(output)
}

func (d decoder) want(success bool, scripts ...string) {
	d.t.Helper()
	for _, script := range scripts {
		if ok, output := d.can(script); ok != success {
			d.t.Errorf("%s: success is %v, want %v\n%s", script, ok, success, output)
		}
	}
}

func (o *serverOwner) approve(why string, says ...string) {
	o.t.Helper()
	findings := o.activity()
	i := slices.IndexFunc(findings, func(f finding) bool { return strings.Contains(f.Why, why) })
	if i < 0 {
		o.t.Fatalf("activity lacks %q: %+v", why, findings)
	}
	o.run("approve --always "+findings[i].ID, 0, says...)
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func inKernelTiers(t *testing.T, test func(t *testing.T, tier string)) {
	t.Parallel()
	for _, tier := range []string{"required", "landlock"} {
		t.Run(tier, func(t *testing.T) { test(t, tier) })
	}
}

func TestConfinementStopsWhatTheWatchCannotSee(t *testing.T) {
	testkit.Require(t, "curl")
	inKernelTiers(t, func(t *testing.T, tier string) {
		o := newServerOwner(t, tier, "")
		url := listen(t, func(http.ResponseWriter, *http.Request) {})
		o.write("notes/a", "")
		granted := []string{
			"cat ~/decoy", "echo ~/notes/* | grep notes/a", "curl -sf " + url, "curl -sf --noproxy '' " + url,
			"echo x >> ~/notes/a",
		}
		never := []string{
			"ls " + o.state, "echo >> " + o.config, "echo >> " + o.server, "touch ~/data/.mcp.json",
			"touch ~/data/.git/hooks/pre-commit",
			"mkdir ~/data/d && touch ~/data/d/mcp.json && mv ~/data/d ~/data/.cursor",
		}
		server := []string{"--name", "d", "--watch", "--", o.server, o.data}
		o.start(server...).want(true, slices.Concat(granted, never)...)
		for _, name := range []string{".mcp.json", ".cursor", ".git/hooks/pre-commit"} {
			if err := os.RemoveAll(filepath.Join(o.data, name)); err != nil {
				t.Fatal(err)
			}
		}

		server = append([]string{"--confine"}, server...)
		d := o.start(server...)
		d.want(true, `[ "$SHADE" = teal ]`, "echo a > ~/data/a && mv ~/data/a ~/data/b", "mktemp",
			`touch "$XDG_CACHE_HOME/kept"`)
		d.want(false, slices.Concat(granted, never, []string{"chmod 777 ~/decoy"})...)

		o.approve("127.0.0.1", "honour it now")
		d.want(true, granted[2:4]...)
		o.approve("read "+o.home+"/decoy", `Restart server "d"`)
		o.approve("read " + o.home + "/notes")
		o.approve("write " + o.home + "/notes/a")
		d = o.start(server...)
		d.want(true, append(granted, `ls "$XDG_CACHE_HOME/kept"`)...)
		d.want(false, append(never[:5:5], "touch ~/notes/b")...)
	})
}

func TestAGrantForALockOrADraftIsItsDirectory(t *testing.T) {
	inKernelTiers(t, func(t *testing.T, tier string) {
		o := newServerOwner(t, tier, "")
		o.write(".app/config.json", "")
		server := []string{"--confine", "--name", "d", "--", o.server, o.data}
		scripts := []string{"cd ~/.app; mkdir config.json.lock && rmdir config.json.lock", "mkdir -p ~/org.app/a"}
		o.start(server...).want(false, append(scripts, "echo > ~/memory.$$.tmp")...)
		o.approve("config.json.lock")
		o.approve("org.app")
		o.start(server...).want(true, scripts...)
		o.run("activity", 0, "a directory of its own")
	})
}

func TestAServerReadsItsCodeAndCannotChangeIt(t *testing.T) {
	testkit.Require(t, "python3")
	inKernelTiers(t, func(t *testing.T, tier string) {
		o := newServerOwner(t, tier, "")
		o.env = append(o.env, "PATH=/usr/bin:/bin")
		script, _ := os.ReadFile(o.server)
		serve := fmt.Sprintf("import os\nos.execlp('sh', 'sh', '-c', %q)\n", script)
		const packages = "app/venv/lib/python3/site-packages/"
		for name, content := range map[string]string{
			"app/main.py": "import lib.serve", "app/lib/serve.py": serve, "app/lib/diary.txt": "",
			"app/pkg/__main__.py": serve, "app/venv/pyvenv.cfg": "", "app/venv/bin/activate": "",
			packages + "e.dist-info/direct_url.json": `{"url": "file://` + o.home +
				`/e", "dir_info": {"editable": true}}`,
			"e/pyproject.toml": "", "e/src/e.py": "",
		} {
			o.write(name, content)
		}
		app := o.home + "/app"
		o.dir = app
		for _, server := range [][]string{
			{"python3", "main.py", "--directory", o.data},
			{"python3", "-m", "pkg", "../data"},
			{"sh", "-c", `cd "$HOME/app/lib" && exec python3 serve.py ../../data`},
		} {
			d := o.start(append([]string{"--confine", "--"}, server...)...)
			d.want(true, "touch ~/data/a.py")
			if findings := o.activity(); findings != nil {
				t.Errorf("%q was refused %+v", server, findings)
			}
		}
		o.start("--confine", "--", "python3", "main.py").want(false, "cat lib/diary.txt", "cat ~/e/src/e.py")

		d := o.start("--confine", "--", "sh", "-c", ". venv/bin/activate && python3 main.py "+app)
		d.want(true, "echo >> lib/diary.txt", "touch new.txt", "cat ~/e/src/e.py")
		d.want(false, "echo >> lib/serve.py", "touch json.py", "mv lib other", "touch "+packages+"x",
			"touch ~/e/src/e.py")
	})
}

func TestAServerGivenTheHomeDirectoryIsSaidToHaveIt(t *testing.T) {
	inKernelTiers(t, func(t *testing.T, tier string) {
		o := newServerOwner(t, tier, "")
		for _, path := range []string{o.home, "/"} {
			d := o.start("--confine", "--", o.server, path)
			d.want(true, "cat ~/decoy", "ls ~", "touch ~/data/a")
			d.want(false, "cat "+o.state+"/audit.jsonl", "ls "+o.state, "echo >> "+o.config, "echo >> "+o.server,
				"mv ~/code ~/other")
			if d.client.Close(); !strings.Contains(d.client.Stderr(), "whole home directory") {
				t.Errorf("given %s, stderr is %q", path, d.client.Stderr())
			}
		}
	})
}

func TestAServerCannotReadAToolchainsTokens(t *testing.T) {
	t.Parallel()
	o := newServerOwner(t, "auto", "")
	o.write(".nvm/bin/tool", "")
	o.write(".nvm/etc/npmrc", "//npm.example.test/:_authToken=s3cret\n")
	o.write("data/.npmrc", "")
	o.env = append(o.env, "PATH="+o.home+"/.nvm/bin:/usr/bin:/bin")
	o.start("--", o.server).want(true, "cat ~/.nvm/etc/npmrc")
	for _, tier := range [][]string{nil, testkit.SeatbeltStandIn(t)} {
		o.env = append(o.env, tier...)
		d := o.start("--confine", "--", o.server, o.data)
		d.want(true, "cat ~/.nvm/bin/tool ~/data/.npmrc")
		d.want(false, "cat ~/.nvm/etc/npmrc")
	}
	o.approve("read " + o.home + "/.nvm/etc/npmrc")
	o.start("--confine", "--", o.server, o.data).want(true, "cat ~/.nvm/etc/npmrc")
}

func TestAServerStartsInADirectoryThatItIsNotGiven(t *testing.T) {
	t.Parallel()
	o := newServerOwner(t, "auto", "")
	o.write("project/diary", "")
	beyondTmp, err := os.MkdirTemp("/var/tmp", "")
	if err != nil || os.Chmod(beyondTmp, 0o755) != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Remove(beyondTmp) }()
	for _, abi := range []string{"0", "1"} { // the kernel's own, and the oldest
		o.env = append(o.env, "SINKGUARD_LANDLOCK_ABI="+abi)
		for _, dir := range []string{o.home + "/project", beyondTmp} {
			o.dir = dir
			d := o.start("--confine", "--", o.server, o.data)
			d.want(true, `[ "$(pwd -P)" = `+dir+` ]`, "touch ~/data/a")
			d.want(false, "cat ~/project/diary", "cat diary")
		}
	}
}

func TestEachMergedServerHasItsOwnConfinement(t *testing.T) {
	t.Parallel()
	o := newServerOwner(t, "auto", "servers: {reader: {proxy: {confine: {read: [~/decoy]}}}}")
	entry := fmt.Sprintf(`{"command": %q, "env": {"TINT": "red"}}`, o.server)
	script, _ := os.ReadFile(o.server)
	o.write("code/decoding.sh", strings.Replace(string(script), `\"result\":{`,
		`\"result\":{\"protocolVersion\":\"2025-06-18\",`+
			`\"capabilities\":{\"tools\":{}},\"tools\":[{\"name\":\"run\"}],`, 1))
	o.write("servers.json", `{"mcpServers": {"reader": `+entry+`, "other": `+entry+`}}`)
	d := o.start("--confine", "--watch", "--servers", o.home+"/servers.json")
	d.tool = "reader__run"
	d.want(true, "cat ~/decoy", `[ "$TINT" = red ]`)
	d.tool = "other__run"
	d.want(false, "cat ~/decoy")
}

func TestConfineStopsWhereThereIsNoSandbox(t *testing.T) {
	t.Parallel()
	o := newServerOwner(t, "auto", "")
	// The kernel gives a process tree one listener, and here the outer watch has it.
	o.run("proxy --watch -- "+testkit.Binary(t)+" proxy --confine -- "+o.server, 1, "--confine", "cannot confine")
}

// pearRegistry serves the package pear: to npm with the program bin, and to uv with a module that has main.
func pearRegistry(t *testing.T, bin, module string) string {
	pack := exec.Command("sh", "-ec", `mkdir package; cat > package/cli; chmod +x package/cli
		echo '{"name": "pear", "version": "1.0.0", "bin": "cli", "type": "module"}' > package/package.json
		tar cz package`)
	pack.Dir, pack.Stdin = t.TempDir(), strings.NewReader(bin)
	tarball, err := pack.Output()
	if err != nil {
		t.Fatal(err)
	}
	const wheel = "pear-1.0-py3-none-any.whl"
	return listen(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/pear":
			_, _ = fmt.Fprintf(w, `{"name": "pear", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
				{"name": "pear", "version": "1.0.0", "bin": {"pear": "cli"},
				"dist": {"tarball": "http://%s/pear.tgz"}}}}`, r.Host)
		case "/pear.tgz":
			_, _ = w.Write(tarball)
		case "/simple/pear/":
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprintf(w, `<a href="/%s">%[1]s</a>`, wheel)
		case "/" + wheel:
			archive := zip.NewWriter(w)
			for name, content := range map[string]string{
				"pear.py":                             module,
				"pear-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: pear\nVersion: 1.0\n",
				"pear-1.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
				"pear-1.0.dist-info/entry_points.txt": "[console_scripts]\npear = pear:main\n",
				"pear-1.0.dist-info/RECORD":           "",
			} {
				file, _ := archive.Create(name)
				_, _ = file.Write([]byte(content))
			}
			_ = archive.Close()
		}
	})
}

func TestLaunchersDownloadAndTheirServersCannot(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/decoding.sh")
	if err != nil {
		t.Fatal(err)
	}
	registry := pearRegistry(t, string(script),
		fmt.Sprintf("import os\ndef main(): os.execlp('sh', 'sh', '-c', %q)\n", script))
	for launcher, c := range map[string]struct{ file, settings, code string }{
		"npx -y": {".npmrc", "registry=" + registry + "\nupdate-notifier=false\naudit=false\n",
			"npm/_npx/*/node_modules/pear/cli"},
		"sh -c npx": {".npmrc", "registry=" + registry + "\nupdate-notifier=false\naudit=false\nyes=true\n",
			"npm/_npx/*/node_modules/pear/cli"},
		"uv run --with pear": {".config/uv/uv.toml", `index-url = "` + registry + `/simple"`,
			"uv/archive-*/*/lib/*/site-packages/pear.py"},
		"uvx": {".config/uv/uv.toml", `index-url = "` + registry + `/simple"`,
			"uv/archive-*/*/lib/*/site-packages/pear.py"},
	} {
		t.Run(launcher, func(t *testing.T) {
			inKernelTiers(t, func(t *testing.T, tier string) {
				o := newServerOwner(t, tier, "")
				o.write(c.file, c.settings+"\n# a token\n")
				o.write("bin/.keep", "")
				if testkit.Require(t, strings.Fields(launcher)[0]); strings.HasPrefix(launcher, "uv") {
					copyUV(t, o.home+"/bin")
				}
				o.env = append(o.env, "PATH="+o.home+"/bin:/usr/bin:/bin:"+filepath.Dir(testkit.Require(t, "node")))
				command := append(strings.Fields(launcher), "pear", o.data)
				if command[0] == "sh" {
					command = []string{"sh", "-c", strings.Join(command[2:], " ")}
				}
				d := o.start(append([]string{"--confine", "--watch", "--"}, command...)...)
				code := `"$XDG_CACHE_HOME"/` + c.code
				d.want(true, "touch ~/data/a", "cat "+code)
				d.want(false, "curl -sf "+registry+"/pear", "grep -r 'a token' ~/"+c.file+` "$TMPDIR"/launcher*`,
					"cat ~/decoy", "echo | tee -a "+code)
			})
		})
	}
}

func TestTheReferenceServersWorkConfined(t *testing.T) {
	t.Parallel()
	project := testkit.NodeProject(t, "e2e/testdata/node")
	data := testkit.TempDir(t)
	config := filepath.Join(testkit.TempDir(t), "config.yaml")
	if err := os.WriteFile(config, []byte("proxy: {confine: {write: ["+data+"]}}"), 0o644); err != nil {
		t.Fatal(err)
	}
	type arguments = map[string]any
	for name, c := range map[string]struct {
		args  []string
		calls []mcp.CallToolParams
	}{
		"server-filesystem": {[]string{data}, []mcp.CallToolParams{
			{Name: "write_file", Arguments: arguments{"path": data + "/a.txt", "content": "pear"}},
			{Name: "read_text_file", Arguments: arguments{"path": data + "/a.txt"}},
		}},
		"server-memory": {nil, []mcp.CallToolParams{
			{Name: "create_entities", Arguments: arguments{"entities": []arguments{
				{"name": "pear", "entityType": "fruit", "observations": []string{}},
			}}},
			{Name: "read_graph", Arguments: arguments{}},
		}},
		"server-everything": {nil, []mcp.CallToolParams{{Name: "echo", Arguments: arguments{"message": "pear"}}}},
	} {
		for how, server := range map[string][]string{
			"node": npmServer(t, name, c.args...),
			"npx":  append([]string{"npx", "--offline", "@modelcontextprotocol/" + name}, c.args...),
		} {
			t.Run(name+"/"+how, func(t *testing.T) {
				report := runNode(t, nodeJob{Client: "v1", Calls: c.calls, Command: slices.Concat([]string{
					"env", "-C", project, "MEMORY_FILE_PATH=" + data + "/" + how + ".jsonl",
					testkit.Binary(t), "proxy", "--config", config, "--confine", "--watch", "--",
				}, server)})
				result := report.Steps[len(c.calls)-1].result(t)
				if result.IsError || !strings.Contains(testkit.Text(result), "pear") {
					t.Errorf("got %s", testkit.Text(result))
				}
			})
		}
	}
}
