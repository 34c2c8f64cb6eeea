package clientconfig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var testPrefix = []string{`C:\my "bin"\sinkguard`, "proxy", "--name", "é\x1b\x7f", "--"}

// samples gives for each client's file what its entries start.
var samples = map[string][]string{
	"claude_desktop.json": {
		"files: npx|-y|@modelcontextprotocol/server-filesystem|/Users/zoë/My Documents",
		"windows: cmd|/c|npx|-y|mcp-ffmpeg",
		`spaces: C:\Program Files\nodejs\node.exe`, "bare: /opt/server",
	},
	"claude_code.json": {
		"/src/app db: uvx|db|--token|s3cret|postgres://me:s3cret@db/x", "hosted: remote", "tool: ${TOOL:-tool}",
	},
	"cursor.json": {
		"line: npx|-y|some-server|--root|${workspaceFolder}", "off: node|a.js|--port|8080 disabled", "twice: one|b",
		"twice: two",
	},
	"vscode.jsonc": {
		"github: docker|run|-e|GITHUB_TOKEN=s3cret|${input:token}", "empty: a", "bare: b", "events: remote",
	},
	"gemini.json": {"py: python|-m|server|--api-key=s3cret", "hosted: remote"},
	"zed.jsonc":   {"flat: npx|-y|a", "older: node|b.js", "older-bare: c", "extension: no command"},
	"opencode.jsonc": {
		"notes: npx|-y|notes-server|--token|s3cret", "tall: /opt/My Tools/server disabled", "hosted: remote",
	},

	"cline.json": {"flat: node|a.js disabled", "nested: uvx|git-server", "bare: server disabled", "hosted: remote"},

	"copilot.json": {"tests: npx|test-server", "hosted: remote"},
	"goose.yaml": {
		"developer: no command", "notes: npx|-y|@team/notes|8080", "flow: /opt/My Tools/server|--root|/a b disabled",
		"empty: ${HOME}/bin/server|x", "none: it's", "bare: server", "braces: a|b", "hosted: remote", "last: z|y",
	},
	"codex.toml": {
		"inline: a|x", "inline-bare: b", "dotted: c", "quoted name: d", `docs: C:\tools\docs.exe|--port|4000 disabled`,
		"hosted: remote", "a.b: e!",
	},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

// summary describes each entry, without the first skip words of its command.
func summary(f *File, skip int) (lines []string) {
	for _, s := range f.Servers {
		what := map[Kind]string{Remote: "remote", NoCommand: "no command", Malformed: fmt.Sprint(s.Problem)}[s.Kind]
		if s.Kind == Stdio {
			what = strings.Join(must(s.Words())[skip:], "|")
		}
		if s.Disabled {
			what += " disabled"
		}
		lines = append(lines, strings.TrimSpace(s.Project+" "+s.Name+": "+what))
	}
	return lines
}

func wrapAll(f *File, prefix []string) *File {
	for _, s := range f.Servers {
		if s.Kind == Stdio {
			_ = f.Wrap(s, prefix) // an entry that is refused must stay as it is
		}
	}
	return f
}

func unwrapAll(f *File) *File {
	for _, s := range f.Servers {
		if i := slices.Index(s.Argv, "--"); i > 0 && strings.HasSuffix(s.Argv[0], "sinkguard") {
			must(0, f.Unwrap(s, i+1))
		}
	}
	return f
}

// roundTrip checks that unwrapping undoes wrapping, and returns the wrapped file.
func roundTrip(t *testing.T, f *File) *File {
	t.Helper()
	wrapped, err := wrapAll(f, testPrefix).edited()
	if err != nil {
		t.Fatalf("%v\n%s", err, f.text)
	}
	longer := must(parse(f.Path, wrapped.saved))
	for _, s := range longer.Servers {
		if len(s.Argv) > len(testPrefix) && s.Argv[0] == testPrefix[0] {
			longer.Insert(s, 2, "--confine")
		}
	}
	if back := must(unwrapAll(must(longer.edited())).edited()); !bytes.Equal(back.saved, f.saved) {
		t.Fatalf("was:\n%q\nunwrapped after a flag was added:\n%q", f.text, back.text)
	}
	again := unwrapAll(must(parse(f.Path, wrapped.saved)))
	back, err := again.edited()
	if err != nil {
		t.Fatalf("%v\n%s", err, wrapped.text)
	}
	if !bytes.Equal(back.saved, f.saved) {
		t.Fatalf("was:\n%q\nwrapped:\n%q\nunwrapped:\n%q", f.text, wrapped.text, back.text)
	}
	for _, edited := range []*File{f, again} {
		diff := must(edited.Diff())
		if strings.Contains(diff, "\n+  ") != edited.Changed() {
			t.Fatalf("the diff of\n%q\nis\n%s", edited.text, diff)
		}
	}
	return wrapped
}

func TestEachClientRoundTrips(t *testing.T) {
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(s string) string { return must(unicode.UTF16(order, bom).NewEncoder().String(crlf(s))) }
	}
	variants := map[string]func(string) string{
		"plain":            func(s string) string { return s },
		"CRLF":             crlf,
		"BOM":              func(s string) string { return utf8BOM + crlf(s) },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"tabs":             func(s string) string { return strings.ReplaceAll(s, "  ", "\t") },
		"no last line end": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"trailing spaces":  func(s string) string { return strings.ReplaceAll(s, "\n", "  \n") },
		"Latin-1 comment":  strings.NewReplacer("// ", "// \xe9", "# ", "# \xe9").Replace,
		"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
	}
	for name, want := range samples {
		for variant, save := range variants {
			if variant == "CR" && strings.HasSuffix(name, ".toml") ||
				variant == "tabs" && strings.HasSuffix(name, ".yaml") {
				continue // the format forbids it
			}
			t.Run(name+"/"+variant, func(t *testing.T) {
				f := must(parse(name, []byte(save(sample(name)))))
				if got := summary(f, 0); !slices.Equal(got, want) {
					t.Fatalf("read %q\nwant %q", got, want)
				}
				wrapped := roundTrip(t, f)
				if got := summary(wrapped, len(testPrefix)); !slices.Equal(got, want) {
					t.Errorf("behind the proxy: %q\nwant %q", got, want)
				}
				if text := wrapped.text; strings.Contains(f.text, "\n") != strings.Contains(text, "\n") ||
					strings.Contains(text, "\r") && strings.Count(text, "\r\n") != strings.Count(text, "\n") {
					t.Errorf("mixed line ends: %q", text)
				}
			})
		}
	}
}

