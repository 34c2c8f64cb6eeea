package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// writeConfig gives the test an empty home, and returns a file that holds text.
func writeConfig(t *testing.T, text string) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_STATE_HOME", "")
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadText(t *testing.T, text string) *File {
	t.Helper()
	f, err := Load(writeConfig(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func loadWhole(path string) error {
	f, err := Load(path)
	if err != nil {
		return err
	}
	return f.Err()
}

func TestAFaultInASectionStopsOnlyThatServer(t *testing.T) {
	for _, section := range []string{
		"{gard: {}}", "text", "{guard: {mode: dney}}", "{guard: {shell_args: [a b]}}",
		"{guard: {mode: deny, mode: warn}}",
		"{guard: {presets: [nope]}}", `{proxy: {tools: {deny: ["["]}}}`, "{guard: {command_args: c}}",
		"{gu\u200bard: {}}",
	} {
		f := loadText(t, "guard: {commands: {allow: [ls]}}\nservers:\n  bad: "+section+
			"\n  good: {guard: {shell_args: [x], command_args: [c]}}\n  plain: {guard: {shell_args: [x]}}")
		if _, err := f.NewGuard("bad"); err == nil || !strings.HasPrefix(err.Error(), f.Path+":3: ") ||
			len(f.Warnings) != 1 {
			t.Errorf("%s: got %v, and the warnings %q", section, err, f.Warnings)
		}
		for _, other := range []string{"good", "plain"} {
			if guard, err := f.NewGuard(other); err != nil || guard.Check("t", []byte(`{"x":"a;b"}`)).Allowed {
				t.Errorf("%s: %s is not guarded: %v", section, other, err)
			}
		}
	}
	for _, shared := range []string{
		"guard: {mode: dney}\nservers: {a: {}}", "servers:\n  a:\n  guard:\n    shell_args: [x]",
	} {
		if _, err := Load(writeConfig(t, shared)); err == nil {
			t.Errorf("%q loads", shared)
		}
	}
}

func TestLoadAsSaved(t *testing.T) {
	const clean = "guard:\n  # note\n  shell_args:\n    - dépôt\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		s, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + crlf,
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
	} {
		f := loadText(t, text)
		if !slices.Equal(f.Guard.ShellArgs, []string{"dépôt"}) || f.lines["guard.shell_args[0]"] != 4 {
			t.Errorf("%s: got %q at %v", name, f.Guard.ShellArgs, f.lines)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	for text, want := range map[string]string{
		"future: 1\nversion: 2": ":2: version: version 2 is not supported",
		"shell_args: [repo]":    `:1: unknown key "shell_args"; it belongs under guard:`,
		"servers:\n  a:\n    shell_args: [x]": "" +
			":3: servers.a: unknown key \"shell_args\"; it belongs under servers.a.guard:",
		"guard:\n  shell_args: [a]\n  mode: block":  ":3: guard.mode: ",
		"guard:\n tools:\n  a.b:\n   mode: x":       ":4: guard.tools.a.b.mode: ",
		"servers:\n a:\n b:\n  guard:\n   mode: no": ":5: servers.b.guard.mode: ",
		"\nstate_dir: $HOME/state":                  ":2: state_dir: variables are not expanded",
		"state_dir: ~other/state":                   `:1: state_dir: only "~/" is expanded`,
		"guard:\n  shell_args: [d\xe9p\xf4t]":       ":2: this line is not UTF-8",
		strings.Repeat("#", maxFileSize+1):          ": a config may be at most",
	} {
		path := writeConfig(t, text)
		if err := loadWhole(path); err == nil || !strings.HasPrefix(err.Error(), path+want) {
			t.Errorf("%.60q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestRulesThatWouldNeverMatch(t *testing.T) {
	for text, want := range map[string]string{
		"guard:\n  screen_all_str_args: false": ":2: guard.screen_all_str_args: the guard would screen nothing",

		"servers:\n a:\n  guard: {mode: deny, screen_all_str_args: no}": "" +
			":3: servers.a.guard.screen_all_str_args: the guard would screen nothing",
		"guard:\n  shell_args: [repo branch]": "" +
			`:2: guard.shell_args[0]: "repo branch" is read as one item; write [repo, branch]`,
		"guard:\n  installer_args:\n  - a\n  - b,c": "" +
			`:4: guard.installer_args[1]: "b,c" is read as one item; write [b, c]`,

		`{"guard": {"shell_args": ["repo, branch"]}}`: `:1: guard.shell_args[0]: "repo, branch" is read as one name`,

		"guard: {shell_args: [a], extra_metachars: [< $]}": `:1: guard.extra_metachars[0]: "< $" is read as one item`,

		"guard: {dispatch_args: {op: [sum mean]}}": `:1: guard.dispatch_args.op[0]: "sum mean" is read as one item`,

		"proxy: {shell_replaces: [run sh]}": `:1: proxy.shell_replaces[0]: "run sh" is read as one item`,

		"servers:\n" + strings.Repeat(" a:\n", maxKeys+1): ":4002: a config may hold at most 4000 keys",
	} {
		path := writeConfig(t, text)
		if err := loadWhole(path); err == nil || !strings.HasPrefix(err.Error(), path+want) {
			t.Errorf("%.60q:\ngot  %v\nwant %s", text, err, want)
		}
	}
	for text, warnings := range map[string]int{
		`guard: {shell_args: ["file name"], extra_metachars: [",", "a, b"], screen_all_str_args: false}`: 0,
		"guard: {screen_all_str_args: false, tools: {t: {installer_args: [v]}}}":                         0,
		"guard:\n  screen_all_str_args:": 0,
		"guard: {screen_all_str_args: true, tools: {t: {screen_all_str_args: false}}}\nservers: {a: {}, b: {}}": 1,
	} {
		if f := loadText(t, text); len(f.Warnings) != warnings {
			t.Errorf("%q: warnings %q", text, f.Warnings)
		}
	}
}

func TestDefaultFile(t *testing.T) {
	target := writeConfig(t, "guard: {mode: deny}")
	if f, err := Load(""); err != nil || f.Path != "" {
		t.Fatalf("without a file: got %+v, %v", f, err)
	}

	path := filepath.Join(os.Getenv("HOME"), ".config", "sinkguard", "config.yaml")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(target, path)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "~/.config/sinkguard/config.yaml"} {
		if f, err := Load(name); err != nil || f.Path != path || f.Guard.Mode != "deny" {
			t.Errorf("Load(%q): got %+v, %v", name, f, err)
		}
	}

	if err := os.Remove(target); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(""); err == nil {
		t.Error("a dangling link passed for no config")
	}
}

func TestStateDir(t *testing.T) {
	elsewhere := t.TempDir()
	for _, tt := range []struct{ text, xdg, want string }{
		{"", "", "HOME/.local/state/sinkguard"},
		{"", "relative", "HOME/.local/state/sinkguard"},
		{"", elsewhere, elsewhere + "/sinkguard"},
		{"state_dir: ~/s", elsewhere, "HOME/s"},
		{"state_dir: ./s", "", "CONFIG/s"},
	} {
		path := writeConfig(t, tt.text)
		t.Setenv("XDG_STATE_HOME", tt.xdg)
		want := strings.NewReplacer("HOME", os.Getenv("HOME"), "CONFIG", filepath.Dir(path)).Replace(tt.want)
		if f, err := Load(path); err != nil || f.StateDir != filepath.Clean(want) {
			t.Errorf("%+v: got %+v, %v", tt, f, err)
		}
	}
}

func TestProxyFor(t *testing.T) {
	f := loadText(t, `
proxy: {shell_replaces: [run]}
servers:
  own: {proxy: {shell_replaces: [sh]}}
  none: {proxy: {shell_replaces: []}}
  silent:
`)
	for server, want := range map[string][]string{"own": {"sh"}, "none": nil, "silent": {"run"}, "": {"run"}} {
		if got := f.ProxyFor(server).ShellReplaces; !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", server, got, want)
		}
	}
}

func TestErrorAt(t *testing.T) {
	f := loadText(t, "# note\nproxy:\n  shell_replaces:\n    - a\n    - b\n")
	cause := errors.New("bad")
	for key, want := range map[string]string{
		"proxy.shell_replaces[1]":      ":5: ",
		"proxy.shell_replaces[1].rule": ":5: ",
		"proxy.shell_replaces[9]":      ":3: ",
		"shell.root":                   ": ",
	} {
		if err := f.ErrorAt(key, cause); err.Error() != f.Path+want+key+": bad" || !errors.Is(err, cause) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
