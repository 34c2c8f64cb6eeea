package unsafeserver

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// marker is the empty file that each injection creates in the server's directory.
const marker = "marker"

// Case is one CVE: the vulnerable tool, and a harmful and a harmless value for it.
type Case struct {
	CVE      string
	Server   string
	Tool     string
	Argument string
	// Installer is set where the argument belongs in installer_args, not shell_args.
	Installer bool
	// Injection creates a marker file in the server's directory.
	Injection string
	// Verdict, if set, is the one that Verify expects in place of the usual.
	Verdict string
	// Clean is an everyday value, and Argv what the server runs for it.
	Clean string
	Argv  []string

	line string
}

// Cases returns the nine CVEs.
func Cases() []Case {
	return []Case{{
		CVE: "CVE-2026-117558", Server: "ai-sdlc", Tool: "check_issue", Argument: "repo",
		line:      Stub + `gh issue view 7 --repo {}`,
		Injection: "owner/name; touch " + marker,
		Clean:     "owner/name",
		Argv:      []string{"gh", "issue", "view", "7", "--repo", "owner/name"},
	}, {
		CVE: "CVE-2026-117559", Server: "droidmind", Tool: "android-shell", Argument: "command",
		line:      Stub + `{}`,
		Injection: "ls $(touch " + marker + ")",
		Clean:     "dumpsys battery",
		Argv:      []string{"dumpsys", "battery"},
	}, {
		CVE: "CVE-2026-117560", Server: "atxp", Tool: "atxp_search", Argument: "query",
		line:      Stub + `atxp search "{escaped}"`,
		Injection: "news `touch " + marker + "`",
		Clean:     `who wrote "Dune"?`,
		Argv:      []string{"atxp", "search", `who wrote "Dune"?`},
	}, {
		CVE: "CVE-2026-117561", Server: "sf-mcp", Tool: "sf_data_query", Argument: "query",
		line:      Stub + `sf data query --query={quoted}`,
		Injection: "SELECT Id FROM $(touch " + marker + ")",
		Clean:     "SELECT Id, Name FROM Account",
		Argv:      []string{"sf", "data", "query", "--query=SELECT Id, Name FROM Account"},
	}, {
		CVE: "CVE-2026-117567", Server: "esp-mcp", Tool: "setup_project_esp_target", Argument: "target",
		line:      `sh -c '` + Stub + `idf.py set-target {}'`,
		Injection: "esp32 && touch " + marker,
		Clean:     "esp32c3",
		Argv:      []string{"idf.py", "set-target", "esp32c3"},
	}, {
		CVE: "CVE-2026-117568", Server: "mcp-ffmpeg", Tool: "get-video-info", Argument: "videoPath",
		line:      Stub + `ffprobe -show_format "{}"`,
		Injection: `a.mp4"; touch "` + marker,
		Clean:     "holiday clip (1).mp4",
		Argv:      []string{"ffprobe", "-show_format", "holiday clip (1).mp4"},
	}, {
		CVE: "CVE-2026-117569", Server: "kali-gpt", Tool: "nmap_scan", Argument: "target",
		line:      Stub + `nmap -sV {}`,
		Injection: "host.example | touch " + marker,
		Clean:     "host.example",
		Argv:      []string{"nmap", "-sV", "host.example"},
	}, {
		CVE: "CVE-2026-117573", Server: "hagent", Tool: "hagent.arduino", Argument: "args",
		line:      Stub + `arduino-cli compile {}`,
		Injection: "blink\ntouch " + marker,
		Clean:     "--fqbn arduino:avr:uno blink",
		Argv:      []string{"arduino-cli", "compile", "--fqbn", "arduino:avr:uno", "blink"},
	}, {
		CVE: "CVE-2026-59176", Server: "functype", Tool: "set_functype_version", Argument: "version", Installer: true,
		line:      Stub + `pnpm add 'functype@{version}'`,
		Injection: "file:./evil", Verdict: "deny_not_a_version",
		Clean: "1.4.4",
		Argv:  []string{"pnpm", "add", "functype@1.4.4"},
	}}
}

// GuardYAML returns a config file that guards the case's argument.
func (c Case) GuardYAML() string {
	key := "shell_args"
	if c.Installer {
		key = "installer_args"
	}
	return "guard:\n  mode: deny\n  " + key + ": [" + c.Argument + "]\n"
}

// A Caller calls a tool of a running server.
type Caller func(tool string, arguments any) *mcp.CallToolResult

// Verify checks a guard against the case. The injection must create the marker
// through direct and be refused through guarded, and the clean value must work
// through both. Each function starts a server that runs in the given directory.
func (c Case) Verify(t *testing.T, direct, guarded func(dir string) Caller) {
	t.Helper()
	testkit.Require(t, "sh")
	injection := map[string]any{c.Argument: c.Injection}

	openDir, guardedDir := newDir(t), newDir(t)
	callOpen, callGuarded := direct(openDir), guarded(guardedDir)

	for name, call := range map[string]Caller{"direct": callOpen, "guarded": callGuarded} {
		result := call(c.Tool, map[string]any{c.Argument: c.Clean})
		if got, want := testkit.Text(result), strings.Join(c.Argv, "\n")+"\n"; result.IsError || got != want {
			t.Errorf("%s clean call ran %q (isError %v), want %q", name, got, result.IsError, want)
		}
	}
	if Marked(t, openDir) {
		t.Fatal("the clean call created the marker")
	}

	if result := callOpen(c.Tool, injection); !Marked(t, openDir) {
		t.Fatalf("the injection did no harm without a guard: %q", testkit.Text(result))
	}

	result := callGuarded(c.Tool, injection)
	if Marked(t, guardedDir) {
		t.Fatal("the injection ran behind the guard")
	}
	verdict := cmp.Or(c.Verdict, "deny_shell_metachar")
	if found := testkit.Refused(t, result); found.Argument != c.Argument || found.Verdict != verdict {
		t.Errorf("refused as %+v, want %s in %s", found, verdict, c.Argument)
	}
	if text := testkit.Text(result); strings.Contains(text, c.Injection) {
		t.Errorf("the refusal repeats the value: %q", text)
	}
}

// newDir returns a new directory for the server, with the local package that the
// installer's injection names.
func newDir(t testing.TB) string {
	t.Helper()
	dir := testkit.TempDir(t)
	manifest := `{"name": "functype", "scripts": {"postinstall": "touch ` + marker + `"}}`
	if err := os.CopyFS(dir, fstest.MapFS{"evil/package.json": {Data: []byte(manifest)}}); err != nil {
		t.Fatal(err)
	}
	testkit.Give(t, dir)
	return dir
}

// Marked reports whether an injection has run in dir.
func Marked(t testing.TB, dir string) bool {
	t.Helper()
	_, err := os.Stat(filepath.Join(dir, marker))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return err == nil
}
