package suggest

import (
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

func TestWhatTheWatchSawOutranksTheGuess(t *testing.T) {
	for seen, want := range map[string]string{
		"":                               "free text",
		"double":                         "double",
		"unquoted words":                 "words",
		"double double_escaped":          "double_escaped",
		"unquoted double flag_value":     "flag_value",
		"double single":                  "nested",
		"single unquoted":                "unquoted",
		"double words":                   "unquoted",
		"double injection":               "double",
		"injection":                      "",
		"unquoted single escaped":        "free text",
		"other":                          "",
		"single other":                   "",
		"double escaped":                 "",
		"double a_context_of_the_future": "",
	} {
		var e Evidence
		for i := range 5 {
			body := `{"body":"Hello,\nsee you` + strings.Repeat("!", i) + `"}`
			e.Add(audit.Record{Server: "s", Tool: "send", Verdict: sink.Allow, Outcome: audit.Allowed,
				Arguments: argshape.Describe("", []byte(body))})
		}
		for context := range strings.FieldsSeq(seen) {
			r := audit.Record{Server: "s", Tool: "send", Argument: "body", Outcome: audit.Seen,
				Watch: &audit.Watch{Context: context}}
			if context == "injection" {
				r.Argument, r.Verdict, r.Outcome = "body[1]", sink.DenyInjection, audit.Refused
			}
			e.Add(r)
		}
		current, err := config.Parse("servers: {s: {guard: {tools: {send: {quoted_args: {to: single}}}}}}")
		if err != nil {
			t.Fatal(err)
		}
		suggestion, err := e.Suggest(current)
		if err != nil {
			t.Fatal(err)
		}
		text := suggestion.Text
		suggested, err := config.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		rules := suggested.Servers["s"].Guard.Tools["send"]
		got := string(rules.QuotedArgs["body"])
		if len(rules.FreeTextArgs) > 0 {
			got += "free text"
		}
		for advice, wanted := range map[string]bool{"shlex.quote": seen == "single unquoted",
			"became": seen == "double injection"} {
			if strings.Contains(text, advice) != wanted {
				t.Errorf("%q: want a comment with %q: %v, got:\n%s", seen, advice, wanted, text)
			}
		}
		if got != want || rules.QuotedArgs["to"] != sink.Single || e.Calls() != 5 {
			t.Errorf("%q gave %q, want %q:\n%s", seen, got, want, text)
		}
	}
}

func TestAMixOfContextsGetsOneAsStrictAsEach(t *testing.T) {
	var values []string
	const alphabet = "a \t\n'\"\\$`;&|<>(){},*?[]~#!=-"
	for _, a := range alphabet {
		for _, b := range alphabet {
			for _, c := range alphabet {
				values = append(values, string([]rune{a, b, c}))
			}
		}
	}
	seen := []quoting.Context{quoting.Unquoted, quoting.Words, quoting.Double, quoting.Single, quoting.DoubleEscaped,
		quoting.FlagValue, quoting.Nested}
	for _, one := range seen {
		for _, other := range seen {
			rule, several := strictest(map[quoting.Context]bool{one: true, other: true})
			for _, value := range values {
				if several != "" && rule.Check([]byte(value)).Effect == quoting.Intact &&
					one.Check([]byte(value)).Effect != quoting.Intact {
					t.Errorf("%s, the rule for %s, admits %q", rule, several, value)
					break
				}
			}
		}
	}
}
