package clientconfig

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const utf8BOM = "\ufeff"

func TestBrokenFilesNameTheLine(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.json", "{\n\"a\": 1\n\"b\": 2}", "a.json:3: not valid JSON"},
		{"a.json", "{\n\"a\": {\n", "a.json:2: not valid JSON"},
		{"a.json", "{\n\"key\": s3cret}", "a.json:2: not valid JSON: invalid literal"},
		{"a.json", "\n[]", "a.json:2: "},
		{"a.json", strings.Repeat("[", 1<<20), "nested too deeply"},
		{"a.json", "\xff\xfe{\x00}", "not valid UTF-16"},
		{"a.json", "{\x00}\x00", "save it as UTF-8"},
		{"a.yaml", "a: 1\nb: [\"x\" s3cret]\n", "a.yaml:2: not valid YAML"},
		{"a.toml", "a = 1\nb = [\"x\" \"y\"]\n", "a.toml:2: not valid TOML"},
		{"a.toml", "[a]\nb = 1\nb = 2\n", "a.toml:3: not valid TOML"},
	} {
		_, err := parse(c.name, []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestEmptyFilesHaveNoServers(t *testing.T) {
	for _, text := range []string{"", "\n", utf8BOM, "// nothing yet", `{"mcpServers": null}`,
		`{"statusLine": {"type": "command", "command": "x"}}`, `{"format": {"command": "x"}, "theme": {}}`,
		`{"mcp": {"allowed": ["a"], "servers": {}}, "extensions": {"a": {"on": true}}}`,
	} {
		if f, err := parse("a.json", []byte(text)); err != nil || len(f.Servers) > 0 {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestServersOfAWorkspaceFile(t *testing.T) {
	f := must(parse("a.code-workspace",
		[]byte(`{"folders": [], "settings": {"mcp": {"servers": {"a": {"command": "x"}}}}}`)))
	if len(f.Servers) != 1 || f.Servers[0].Kind != Stdio {
		t.Errorf("got %q", summary(f, 0))
	}
}

func TestServersAtTheTopAmongOtherKeys(t *testing.T) {
	f := must(parse(".mcp.json",
		[]byte(`{"a": {"command": "x"}, "notes": {}, "mcpServers": {"command": {"command": "y"}}}`)))
	if got := summary(f, 0); !slices.Equal(got, []string{"a: x", "command: y"}) {
		t.Errorf("got %q", got)
	}
}

func TestMalformedEntries(t *testing.T) {
	f := must(parse("a.json",
		[]byte(`{"servers": {"a": {"command": ["x"]},`+"\n"+`"b": {"command": "x", "args": "y"}}}`)))
	want := []string{"a: line 1: command is not a string", "b: line 2: args is not a list of strings"}
	if got := summary(f, 0); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSaveStopsIfTheFileChanged(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "mcp.json")
	must(0, os.WriteFile(path, []byte(sample("gemini.json")), 0o600))
	f := wrapAll(must(Read(path)), testPrefix)
	newer := strings.Replace(sample("gemini.json"), "python", "pithon", 1)
	must(0, os.WriteFile(path, []byte(newer), 0o600))

	if _, err := f.Save(t.TempDir()); !errors.Is(err, errChanged) {
		t.Errorf("got %v", err)
	}
	if string(must(os.ReadFile(path))) != newer || len(must(os.ReadDir(dir))) != 1 {
		t.Error("the newer file was replaced, or a temporary one was left")
	}
}

func TestWhereClientsLook(t *testing.T) {
	home := t.TempDir()
	env := map[string]string{
		"XDG_CONFIG_HOME": "xdg", "APPDATA": "roaming", "LOCALAPPDATA": "local",
		"CODEX_HOME": "codex", "CLAUDE_CONFIG_DIR": "claude", "GEMINI_CLI_HOME": "gemini",
		"COPILOT_HOME": "copilot", "VSCODE_PORTABLE": "portable", "VSCODE_APPDATA": "moved", "CLINE_DIR": "cline",
	}
	everywhere := []string{
		".claude.json", "claude/.claude.json", ".cursor/mcp.json", ".gemini/settings.json",
		"gemini/.gemini/settings.json",
		".codex/config.toml", "codex/config.toml",
		".vscode-server/data/User/mcp.json", "portable/user-data/User/mcp.json", "moved/Code/User/mcp.json",
		".copilot/mcp-config.json", "copilot/mcp-config.json", "xdg/opencode/opencode.json",
		".config/opencode/opencode.jsonc",
		".cline/data/settings/cline_mcp_settings.json", "cline/data/settings/cline_mcp_settings.json",
		".config/goose/config.yaml",
		".codeium/windsurf/mcp_config.json", ".kiro/settings/mcp.json", ".junie/mcp/mcp.json",
	}
	for goos, paths := range map[string][]string{
		"linux": {
			"xdg/Claude/claude_desktop_config.json", ".config/Code/User/mcp.json",
			".config/Code/User/profiles/p/mcp.json",
			"xdg/zed/settings.json",
		},
		"darwin": {
			"Library/Application Support/Claude/claude_desktop_config.json",
			"Library/Application Support/Code/User/mcp.json",
			".config/zed/settings.json",
		},
		"windows": {
			"roaming/Claude/claude_desktop_config.json", "roaming/Code/User/mcp.json", "roaming/Zed/settings.json",
			"local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json",
		},
	} {
		paths = append(paths, everywhere...)
		touch(home, paths...)
		found := userFiles(goos, home, func(name string) string { return filepath.Join(home, env[name]) })
		for _, path := range paths {
			if !slices.ContainsFunc(found, func(l Location) bool { return l.Path == filepath.Join(home, path) }) {
				t.Errorf("%s: %s is not searched", goos, path)
			}
		}
	}
}

func touch(dir string, names ...string) {
	for _, name := range names {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(0, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
}

func TestProjectFilesEndAtTheRepository(t *testing.T) {
	dir := t.TempDir()
	want := []string{"repo/app/opencode.jsonc", "repo/app/.roo/mcp.json", "repo/.mcp.json", "repo/.github/mcp.json"}
	touch(dir, append(want, ".mcp.json", "repo/.git", "repo/other/.mcp.json")...)
	var got []string
	for _, l := range projectFiles(filepath.Join(dir, "repo/app")) {
		got = append(got, filepath.ToSlash(must(filepath.Rel(dir, l.Path))))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
