package sink_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/sink"
)

// parse reads the top level and a server's section, each as a flow mapping
// without its braces.
func parse(t *testing.T, top, server string) sink.Config {
	t.Helper()
	var c sink.Config
	if err := yaml.Load([]byte("{"+top+"}"), &c, yaml.WithKnownFields()); err != nil {
		t.Fatal(err)
	}
	if server != "" {
		c.Server = new(parse(t, server, ""))
	}
	return c
}

func TestConfigErrors(t *testing.T) {
	for _, tc := range []struct{ top, server, want string }{
		{`mode: block`, ``, `mode: "block" is not a mode`},
		{`shell_args: []`, ``, `shell_args: the guard would screen nothing`},
		{`mode: deny, dispatch_args: {}`, ``, `dispatch_args: the guard would screen nothing`},
		{`extra_metachars: [">"]`, ``, `extra_metachars: the guard would screen nothing`},
		{`shell_args: [""]`, ``, `shell_args: an argument's name is empty`},
		{`shell_args: [a], extra_metachars: [""]`, ``, `extra_metachars: an empty token`},
		{`shell_args: [a], free_text_args: [b]`, ``, `free_text_args: has no effect without screen_all_str_args`},
		{`screen_all_str_args: true, installer_args: [A], free_text_args: [a]`, ``, `free_text_args: "A" is both`},
		{`dispatch_args: {op: [a], OP: [b]}`, ``, `dispatch_args: "op" is given twice`},
		{`tools: {"a[": {shell_args: [a]}}`, ``, `tools.a[: not a valid glob`},
		{`tools: {"": {shell_args: [a]}}`, ``, `tools: a tool's name is empty`},
		{`tools: {t: {free_text_args: [a]}}`, ``, `tools.t.free_text_args: has no effect`},
		{`tools: {t: {free_text_args: [a]}, u: {screen_all_str_args: true}}`, ``,
			`tools.t.free_text_args: has no effect`},
		{`shell_args: ["*_id"]`, ``, `shell_args: "*_id" would match only itself`},
		{`shell_args: ["repo "]`, ``, `shell_args: "repo " starts or ends with white space`},
		{`shell_args: [` + strings.Repeat("a, ", 1001) + `]`, ``, `shell_args: more than 1000 names`},
		{`tools: {"push|pull": {shell_args: [a]}}`, ``, `tools.push|pull: one item names one tool`},
		{``, `tools: {t: {mode: Deny}}`, `tools.t.mode in the server's rules: "Deny"`},
	} {
		_, err := sink.New(parse(t, tc.top, tc.server))
		if _, ok := errors.AsType[*sink.ConfigError](err); !ok || !strings.HasPrefix(err.Error(), tc.want) {
			t.Errorf("{%s} {%s}: got %v, want %s", tc.top, tc.server, err, tc.want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	const (
		all  = `screen_all_str_args: true, `
		semi = `{"a": ";"}`
		both = `{"a": ";", "b": "|"}`
	)
	for _, tc := range []struct{ name, top, server, arguments, want string }{
		{"no rule warns", ``, ``, semi, "warn a"},
		{"a mode alone screens all", `mode: deny`, ``, semi, "deny a"},
		{"a rule denies", `shell_args: [a]`, ``, semi, "deny a"},
		{"a server's mode alone", `mode: warn, shell_args: [a]`, `mode: deny`, semi, "deny a"},
		{"a tool's mode alone", `tools: {ns/send: {mode: deny}}`, ``, semi, "deny a"},
		{"another tool's rule", `tools: {other: {shell_args: [a]}}`, ``, semi, "allow"},
		{"a star crosses a slash", `tools: {"*send": {shell_args: [a]}}`, ``, semi, "deny a"},
		{"a glob matches whole", `tools: {"ns/?": {shell_args: [a]}, ns: {shell_args: [a]}}`, ``, semi, "allow"},
		{"a tool inherits the mode", `mode: warn, tools: {"*": {shell_args: [a]}}`, ``, semi, "warn a"},
		{"but not a sibling's", `tools: {"*": {mode: warn, shell_args: [b]}, ns/send: {shell_args: [a]}}`, ``, semi,
			"deny a"},
		{"a tool lifts a rule", `shell_args: [a, b], tools: {"*": {free_text_args: [a]}}`, ``, both, "deny b"},
		{"free text holds for a tool that screens all",
			`free_text_args: [a], tools: {"ns/*": {screen_all_str_args: true}}`, ``, both, "deny b"},
		{"and for such a server", `free_text_args: [a]`, all, both, "deny b"},
		{"for the exact name only", `shell_args: [a], tools: {"*": {free_text_args: [a]}}`, ``, `{"A": ";"}`, "deny A"},
		{"a tool replaces a rule", `installer_args: [a], tools: {"*": {shell_args: [a]}}`, ``, `{"a": "latest"}`,
			"allow"},
		{"a tool beats the server", `tools: {"*": {shell_args: [a]}}`, all + `free_text_args: [a]`, semi, "deny a"},
		{"the server beats the top", all + `free_text_args: [a]`, `shell_args: [a]`, semi, "deny a"},
		{"the server's tools go first", all + `tools: {ns/send: {shell_args: [a]}}`,
			`tools: {"*": {free_text_args: [a]}}`, semi, "allow"},
		{"a name beats screening all", `installer_args: [a]`, all + `mode: warn`, `{"a": "latest"}`, "deny a"},
		{"denying all is not weakened", `mode: warn, shell_args: [a]`, all + `mode: deny`, semi, "deny a"},
		{"exact beats glob", all + `tools: {"ns/send*": {shell_args: [a]}, ns/send: {free_text_args: [a]}}`, ``, semi,
			"allow"},
		{"longer beats shorter", all + `tools: {"[a-z]*": {shell_args: [a]}, "ns/*": {free_text_args: [a]}}`, ``, semi,
			"allow"},
		{"tokens add up", `shell_args: [a], tools: {"*": {extra_metachars: [">"]}}`, ``, `{"a": ">"}`, "deny a"},
		{"a warning masks no refusal", all + `mode: warn`, `mode: deny, shell_args: [b]`, both, "deny b"},
		{"nor follows one", all + `mode: warn`, `mode: deny, shell_args: [a]`, both, "deny a"},
		{"unreadable takes the strictest", all + `mode: warn`, `mode: deny, shell_args: [b]`, `{"a": 1, "a": 2}`,
			"deny"},
		{"of the rules in force", all + `mode: deny`, all + `mode: warn`, `[]`, "warn"},
	} {
		d := mustNew(t, parse(t, tc.top, tc.server)).Check("ns/send", []byte(tc.arguments))
		got := "deny"
		if d.Verdict == allow {
			got = "allow"
		} else if d.Allowed {
			got = "warn"
		}
		if got = strings.TrimSpace(got + " " + d.Argument); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestMode(t *testing.T) {
	for _, tc := range []struct {
		top, server string
		mode        sink.Mode
		warns       bool
	}{
		{``, ``, sink.Warn, true},
		{`mode: deny`, ``, sink.Deny, false},
		{`shell_args: [a]`, `mode: warn`, sink.Warn, true},
		{`mode: deny, shell_args: [a]`, `mode: warn, shell_args: [a]`, sink.Warn, true},
		{`tools: {t: {mode: warn, shell_args: [a]}}`, ``, sink.Warn, true},
		{`tools: {"t*": {mode: deny}}`, ``, sink.Deny, true},
	} {
		if g := mustNew(t, parse(t, tc.top, tc.server)); g.Mode() != tc.mode || g.Warns() != tc.warns {
			t.Errorf("{%s} {%s}: Mode is %s and Warns is %t", tc.top, tc.server, g.Mode(), g.Warns())
		}
	}
}

func TestGuardKeepsItsOwnConfig(t *testing.T) {
	c := parse(t, `screen_all_str_args: true, free_text_args: [body], dispatch_args: {op: [sum]}`, ``)
	g := mustNew(t, c)
	c.FreeTextArgs[0], c.DispatchArgs["op"][0] = "repo", "eval"
	if g.Check("tool", call("repo", ";")).Allowed || g.Check("tool", call("op", "eval")).Allowed {
		t.Error("a change to the config reached the guard")
	}
}

func TestDefaultPresetNamesTheCVEs(t *testing.T) {
	cves := sink.DefaultPreset().CVEs
	if !slices.Contains(cves, "CVE-2026-117558") || !slices.Contains(cves, "CVE-2026-59176") ||
		slices.Contains(cves, "") {
		t.Errorf("got %q", cves)
	}
}
