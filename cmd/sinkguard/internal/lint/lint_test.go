package lint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
)

func tool(name, schema string) []byte {
	return fmt.Appendf(nil, `{"name":%q,"inputSchema":%s}`, name, schema)
}

func check(t *testing.T, text string, tools ...[]byte) string {
	t.Helper()
	file, err := config.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	checker := lint.New(file, "s")
	warnings := checker.Check(tools)
	if again := checker.Check(tools); len(again) > 0 {
		t.Errorf("said twice: %q", again)
	}
	return strings.Join(warnings, "\n")
}

func TestAChangedListRepeatsNoWarning(t *testing.T) {
	file, err := config.Parse(`servers: {s: {guard: {shell_args: [videoPath]}}}`)
	if err != nil {
		t.Fatal(err)
	}
	checker := lint.New(file, "s")
	first := checker.Check([][]byte{tool("a", `{"properties":{"x":{}}}`)})
	second := checker.Check([][]byte{tool("a", `{"properties":{"x":{},"y":{}}}`)})
	if len(first) != 1 || !strings.HasSuffix(first[0], `there are "x"`) || len(second) > 0 {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestRules(t *testing.T) {
	const elsewhere = `; if the rule is for another server, move it to that server's section under "servers"`
	tools := [][]byte{
		tool("check_issue", `{"type":"object","properties":{"repo":{},"task":{}}}`),
		tool("send_mail", `{"type":"object","properties":{"body":{}}}`),
	}
	for text, want := range map[string]string{
		``: ``,
		`guard: {shell_args: [REPO, taſK], tools: {"send_*": {shell_args: [body]}}}`: ``,
		`guard: {quoted_args: {"*": double, body: single}, no_option_args: [repo]}`:  ``,
		`servers: {other: {guard: {shell_args: [x]}}}`:                               ``,

		`guard: {shell_args: [rpeo, rpeo]}`: "" +
			`guard.shell_args: no tool of the server has an argument "rpeo"; did you mean "repo"?`,
		`guard: {quoted_args: {bdoy: double}}`: "" +
			`guard.quoted_args: no tool of the server has an argument "bdoy"; did you mean "body"?`,
		`guard: {dispatch_args: {op: []}}`: `guard.dispatch_args: no tool of the server has an argument "op"; ` +
			`there are "body", "repo", "task"` + elsewhere,
		`guard: {screen_all_str_args: true, free_text_args: [Body]}`: "" +
			`guard.free_text_args: no tool of the server has an argument "Body"; did you mean "body"?`,
		`servers: {s: {guard: {command_args: [tsak]}}}`: "" +
			`servers.s.guard.command_args: no tool of the server has an argument "tsak"; did you mean "task"?`,
		`guard: {tools: {send_mail: {installer_args: [repo]}}}`: "" +
			`guard.tools.send_mail.installer_args: no such tool has an argument "repo"; there are "body"` + elsewhere,
		`guard: {tools: {Send_Mail: {shell_args: [a, b]}}}`: `guard.tools: "Send_Mail" matches no tool ` +
			`of the server, so its rules do nothing; did you mean "send_mail"?`,
		`guard: {tools: {"sned_*": {mode: deny}}}`: "" +
			`guard.tools: "sned_*" matches no tool of the server, so its rules do nothing; did you mean "send_mail"?`,
		`proxy: {shell_replaces: [send_mail, check_isue]}`: "" +
			`proxy.shell_replaces: the server has no tool "check_isue"; did you mean "check_issue"?`,
	} {
		if got := check(t, text, tools...); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestSchemas(t *testing.T) {
	for schema, warns := range map[string]bool{
		`{"properties":{}}`:                                             true,
		`{"additionalProperties":false}`:                                true,
		`{"properties":{"a":{"properties":{"repo":{}}}}}`:               true,
		`{"properties":{"rep":{}},"additionalProperties":true}`:         true,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"b":{}}}}}`:    true,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"repo":{}}}}}`: false,
		`{"properties":{},"oneOf":[{"properties":{"r\u0065po":{}}}]}`:   false,
		`{"properties":{},"required":["repo"]}`:                         false,
		`{"properties":{},"additionalProperties":{"type":"string"}}`:    false,
		`{"properties":{},"patternProperties":{"^r":{}}}`:               false,
		`{"properties":{},"$ref":"other.json"}`:                         false,
		`{"properties":{},"$ref":"#/a","a":{"allOf":[{"$ref":"#/a"}]}}`: false,
		`{"type":"object"}`:                                             false,
		`null`:                                                          false,
		`[1]`:                                                           false,
	} {
		if got := check(t, `guard: {shell_args: [repo]}`, tool("t", schema)); (got != "") != warns {
			t.Errorf("%s: got %q", schema, got)
		}
	}
}

func TestAPresetGetsOneLine(t *testing.T) {
	const want = `the preset "kali-gpt" matches no tool of the server, so it does nothing; did you mean "mcp-ffmpeg"?`
	if got := check(t, `guard: {presets: [kali-gpt, mcp-ffmpeg]}`,
		tool("resize-video", `{"properties":{}}`)); got != want {
		t.Errorf("got %s", got)
	}
}
