package serverlist

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, text string) (entries []Entry, dir, warnings string, err error) {
	t.Helper()
	dir = t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("servers.json", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	entries, err = Read("servers.json", func(w string) { warnings += w + "\n" })
	return entries, dir, warnings, err
}

func TestRead(t *testing.T) {
	t.Setenv("LIST_SET", "v")
	const clean = `{"theme": "dark", "mcpServers": { // mine
  "z": {"command":"x","args":["${LIST_SET}", "${env:LIST_SET}", "${LIST_UNSET:-d}", "${LIST_UNSET}", "$LIST_SET", 80,],
        "env": {"A": "${LIST_SET}", "B": true, "C": null}, "cwd": "sub"},
  "web": {"url": "https://example.com/mcp"},
  "off": {"command": "x", "disabled": true},
  "self": {"command": "sinkguard", "args": ["proxy", "--servers", "servers.json"]},
  "a": {"type": "stdio", "command": "y", "args": null},
}} // end`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16,
		strings.Replace(clean, "mcpServers", "servers", 1),
	} {
		got, dir, warnings, err := read(t, text)
		want := []Entry{
			{"z", "x", []string{"v", "v", "d", "${LIST_UNSET}", "$LIST_SET", "80"}, []string{"A=v", "B=true"},
				filepath.Join(dir, "sub")},
			{"a", "y", []string{}, []string{}, ""},
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
		for _, part := range []string{
			`:2: server "z": ${LIST_UNSET} has no value`, `:4: server "web": skipped`, `"off": skipped`,
			`"self": skipped`,
		} {
			if !strings.Contains(warnings, part) {
				t.Errorf("warnings lack %q:\n%s", part, warnings)
			}
		}
	}
}

func TestReadKeepsTheEnvOfZedsOlderForm(t *testing.T) {
	got, _, _, err := read(t, `{"context_servers": {"a": {"command": {"path": "x", "args": [], "env": {"A": "b"}}}}}`)
	if err != nil || !reflect.DeepEqual(got[0].Env, []string{"A=b"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReadWarnsOfRestrictionsThatDoNotHold(t *testing.T) {
	_, _, warnings, err := read(t, `{"mcpServers": {
		"a": {"command": "x", "excludeTools": ["drop"], "sandboxEnabled": true},
		"b": {"command": "x", "excludeTools": [], "sandboxEnabled": false, "envFile": null}}}`)
	if err != nil || strings.Count(warnings, `server "a"`) != 2 || !strings.Contains(warnings, "proxy.tools.deny") ||
		strings.Contains(warnings, `"b"`) {
		t.Errorf("%v, with warnings:\n%s", err, warnings)
	}
}

func TestReadKnowsTheEditorsVariables(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for folder, workspace := range map[string]string{
		"app/.vscode": filepath.Join(home, "app"), ".cursor": "${workspaceFolder}", "app": "${workspaceFolder}",
	} {
		path := filepath.Join(home, folder, "mcp.json")
		const text = `{"servers": {"a": {"command": "x", "args": ["${userHome}", "${workspaceFolder}"]}}}`
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700),
			os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path, func(string) {}); err != nil ||
			!reflect.DeepEqual(got[0].Args, []string{home, workspace}) {
			t.Errorf("in %s: got %q, %v", folder, got, err)
		}
	}
}

func TestReadErrors(t *testing.T) {
	for servers, want := range map[string]string{
		``:                                      "servers.json: no server to start",
		`"a": {}`:                               `servers.json:2: server "a": it needs a "command"`,
		`"a": {"command": "x", "cwd": []}`:      "line 2: cwd is not a string",
		`"a": {"command": ["x"]}`:               "line 2: command is not a string",
		`"a": {"command": "x", "args": "-y z"}`: "line 2: args is not a list",
		`"a": {"command": "x", "env": ["A=b"]}`: "line 2: env is not an object",
		`"a": {"command": "x"}, "a": {"command": "y"}`: `:2: server "a" is there twice`,
		`"a": {"command": "x" "args": []}`:             ":2: not valid JSON",
		`"a": {"env": {"K": "secret\q"}}`:              ":2: not valid JSON",
	} {
		_, _, _, err := read(t, "{\"mcpServers\": {\n"+servers+"}}")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", servers, err, want)
		}
	}
}

func TestCmdUsesTheServersPathAndFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("runs a shell script")
	}
	t.Setenv("LIST_OURS", "ours")
	dir := t.TempDir()
	script := []byte("#!/bin/sh\necho $LIST_OURS $ADDED $1")
	if err := os.WriteFile(filepath.Join(dir, "only-here"), script, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"only-here", "./only-here"} {
		entry := Entry{Command: command, Args: []string{"arg"}, Env: []string{"PATH=.", "ADDED=added"}, Dir: dir}
		output, err := entry.Cmd().Output()
		if string(output) != "ours added arg\n" {
			t.Errorf("%s: %q, %v", command, output, err)
		}
	}
}
