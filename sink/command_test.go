package sink_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func allowing(pattern string) *sink.Commands {
	return &sink.Commands{Allow: []policy.Rule{{Pattern: pattern}, {Pattern: "grep"}},
		Ask: []policy.Rule{{Pattern: "rm"}}}
}

func commandGuard(t *testing.T, mode sink.Mode) *sink.Guard {
	t.Helper()
	g, err := sink.New(sink.Config{
		Mode: mode, ScreenAllStrArgs: true, CommandArgs: []string{"command", "after", "commands"},
		Commands: allowing("ls"),
		Tools: map[string]sink.Rules{
			"own":     {CommandArgs: []string{"line"}, Commands: allowing("id")},
			"rules":   {Commands: allowing("id")},
			"names":   {CommandArgs: []string{"line"}},
			"screens": {ShellArgs: []string{"command"}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestCommandArgs(t *testing.T) {
	deny, warn := commandGuard(t, sink.Deny), commandGuard(t, sink.Warn)
	for _, c := range []struct {
		tool, arguments string
		want            sink.Verdict
	}{
		{"t", `{"command" : "ls | grep a"}`, sink.Allow},
		{"t", `{"COMMAND":"ls \u0024(reboot)"}`, sink.DenyCommand},
		{"t", `{"command":"ls | grep a","other":"a;b"}`, sink.DenyShellMetachar},
		{"t", `{"command":"ls\u0000"}`, sink.DenyCommand},
		{"t", `{"command":"ls \ud800"}`, sink.DenyUninspectable},
		{"t", `{"command":null,"after":"","commands":[]}`, sink.Allow},
		{"t", `{"command":7}`, sink.DenyCommand},
		{"t", `{"command":{"a":"ls"}}`, sink.DenyCommand},
		{"t", `{"command":["ls","-l","my file"]}`, sink.Allow},
		{"t", `{"command":["ls",["a"]]}`, sink.DenyCommand},
		{"t", `{"command":["ls",";reboot"]}`, sink.DenyCommand},
		{"t", `{"command":["sh","-c","ls;reboot"]}`, sink.DenyCommand},
		{"t", `{"command":["ls -l","grep a"]}`, sink.Allow},
		{"t", `{"command":["ls -l","reboot"]}`, sink.DenyCommand},
		{"t", `{"commands":["ls","reboot"]}`, sink.DenyCommand},
		{"t", `{"commands":["ls '","reboot # '"]}`, sink.DenyCommand},
		{"t", `{"command":["rm","a"]}`, sink.AskCommand},
		{"t", `{"command":"rm a","after":"ls"}`, sink.AskCommand},
		{"t", `{"command":"rm a","after":"reboot"}`, sink.DenyCommand},
		{"t", `{"after":"reboot","command":"rm a"}`, sink.DenyCommand},
		{"t", `{"command":"rm a","other":"a;b"}`, sink.DenyShellMetachar},
		{"own", `{"line":"id","command":"ls"}`, sink.Allow},
		{"own", `{"line":"ls"}`, sink.DenyCommand},
		{"rules", `{"command":"id"}`, sink.Allow},
		{"rules", `{"command":"ls"}`, sink.DenyCommand},
		{"names", `{"line":"ls | grep a"}`, sink.Allow},
		{"screens", `{"command":"ls | grep a"}`, sink.DenyShellMetachar},
	} {
		d := deny.Check(c.tool, []byte(c.arguments))
		if d.Verdict != c.want || d.Allowed != (c.want == sink.Allow) ||
			(d.Question != nil) != (c.want == sink.AskCommand) {
			t.Errorf("%s %s: got %+v, want %s", c.tool, c.arguments, d, c.want)
		}
		if d := warn.Check(c.tool, []byte(c.arguments)); d.Verdict != c.want || !d.Allowed || d.Question != nil {
			t.Errorf("%s %s in warn mode: got %+v, want %s", c.tool, c.arguments, d, c.want)
		}
	}
}

func TestQuestionCoversEveryArgument(t *testing.T) {
	q := commandGuard(t, sink.Deny).Check("t", []byte(`{"command":"ls; rm a","after":["rm","b c"]}`)).Question
	if q == nil || q.Command != "# command\nls; rm a\n# after\nrm 'b c'" || len(q.Parts) < 2 ||
		q.Parts[0].Command != "rm a" || q.Parts[0].Rule != "rm" {
		t.Errorf("got %#v", q)
	}
}

func TestOneRuleAnswersEveryArgumentThatAsks(t *testing.T) {
	g, err := sink.New(sink.Config{CommandArgs: []string{"a", "b"}, Commands: &sink.Commands{Default: policy.Ask}})
	if err != nil {
		t.Fatal(err)
	}
	arguments := []byte(`{"a":"rm x","b":"mv x y"}`)
	grant := *g.Check("t", arguments).Question.Always
	grant.Tool = "t"
	if kept, err := g.With(grant); err != nil || !kept.Check("t", arguments).Allowed {
		t.Errorf("%+v does not let the call through (%v)", grant, err)
	}
	if d := g.Check("t", []byte(`{"a":"rm x","b":"'m*' x"}`)); d.Question.Always != nil || d.Always != nil {
		t.Errorf("a rule is offered that answers only one argument: %+v", d.Always)
	}
}

func TestCommandRefusalWithholdsTheValue(t *testing.T) {
	g := commandGuard(t, sink.Deny)
	for _, line := range []string{"reboot", "git status", "$tool secret", "ls > secret", "rm secret", "ls 'secret"} {
		arguments, _ := json.Marshal(map[string]string{"command": line})
		d := g.Check("t", arguments)
		if text := d.Detail + d.Token + strings.Join(d.FixHints, " "); d.Allowed || d.FixHints[0] == "" ||
			strings.Contains(text, line) || strings.Contains(text, "secret") || strings.Contains(text, "shell.") {
			t.Errorf("%s: %+v", line, d)
		}
	}
}

func TestCommandConfigErrors(t *testing.T) {
	names := []string{"command"}
	for want, c := range map[string]sink.Config{
		"commands":          {ShellArgs: names, Commands: allowing("ls")},
		"tools.a.commands":  {Tools: map[string]sink.Rules{"a": {Commands: allowing("ls")}, "b": {CommandArgs: names}}},
		"command_args":      {CommandArgs: names, ShellArgs: []string{"Command"}},
		"free_text_args":    {CommandArgs: names, ScreenAllStrArgs: true, FreeTextArgs: names},
		"commands.allow[0]": {CommandArgs: names, Commands: allowing("ls | grep")},
		"commands.default":  {CommandArgs: names, Commands: &sink.Commands{Default: "warn"}},
	} {
		_, err := sink.New(c)
		bad, ok := errors.AsType[*sink.ConfigError](err)
		if !ok || !strings.Contains(strings.Join(bad.Path, ".")+" "+bad.Problem, want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