func TestLayout(t *testing.T) {
	const table = "[mcp_servers.a]\n"
	for before, want := range map[string]string{
		`{"servers":{"a":{"command":"x","args":["y"]}}}`: "" +
			`{"servers":{"a":{"command":"sg","args":["proxy", "--", "x", "y"]}}}`,
		"{\"servers\":{\"a\":{\"command\":\"x\",\"args\":[\n \"y\"]}}}": "" +
			"{\"servers\":{\"a\":{\"command\":\"sg\",\"args\":[\n \"proxy\", \"--\", \"x\",\n \"y\"]}}}",
		"{\"servers\":{\"a\":{\n  \"command\": \"x\"\n}}}": "" +
			"{\"servers\":{\"a\":{\n  \"command\": \"sg\",\n  \"args\": [ \"proxy\", \"--\", \"x\" ]\n}}}",

		table + "command = 'x' # note\n": table + "command = \"sg\" # note\nargs = [ \"proxy\", \"--\", 'x' ]\n",

		table + "command = 'npx y'\nargs = []\n": table + "command = \"sg\"\nargs = [\"proxy\", \"--\", 'npx' , 'y']\n",
	} {
		f := wrapAll(must(parse("config", []byte(before))), []string{"sg", "proxy", "--"})
		if got := must(f.edited()).text; got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestUnwrapAfterOthersEdited(t *testing.T) {
	for args, want := range map[string]string{
		`["proxy","--","x"]`:                                 `[]`,
		"[\n \"proxy\",\n \"--\",\n \"x\",\n \"y\"\n]":       "[\n \"y\"\n]",
		"[\"proxy\" /* a, */, // b\n \"--\", \"x\", \"y\",]": "[ /* a, */// b\n \"y\",]",
		`["proxy" , "--" , "x" , "y"]`:                       `["y"]`,
	} {
		const form = `{"servers":{"a":{"command":%q,"env":{},"args":%s}}}`
		got := must(unwrapAll(must(parse("mcp.json", fmt.Appendf(nil, form, "sinkguard", args)))).edited()).text
		if want := fmt.Sprintf(form, "x", want); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestYAMLThatOthersWrote(t *testing.T) {
	const entry = "extensions:\n  a:\n"
	// Goose writes its config anew, with every list as a block.
	for before, want := range map[string]string{
		"    args:\n    - proxy\n    - --\n    - x\n    cmd: sinkguard\n": "    args: []\n    cmd: x\n",

		"    cmd: sinkguard\n    args: # c\n    - proxy # d\n    - --\n    - x\n    - y\n": "" +
			"    cmd: x\n    args: # c\n    # d\n    - y\n",
	} {
		if got := must(unwrapAll(must(parse("a.yaml", []byte(entry+before)))).edited()).text; got != entry+want {
			t.Errorf("got\n%s\nwant\n%s", got, entry+want)
		}
	}
	for _, body := range []string{
		"    cmd: x\n    args:\n    type: stdio\n", "    cmd: x\n    args: ~\n",
		"    cmd: ${A}/x,y\n    args: [ # c\n     ]\n",
	} {
		f := must(parse("a.yaml", []byte(entry+body)))
		want := summary(f, 0)
		wrapped := must(wrapAll(f, testPrefix).edited())
		if got := summary(must(unwrapAll(wrapped).edited()), 0); !slices.Equal(got, want) {
			t.Errorf("%q: got %q", body, got)
		}
	}
	for _, body := range []string{
		"    cmd: *c\n", "    cmd: x\n    args: &a [y]\n", "    <<: *m\n", "    cmd: x\n    args:\n    - |\n      y\n",
		"    cmd: x\n      y\n",
	} {
		f := must(parse("a.yaml", []byte("c: &c x\nm: &m {cmd: x}\n"+entry+body)))
		if got := summary(f, 0); len(got) != 1 || !strings.Contains(got[0], "write them out plainly") {
			t.Errorf("%q: got %q", body, got)
		}
	}
}

func TestCommandsWithSpaces(t *testing.T) {
	for command, want := range map[string]int{
		"npx -y a": 3, "npx ": 1, "./bin/server --stdio": 2, "/Applications/My App/server": 1, `C:\A - B\x.exe`: 1,
		"${HOME}/My Tools/x": 1, `node "a b.js"`: 0,
		"cd x && y": 0, "A=1 server": 0, "npx  a": 0, `"C:\Program Files\x.exe" a`: 0,
	} {
		words, err := (&Server{Argv: []string{command}}).Words()
		if len(words) != want || (err != nil) != (want == 0) {
			t.Errorf("%s: %q, %v", command, words, err)
		}
	}
}

func TestDiffWithholdsSecrets(t *testing.T) {
	for name := range samples {
		diff := must(wrapAll(must(parse(name, []byte(sample(name)))), testPrefix).Diff())
		if strings.Contains(diff, "s3cret") || !strings.Contains(diff, `"--name"`) {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestDiffHoldsOnlyWhatChanges(t *testing.T) {
	const entries = 500
	text := `{"servers": {` + strings.Repeat("\n\"a\": {\"command\": \"x\"},\n// untouched", entries) + "\n}}"
	diff := must(wrapAll(must(parse("mcp.json", []byte(text))), testPrefix).Diff())
	if strings.Contains(diff, "untouched") || strings.Count(diff, "\n@@") != entries {
		t.Errorf("got %.500s", diff)
	}
}

// randomConfig writes one entry in one of the many ways that its format allows.
func randomConfig(r *rand.Rand) (name, text string) {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	isTOML := r.IntN(2) == 0
	gap := func() string {
		if isTOML {
			return pick("", "", " ", "\t", "\n  ", "\r\n", " # ], \"\n")
		}
		return pick("", "", " ", "\t", "\n  ", "\r\n", " // ], \"\n", "/*/ ,] */")
	}
	word := func() string {
		if isTOML && r.IntN(2) == 0 {
			return pick(`'a\b'`, `'''c'''`, "\"\"\"\nd\"\"\"", `'npx e'`, `'''npx f'''`)
		}
		return pick(`"x"`, `"--"`, `"npx -y z"`, `"/a b/c"`, `"\u0041\"\\"`, `"${v}"`, `"é,]"`, `"a\u0020b"`)
	}
	args := "[" + gap()
	for n := r.IntN(4); n > 0; n-- {
		args += word() + gap()
		if n > 1 || r.IntN(2) == 0 {
			args += "," + gap()
		}
	}
	keys, values := []string{"command", "env", "args"}, []string{word(), "{}", args + "]"}
	members := func(key, assign func(string) string, separator func() string) string {
		var list string
		for i, k := range r.Perm(1 + r.IntN(3)) {
			if i > 0 {
				list += separator()
			}
			list += key(keys[k]) + assign(values[k])
		}
		return list
	}
	if !isTOML {
		return "mcp.json", `{"servers":{"a":{` + gap() + members(quote,
			func(v string) string { return gap() + ":" + gap() + v },
			func() string { return gap() + "," + gap() }) + gap() + pick("", ",") + gap() + "}}}"
	}
	key := func(k string) string { return pick(k, quote(k), "'"+k+"'") }
	assign := func(v string) string { return pick("=", " = ", "\t=  ") + v }
	lineEnd := func() string { return pick("\n", "\r\n", " # c\n", "\n\n  ") }
	switch dotted := func(k string) string { return pick("a.", `"a" . `) + key(k) }; r.IntN(4) {
	case 0:
		text = "[mcp_servers.a]\n" + members(key, assign, lineEnd)
	case 1:
		text = "[mcp_servers]\n" + members(dotted, assign, lineEnd)
	case 2:
		text = "mcp_servers.a = {" + members(key, assign, func() string { return ", " }) + "}"
	default:
		text = "mcp_servers = { " + members(dotted, assign, func() string { return "," + gap() }) + " }"
	}
	return "config.toml", text + pick("", lineEnd())
}

func TestUnwrapUndoesWrapInAnyLayout(t *testing.T) {
	r, changed := rand.New(rand.NewPCG(1, 2)), 0
	const runs = 5000
	for range runs {
		name, text := randomConfig(r)
		f, err := parse(name, []byte(text))
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if roundTrip(t, f).text != text {
			changed++
		}
	}
	if changed < runs/2 {
		t.Errorf("only %d of %d were wrapped", changed, runs)
	}
}

func FuzzUnwrapUndoesWrap(f *testing.F) {
	for name := range samples {
		f.Add([]byte(sample(name)))
	}
	r := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		_, text := randomConfig(r)
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := parse("config", data); err == nil {
			roundTrip(t, file)
		}
	})
}
