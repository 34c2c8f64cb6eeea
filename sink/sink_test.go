package sink_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

func mustNew(t testing.TB, c sink.Config) *sink.Guard {
	t.Helper()
	g, err := sink.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// call returns the JSON arguments that hold one string.
func call(name, value string) []byte {
	arguments, _ := json.Marshal(map[string]string{name: value})
	return arguments
}

func nest(depth int, value string) string {
	return strings.Repeat("[", depth) + value + strings.Repeat("]", depth)
}

type checkCase struct {
	arguments       string
	verdict         sink.Verdict
	argument, token string
}

// runCases holds c to the cases in both modes.
func runCases(t *testing.T, c sink.Config, cases []checkCase) {
	t.Helper()
	for _, c.Mode = range []sink.Mode{sink.Deny, sink.Warn} {
		g := mustNew(t, c)
		for _, tc := range cases {
			input := []byte(tc.arguments)
			d := g.Check("tool", input)
			clean := tc.verdict == sink.Allow
			if d.Verdict != tc.verdict || d.Argument != tc.argument || d.Token != tc.token ||
				d.Allowed != (clean || c.Mode == sink.Warn) {
				t.Errorf("%s mode, %q:\n got %+v\nwant %s at %q, token %q", c.Mode, input, d, tc.verdict, tc.argument,
					tc.token)
			}
			if !clean && (d.Detail == "" || len(d.FixHints) == 0) {
				t.Errorf("%q: finding without a detail or a hint: %+v", input, d)
			}
			if strings.Contains(fmt.Sprint(d), "SECRET") {
				t.Errorf("%q: the decision repeats its input: %+v", input, d)
			}
			if string(input) != tc.arguments {
				t.Errorf("Check changed %q to %q", tc.arguments, input)
			}
		}
	}
}

const (
	allow         = sink.Allow
	metachar      = sink.DenyShellMetachar
	uninspectable = sink.DenyUninspectable
)

func TestShellArgs(t *testing.T) {
	cases := []checkCase{
		{``, allow, "", ""},
		{" null\n", allow, "", ""},
		{`{"repo": "owner/name", "other": "a; b"}`, allow, "", ""},
		{`{"repo": "pkg>=1.0 $HOME 'x' \"y\" -z *"}`, allow, "", ""},
		{`{"repo": [1e999, true, null, {}]}`, allow, "", ""},
		{`{"other": {"repo": ";"}, "a;b": 1}`, allow, "", ""},
		{`{"repo": "\\u003b"}`, allow, "", ""},
		{`{"repo": "[\"a\\u0041\", \"b\"]"}`, allow, "", ""},
		{`{"repo": " [\"SECRET\\u003b a\"]"}`, metachar, "repo", ";"},
		{`{"repo": "{\"a\": NaN, \"b\": \"SECRET\\na\"}"}`, metachar, "repo", "\n"},
		{`{"repo": "SECRET; a && b"}`, metachar, "repo", "&&"},
		{`{"repo": "a | b; c"}`, metachar, "repo", "|"},
		{`{"r\u0065po": "SECRET\u0024\u0028"}`, metachar, "repo", "$("},
		{`{"repo": ["a", "SECRET;"]}`, metachar, "repo[1]", ";"},
		{`{"task": {"a": [{"repo": "SECRET|"}]}}`, metachar, "task.a[0].repo", "|"},
		{`{"repo": {"a": {"SECRET;": "x|"}}}`, metachar, "repo.a", ";"},
		{`{"repo": "a", "REPO": "b;"}`, metachar, "REPO", ";"},
		{`{"taſ\u212a": ";"}`, metachar, "taſ\u212a", ";"},
		{`{"repo": {"a\u001b[2J\u202e": ";"}}`, metachar, `repo.a\x1b[2J\u202e`, ";"},
	}
	for _, token := range []string{";", "&", "&&", "||", "|", "\n", "\r", "`", "$(", "<(", ">("} {
		cases = append(cases, checkCase{string(call("repo", "SECRET"+token)), metachar, "repo", token})
	}
	runCases(t, sink.Config{ShellArgs: []string{"repo", "task"}}, cases)
}

func TestScreenAll(t *testing.T) {
	c := sink.Config{ScreenAllStrArgs: true, FreeTextArgs: []string{"body"},
		ExtraMetachars: []string{`"`, "${", "<<<", "→"}}
	runCases(t, c, []checkCase{
		{`{"body": {"a;": "b;"}, "n": 1}`, allow, "", ""},
		{`{"grep": "x", "i": true, "I": true}`, allow, "", ""},
		{`{"body": "ok", "Body": "SECRET;"}`, metachar, "Body", ";"},
		{`{"a": {"body": "SECRET;"}}`, metachar, "a.body", ";"},
		{`{"SECRET;": 1}`, metachar, "", ";"},
		{`{"a": "x\" y"}`, metachar, "a", `"`},
		{`{"a": "x && ${y} <<< z"}`, metachar, "a", "<<<"},
		{`{"a": "\u2192"}`, metachar, "a", "→"},
	})

	d := mustNew(t, c).Check("tool", call("filter", ".rows | length"))
	for _, want := range []string{`"filter"`, `"|"`, "free_text_args"} {
		if !strings.Contains(d.Detail, want) {
			t.Errorf("detail %q lacks %s", d.Detail, want)
		}
	}
}

func TestUninspectable(t *testing.T) {
	runCases(t, sink.Config{ShellArgs: []string{"repo"}}, []checkCase{
		{`{"repo":` + nest(32, `"a"`) + `}`, allow, "", ""},
		{`{"repo":` + nest(32, `";"`) + `}`, metachar, "repo" + strings.Repeat("[0]", 32), ";"},
		{`{"repo":` + nest(33, `"a"`) + `}`, uninspectable, "repo", ""},
		{`{"other":` + nest(20000, ``) + `}`, uninspectable, "other", ""},
		{`{"SECRET;":` + nest(33, ``) + `}`, uninspectable, "", ""},
		{`{"repo": "a;", "r\u0065po": "b"}`, uninspectable, "", ""},
		{`{"other": [{"SECRET": 1, "SECRET": 2}]}`, uninspectable, "other", ""},
		{`["SECRET"]`, uninspectable, "", ""},
		{`"{}"`, uninspectable, "", ""},
		{`0`, uninspectable, "", ""},
		{`{} {"repo": ";"}`, uninspectable, "", ""},
		{`null,`, uninspectable, "", ""},
		{`{"repo": "a",}`, uninspectable, "", ""},
		{`{"repo": "SECRET`, uninspectable, "repo", ""},
		{`{`, uninspectable, "", ""},
		{"{\"other\": \"$\xff(\"}", uninspectable, "", ""},
		{`{"repo": "$\ud800("}`, uninspectable, "repo", ""},
		{`{"re\ud800po": ";"}`, uninspectable, "", ""},
		{`{"other": "cut short \ud83d", "repo": "\ud83d\ude00"}`, allow, "", ""},
	})
}

func TestPathIsBounded(t *testing.T) {
	level := `{"` + strings.Repeat("é", 5000) + `":`
	arguments := strings.Repeat(level, 30) + `";"` + strings.Repeat("}", 30)
	d := mustNew(t, sink.Config{}).Check("tool", []byte(arguments))
	if d.Verdict != metachar || len(d.Argument) > 256 || len(fmt.Sprint(d)) > 1024 {
		t.Errorf("got %s with a path of %d bytes, %d in all", d.Verdict, len(d.Argument), len(fmt.Sprint(d)))
	}
}

func TestOnBlocked(t *testing.T) {
	var heard []string
	g := mustNew(t, sink.Config{
		ShellArgs: []string{"a"},
		Tools:     map[string]sink.Rules{"lenient": {Mode: sink.Warn}},
		OnBlocked: func(tool string, d sink.Decision) { heard = append(heard, tool+" "+d.Token) },
	})
	g.Check("clean", call("a", "b"))
	g.Check("lenient", call("a", ";"))
	g.Check("strict", call("a", ";"))
	if len(heard) != 1 || heard[0] != "strict ;" {
		t.Errorf("heard %q", heard)
	}
}

func TestConcurrentChecks(t *testing.T) {
	g := mustNew(t, sink.Config{})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			name := fmt.Sprint("arg", i)
			for range 200 {
				if d := g.Check("tool", call(name, "a&b")); d.Argument != name {
					t.Errorf("got %+v for %s", d, name)
				}
			}
		})
	}
	wg.Wait()
}

func TestRefusedValuesDoHarm(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	g := mustNew(t, sink.Config{ShellArgs: []string{"repo"}})
	for _, value := range []string{
		"a/b", "a; touch marker", "a && touch marker", "a & touch marker", "a | touch marker",
		"a\ntouch marker", "`touch marker`", "$(touch marker)",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo "+value)
		cmd.Dir = t.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%q: %v: %s", value, err, out)
		}
		_, err := os.Stat(filepath.Join(cmd.Dir, "marker"))
		if harmed, d := err == nil, g.Check("tool", call("repo", value)); harmed == d.Allowed {
			t.Errorf("%q: ran a command: %t, allowed: %t", value, harmed, d.Allowed)
		}
	}
}
