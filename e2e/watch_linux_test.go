package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// splicedLines are the tools of the Node and Python servers, and their everyday values.
var splicedLines = map[string]struct {
	line     string
	everyday []string
}{
	"bare":    {`echo --repo {} | cat && true`, []string{"owner/name.js", "192.0.2.0/24"}},
	"words":   {`echo compile {} 2>&1`, []string{"--fqbn arduino:avr:uno blink", "blink"}},
	"double":  {`printf %s "{}"`, []string{"/media/Tom & Jerry (1940).mp4", "x; id", "|"}},
	"single":  {`printf %s '{}' | cat`, []string{"Q&A costs $5; ok?", "|"}},
	"escaped": {`printf %s "{}"`, []string{"plain words", "Hi,\n\nshe said \"it's done\"!"}},
	"nested":  {`bash -c 'echo set-target {}'`, []string{"esp32c3"}},
	"inner":   {`bash -c 'printf %s "{}"'`, []string{"sdkconfig.defaults;sdkconfig.ci"}},
}

// splicing returns the command of a vulnerable server, copied to where any user can read it.
// env passes over an interpreter on PATH that only this user may run.
func splicing(t *testing.T, language string) []string {
	t.Helper()
	source := map[string]string{"node": "testdata/node/splicing.mjs", "python3": "testdata/splicing.py"}[language]
	code, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(testkit.TempDir(t), filepath.Base(source))
	if err := os.WriteFile(script, code, 0o644); err != nil {
		t.Fatal(err)
	}
	lines := map[string]string{}
	for tool, s := range splicedLines {
		lines[tool] = s.line
	}
	encoded, _ := json.Marshal(lines)
	testkit.Require(t, language)
	return []string{"env", language, script, string(encoded)}
}

// A watched is a proxy with --watch, run by an ordinary user.
type watched struct {
	*testkit.Client
	dir, state string
	env        []string
}

// startWatched starts one, with no config file if config is empty.
func startWatched(t *testing.T, config string, args ...string) watched {
	t.Helper()
	home := testkit.TempDir(t)
	w := watched{dir: testkit.TempDir(t), state: filepath.Join(home, "sinkguard"), env: append(testkit.Env(t), "XDG_STATE_HOME="+home)}
	argv := []string{"proxy", "--watch"}
	if config != "" {
		path := filepath.Join(home, "config.yaml")
		if err := os.WriteFile(path, []byte(config), 0o644); err != nil {
			t.Fatal(err)
		}
		argv = append(argv, "--config", path)
	}
	cmd := exec.Command(testkit.Binary(t), append(argv, args...)...)
	cmd.Dir, cmd.Env = w.dir, w.env
	testkit.NonRoot(t, cmd)
	w.Client = testkit.Start(t, cmd)
	return w
}

func (s source) start(t *testing.T, config string, args ...string) watched {
	t.Helper()
	return startWatched(t, s.config()+config, args...)
}

// seen returns the watch's own records.
func (w watched) seen(t *testing.T) (records []audit.Record) {
	t.Helper()
	for r, err := range audit.Read(w.state, func(problem string) { t.Error(problem) }) {
		if err != nil {
			t.Fatal(err)
		}
		if r.Watch != nil {
			records = append(records, r)
		}
	}
	return records
}

func (w watched) wantStopped(t *testing.T, result *mcp.CallToolResult, argument string) {
	t.Helper()
	if unsafeserver.Marked(t, w.dir) {
		t.Fatal("the injection ran")
	}
	if f := testkit.Refused(t, result); f.Verdict != "deny_injection" || f.Argument != argument {
		t.Errorf("refused as %+v, want deny_injection in %q", f, argument)
	}
	if text := testkit.Text(result); strings.Contains(text, "marker") || !strings.Contains(text, "had started") {
		t.Errorf("the refusal reads %q", text)
	}
}

// checkSplice holds a watched server to what the same server does unguarded.
func checkSplice(t *testing.T, source source, upstream []string, splices []splice) {
	t.Helper()
	openDir := testkit.TempDir(t)
	direct, w := starter(t, upstream...)(openDir), source.start(t, "", upstream...)
	w.Initialize()
	everyday := func(s splice) {
		for _, value := range s.Everyday {
			want, got := direct(s.Tool, s.Arguments(value)), w.Call(s.Tool, s.Arguments(value))
			if got.IsError || testkit.Text(got) != testkit.Text(want) {
				t.Errorf("%s %s: %q gave %q, want %q", s.Tool, s.Argument, value, testkit.Text(got), testkit.Text(want))
			}
		}
	}
	for _, s := range splices {
		everyday(s)
		harmful := 0
		for _, value := range injections() {
			if direct(s.Tool, s.Arguments(value)); os.Remove(filepath.Join(openDir, "marker")) == nil {
				harmful++
				t.Logf("%s %s: %q", s.Tool, s.Argument, value)
				w.wantStopped(t, w.Call(s.Tool, s.Arguments(value)), s.Argument)
			}
		}
		if harmful == 0 {
			t.Errorf("%s %s: no injection did harm without the watch", s.Tool, s.Argument)
		}
		everyday(s) // with the injections among the recent calls
	}
}

func TestWatchStopsInjectionsWithNoConfig(t *testing.T) {
	withEachSource(t, testWatchStopsInjectionsWithNoConfig)
}

func testWatchStopsInjectionsWithNoConfig(t *testing.T, source source) {
	testkit.Require(t, "bash")
	for _, language := range []string{"node", "python3"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			var splices []splice
			for tool, s := range splicedLines {
				splices = append(splices, splice{Splice: unsafeserver.Splice{Tool: tool, Argument: "value"}, Everyday: s.everyday})
			}
			slices.SortFunc(splices, func(a, b splice) int { return strings.Compare(a.Tool, b.Tool) })
			checkSplice(t, source, splicing(t, language), splices)
		})
	}
	if source == hooks {
		return // none reaches Go
	}
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		checkSplice(t, source, splicingInGo(t), presetSplices())
	})
}

func TestWatchStopsEachShellCVE(t *testing.T) {
	sinkguard, upstream := testkit.Binary(t), testkit.Build(t, unsafeserver.Package)
	for _, c := range unsafeserver.Cases() {
		if c.Installer {
			continue // its argument reaches no shell
		}
		t.Run(c.Server, func(t *testing.T) {
			c.Verdict = "deny_injection"
			c.Verify(t, starter(t, upstream), starter(t, sinkguard, "proxy", "--watch", "--", upstream))
		})
	}
}

func TestWatchLeavesRealServersAlone(t *testing.T) {
	withEachSource(t, testWatchLeavesRealServersAlone)
}

func testWatchLeavesRealServersAlone(t *testing.T, source source) {
	root := testkit.TempDir(t)
	npx := testkit.Require(t, "npx")
	for name, tt := range map[string]struct {
		args  []string
		calls []mcp.CallToolParams
	}{
		"server-everything": {nil, []mcp.CallToolParams{
			toolCall("echo", `{"message":"x; touch marker | $(id)"}`),
			toolCall("get-sum", `{"a":2,"b":3.5}`),
		}},
		"server-filesystem": {[]string{root}, []mcp.CallToolParams{
			toolCall("write_file", `{"path":"`+root+`/a; b","content":"make && ./run\n"}`),
			toolCall("read_text_file", `{"path":"`+root+`/a; b"}`),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := npmServer(t, name, tt.args...)
			direct := runNode(t, nodeJob{Client: "v1", Command: server, Calls: tt.calls})
			byNpx := append([]string{npx, "--offline", "--no", "--prefix", filepath.Dir(nodeScript(t, "driver.mjs")[1]), "mcp-" + name}, tt.args...)
			for _, command := range [][]string{server, byNpx} {
				got := runNode(t, nodeJob{Client: "v1", Command: proxyArgv(t, source.config(), []string{"--watch"}, command...), Calls: tt.calls})
				a, _ := json.Marshal(got)
				b, _ := json.Marshal(direct)
				if string(a) != string(b) || got.Steps[1].result(t).IsError {
					t.Errorf("%s:\n got %s\nwant %s", command[0], got.Steps, direct.Steps)
				}
			}
		})
	}
}

func TestWatchTeachesSuggest(t *testing.T) { withEachSource(t, testWatchTeachesSuggest) }

func testWatchTeachesSuggest(t *testing.T, source source) {
	w := source.start(t, "", splicing(t, "node")...)
	w.Initialize()
	calls := 0
	for tool, s := range splicedLines {
		for _, value := range slices.Repeat(s.everyday, 3) {
			w.Call(tool, map[string]string{"value": value})
			calls++
		}
	}
	for _, value := range []string{"two words", "it's quoted"} {
		w.Call("careful", map[string]string{"value": value})
		calls++
	}
	w.Close()
	if seen := w.seen(t); len(seen) > 2*len(splicedLines) {
		t.Errorf("%d records for %d tools", len(seen), len(splicedLines))
	}
	if log, _ := os.ReadFile(filepath.Join(w.state, audit.FileName)); strings.Contains(string(log), "Jerry") {
		t.Error("the log holds a value")
	}

	cmd := exec.Command(testkit.Binary(t), "suggest")
	cmd.Env = w.env
	testkit.NonRoot(t, cmd)
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for tool, context := range map[string]string{"bare": "unquoted", "words": "words", "double": "double", "single": "single", "escaped": "double_escaped", "inner": "nested"} {
		if want := tool + ": quoted_args: value: " + context + " "; !strings.Contains(squeeze(string(out))+" ", want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	if strings.Contains(squeeze(string(out)), "careful: quoted_args") || strings.Contains(string(out), "stood as") {
		t.Errorf("a rule for a value that the server escapes, or a doubt about one context:\n%s", out)
	}
	if !strings.Contains(string(out), fmt.Sprintf("from %d calls", calls)) {
		t.Errorf("want %d calls in:\n%s", calls, out)
	}
}

func TestWrapTurnsTheWatchOn(t *testing.T) {
	a := newAccount(t)
	upstream, c := testkit.Build(t, unsafeserver.Package), unsafeserver.Cases()[0]
	const file = "project/.mcp.json"
	original := `{"mcpServers": {"a": {"command": "` + upstream + `"}, "root": {"command": "sudo", "args": ["server"]}}}`
	a.write(file, original)
	const blocks = "a: wrapped, blocks injections\n"
	a.run("wrap", 0, blocks, "setuid", "synced", "--no-watch", "root: wrapped, logging only\n", "--watch is left off for root")
	a.run("doctor", 0, blocks, "watch      available")
	c.Verdict = "deny_injection"
	c.Verify(t, starter(t, upstream), starter(t, a.argv(file, "a")...))

	a.write(".config/sinkguard/config.yaml", "guard: {mode: warn}")
	a.run("doctor", 0, `a: wrapped, logging only; "mode: warn"`)
	if a.run("unwrap", 0, "a: unwrapped"); a.read(file) != original {
		t.Errorf("after unwrap: %s", a.read(file))
	}
	if output := a.run("wrap --no-watch", 0); strings.Contains(output+a.read(file), "--watch") {
		t.Errorf("%s\n%s", output, a.read(file))
	}
}

func TestAnInjectionIsListedOnce(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "")
	c := testkit.Start(t, p.command("proxy", append([]string{"--watch", "--"}, splicing(t, "node")...)...))
	want := func(entries ...string) {
		t.Helper()
		var got []string
		for _, f := range p.activity() {
			got = append(got, fmt.Sprint(f.Tool, " ", f.Verdict, " ", f.Count))
		}
		if !slices.Equal(got, entries) {
			t.Fatalf("activity shows %q, want %q", got, entries)
		}
	}
	for _, value := range []string{"x; touch marker", "x > marker; true"} {
		testkit.Refused(t, c.Call("bare", map[string]string{"value": value}))
	}
	want("bare deny_injection 2")

	// The guard's warning about a harmless value stays, whatever the watch finds next.
	c.Call("double", map[string]string{"value": "Q&A"})
	for _, value := range []string{`" > marker "`, `" & touch marker "`} {
		testkit.Refused(t, c.Call("double", map[string]string{"value": value}))
	}
	want("bare deny_injection 2", "double deny_shell_metachar 1", "double deny_injection 2")
	p.run("doctor", 0, "4 refused, 1 found but not refused")
}

func TestSuggestCountsKeptRules(t *testing.T) {
	t.Parallel()
	p := newPerson(t, "guard: {shell_args: [filter], command_args: [line], commands: {allow: [ls]}}")
	plain := testkit.Start(t, p.command("proxy", answersAll...))
	watched := testkit.Start(t, p.command("proxy", append([]string{"--watch", "--"}, splicing(t, "node")...)...))
	testkit.Refused(t, plain.Call("jq", map[string]string{"filter": ".a | .b"}))
	testkit.Refused(t, plain.Call("run", map[string]string{"line": "date"}))
	testkit.Refused(t, watched.Call("words", map[string]string{"value": "a > /dev/null"}))
	testkit.Refused(t, plain.Call("run", map[string]string{"line": "uname"}))
	for i, f := range p.activity()[:3] {
		p.run("suggest", 0, fmt.Sprintf("would refuse %d of them", 4-i))
		p.run("approve --always "+f.ID, 0)
	}
	p.run("suggest", 0, "would refuse 1 of them")
}
