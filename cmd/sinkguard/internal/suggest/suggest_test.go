package suggest_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/suggest"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/sink"
)

const injection = `x"'; $(touch marker)`

var letters = []string{"Hi Ann,\nsee you at five.", "Thanks; that works.", "Q&A is on Monday\n\nBo",
	"Run `make` && tell me:\n" + strings.Repeat("it broke. ", 9)}

func arguments(name string, value any) []byte {
	raw, _ := json.Marshal(map[string]any{name: value})
	return raw
}

// calls returns a record for each value of one argument.
func calls(server, tool, name string, values ...string) (records []audit.Record) {
	for _, value := range values {
		shapes := argshape.Describe(tool, arguments(name, value))
		records = append(records, audit.Record{
			Server: server, Tool: argshape.Printable([]byte(tool)), Verdict: sink.Allow, Outcome: audit.Allowed,
			Arguments: shapes, Metachars: audit.MetacharsIn(arguments(name, value), shapes),
		})
	}
	return records
}

func times(n int, values ...string) []string { return slices.Repeat(values, n) }

func load(t *testing.T, text string) *config.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(path)
	if err != nil || len(file.Warnings) > 0 {
		t.Fatalf("load: %v, %+v\n%.4000s", err, file, text)
	}
	return file
}

// A suggestion is the output, loaded as a user's file would be.
type suggestion struct {
	*config.File
	t    *testing.T
	text string
}

func learn(t *testing.T, current string, records ...[]audit.Record) suggestion {
	t.Helper()
	var e suggest.Evidence
	for _, r := range slices.Concat(records...) {
		e.Add(r)
	}
	suggested, err := e.Suggest(load(t, current))
	if err != nil {
		t.Fatal(err)
	}
	str := suggested.Text
	if text.Block(str) != str {
		t.Errorf("not safe for a terminal: %q", str)
	}
	return suggestion{load(t, str), t, str}
}

func (s suggestion) allows(server, tool, name, value string) bool {
	s.t.Helper()
	guard, err := s.NewGuard(server)
	if err != nil {
		s.t.Fatal(err)
	}
	return guard.Check(tool, arguments(name, value)).Allowed
}

func (s suggestion) want(allowed bool, server, tool, name, value string) {
	s.t.Helper()
	if s.allows(server, tool, name, value) != allowed {
		s.t.Errorf("%q %q %q = %q: want allowed %v\n%.4000s", server, tool, name, value, allowed, s.text)
	}
}

// says looks for words across the line breaks of comments.
func (s suggestion) says(words string) {
	s.t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(strings.ReplaceAll(s.text, "#", "")), " "), words) {
		s.t.Errorf("want %q in\n%.4000s", words, s.text)
	}
}

func TestHarmlessEncodedURIsStillPass(t *testing.T) {
	const uri = "notes://Q%26A%3B%20part%202"
	records := slices.Concat(calls("s", "resources/read", "uri", uri), calls("s", "build", "target", "all"))
	for i := range records {
		records[i].Watched = true
	}
	started := audit.Record{Server: "s", Tool: "build", Outcome: audit.Seen,
		Watch: &audit.Watch{Context: audit.Program}}
	s := learn(t, "version: 1\n", records, []audit.Record{started})
	s.want(true, "s", "resources/read", "uri", uri)
	s.want(false, "s", "build", "target", injection)
}

func TestAdvice(t *testing.T) {
	const free, version, screened = "free text", "version", "screened"
	clean := times(20, "plain")
	for _, tt := range []struct {
		about, name string
		values      []string
		want, says  string
	}{
		{"letters", "body", letters, free, "a guess"},
		{"letters under any name", "blurb", letters, free, ""},
		{"one letter, often", "body", times(5, letters[0]), free, ""},
		{"some commit messages", "commitMessage", slices.Concat(letters, clean[:10]), free, ""},
		{"filters", "filter", []string{".a | .b", ".rows | length", ".[] | .name"}, free, ""},
		{"short Markdown", "body", []string{"Steps:\n1. run `x`", "Use `foo` here", "See `make`.\n", "a\nb", "Fine"},
			free, ""},
		{"short scripts", "content", []string{"#!/bin/sh\na && b\n", "cd x\nmake || exit\n",
			"n=$(date)\necho $n\n\n\n"}, free, ""},
		{"backticks alone", "body", []string{"`id`", "`whoami`", "`uname -a`"}, screened, "may be an attack"},
		{"some attacks in lines", "body", append([]string{"x\n`id`", "x\n$(whoami)", "x\n`uname -a` "}, clean[:3]...),
			screened, "may be an attack"},
		{"never flagged", "body", clean, screened, "would refuse 0 of them"},
		{"the only call", "body", letters[:1], screened, "too rarely"},
		{"one attack", "subject", append(clean, "x; id"), screened, "too rarely"},
		{"an attack, retried", "subject", append(times(5, "x; id"), clean[:8]...), screened, "one attack, repeated"},
		{"nothing but that attack", "message", times(5, "x; id"), screened, "one attack, repeated"},
		{"a few attacks", "query", append([]string{"x; id", "x | whoami", "x & touch m"}, clean[:7]...), screened,
			"too rarely"},
		{"script syntax", "text", []string{"$(id)", "`whoami`", "a && id", "a || uname", "x;\n$(id)"}, screened,
			"may be an attack"},
		{"an identifier", "repo", letters, screened, "not prose"},
		{"the last word counts", "messageIDs", letters, screened, "not prose"},
		{"run together", "outpath", letters, screened, "not prose"},
		{"query strings", "base_urls", []string{"/?a&b", "/?a&bc", "/?a&bcd"}, screened, "quoted_args"},
		{"a command", "command_text", letters, screened, "command_args"},

		{"versions", "version", []string{"1.4.4"}, version, ""},
		{"short versions", "pythonVersion", []string{"3.12", "3.9"}, version, ""},
		{"versions under any name", "pin", []string{"1.2.3", "^2.0.0", "1.0rc1"}, version, ""},
		{"versions and an injection", "version", []string{"1.4.4", "1; id"}, version, ""},
		{"versions and a path", "version", append(times(8, "1.4.4"), "file:../evil"), version,
			"1 call to s / t / version"},
		{"versions and a tag", "version", append(times(8, "1.4.4"), "latest"), screened, "would refuse 0"},
		{"counters", "page", []string{"1", "20", "300", "4000"}, screened, ""},
		{"amounts", "amount", []string{"1.50", "20.00", "3.25"}, screened, ""},
		{"a numbered version", "version", []string{"1", "2"}, screened, ""},
		{"addresses", "host", []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}, screened, ""},
	} {
		t.Run(tt.about, func(t *testing.T) {
			s := learn(t, "", calls("s", "t", tt.name, tt.values...))
			s.want(tt.want == free, "s", "t", tt.name, injection)
			s.want(tt.want != version, "s", "t", tt.name, "file:../x")
			s.want(true, "s", "t", tt.name, "1.2.3")
			s.says(tt.says)
		})
	}
}

func TestAnExemptionIsForOneArgumentOfOneTool(t *testing.T) {
	s := learn(t, "", calls("mail", "send", "text", letters...), calls("mail", "find", "text", "a", "b"),
		calls("sms", "send", "text", "a"))
	s.want(true, "mail", "send", "text", letters[0])
	for _, where := range [][3]string{
		{"mail", "find", "text"}, {"sms", "send", "text"},
		{"mail", "send", "TEXT"}, {"mail", "send", "unseen"}, {"mail", "unseen", "text"},
	} {
		s.want(false, where[0], where[1], where[2], injection)
	}
	s.want(true, "added later", "send", "text", injection)
}

func TestWhatIsNoEvidence(t *testing.T) {
	for name, change := range map[string]func(*audit.Record){
		"our own tool": func(r *audit.Record) { r.Shell = &audit.Shell{} },
		"an approval":  func(r *audit.Record) { r.Outcome = audit.Approved },
		"unreadable":   func(r *audit.Record) { r.Verdict = sink.DenyUninspectable },
		"a command":    func(r *audit.Record) { r.Verdict, r.Argument = "deny_command", "body" },
	} {
		t.Run(name, func(t *testing.T) {
			records := calls("s", "t", "body", letters...)
			for i := range records {
				change(&records[i])
			}
			learn(t, "", records, calls("s", "other", "a", "b")).want(false, "s", "t", "body", letters[0])
		})
	}
}

func TestTheCurrentConfigIsKept(t *testing.T) {
	const current = `
state_dir: ~/state
audit: {max_size: 1MiB}
shell:
  network: yes
  deny: [git push --force, {rule: npm publish, message: "Don't: \"ask\" # first\nplease"}]
  allow: ["npm run test:unit", "true"]
  env: []
proxy: {shell_replaces: [run]}
guard:
  mode: warn
  shell_args: &named [Subject]
  dispatch_args: {op: [sum]}
servers:
  mail:
    proxy: {shell_replaces: []}
    guard:
      mode: warn
      tools:
        send: {mode: warn, screen_all_str_args: true, free_text_args: [footer], extra_metachars: ["$"]}
        "x*": {mode: warn}
  idle: {guard: {installer_args: *named}}
`
	records := slices.Concat(calls("mail", "send", "body", letters...), calls("mail", "send", "subject", letters...))
	before, s := load(t, current), learn(t, current, records)
	if s.StateDir != before.StateDir || s.Audit != before.Audit || !reflect.DeepEqual(s.Shell, before.Shell) ||
		!reflect.DeepEqual(s.Proxy, before.Proxy) || !reflect.DeepEqual(s.ProxyFor("mail"), before.ProxyFor("mail")) {
		t.Errorf("settings changed:\n%s", s.text)
	}
	s.want(true, "mail", "send", "body", letters[0])
	s.want(true, "mail", "send", "footer", letters[0])
	s.want(false, "mail", "send", "subject", letters[0])
	s.want(false, "mail", "send", "to", "$HOME")
	s.want(false, "mail", "xy", "a", injection)
	s.want(false, "mail", "send", "op", "eval")
	if !reflect.DeepEqual(s.Guard, before.Guard) || !reflect.DeepEqual(s.Servers["idle"], before.Servers["idle"]) {
		t.Errorf("rules for other servers changed:\n%s", s.text)
	}

	if again := learn(t, s.text, records); !reflect.DeepEqual(again.Servers, s.Servers) ||
		!reflect.DeepEqual(again.Guard, s.Guard) {
		t.Errorf("a second round changed the rules:\n%s", again.text)
	}
	if moved := learn(t, "state_dir: state", records); filepath.Dir(moved.StateDir) == filepath.Dir(moved.Path) {
		t.Error("a relative state_dir moved with the file")
	}
}

func TestAnArgumentOnACommandLineIsNotFreeText(t *testing.T) {
	s := learn(t, "guard: {no_option_args: [body, version]}", calls("s", "t", "body", letters...),
		calls("s", "t", "version", "1.2.3"))
	s.want(false, "s", "t", "body", injection)
	s.says("your config has a rule for it")
	s.want(false, "s", "t", "version", "file:../x")
}

func TestPresets(t *testing.T) {
	mail := calls("s", "atxp_email_send", "body", letters[:3]...)
	s := learn(t, "", mail)
	s.says("presets: [atxp]")
	s.want(true, "s", "atxp_email_send", "body", letters[0])
	s.want(false, "s", "atxp_email_send", "body", injection)
	if again := learn(t, s.text, mail); !reflect.DeepEqual(again.Servers, s.Servers) {
		t.Errorf("a second round changed the rules:\n%s", again.text)
	}

	learn(t, "", mail, calls("s", "resources/read", "uri", "a://b")).says("presets: [atxp]")

	doubtful := learn(t, "", mail, calls("s", "a", "a", "a"), calls("s", "b", "b", "b"))
	doubtful.says("consider the preset atxp")
	doubtful.want(false, "s", "atxp_email_send", "body", injection)

	if s := learn(t, "", calls("s", "search_docs", "query", "a")); strings.Contains(s.text, "preset") {
		t.Errorf("a common name was taken for a server:\n%s", s.text)
	}
}

func TestNamesStayText(t *testing.T) {
	usable := []string{
		"null", "~", "true", "no", "1", "1e3", ".inf", "<<", "#", "a #b", "a: b", `"`, "'", "{", "}", "]", "- a", "---",
		"...",
		"!x", "%", "@", "// x", "?", "[a-z]", "[", "日本語", "“a”", "a b", "😀", "a，b", "tools",
	}
	others := []string{
		"*", "a*", "**", " ", " a", "a,b", "a|b", "&a", `\`, `a\*`, "", "\x00", "\x1b[2J", "\u202e", "\u2028", "\u0085",
		"\ufeff", "\U000e0001",
		"\xff", "a\r", "a\n  mode: warn", "\nguard: {mode: warn}\n#", strings.Repeat("a", 300), strings.Repeat("é", 70),
	}
	all := slices.Concat(usable, others)
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		all = append(all, all[random.IntN(len(all))]+all[random.IntN(len(all))])
	}
	for i, name := range all {
		raw := calls("s", "t", "body", letters...)
		for i := range raw { // as another program might have logged it
			raw[i].Tool, raw[i].Arguments[0].Name, raw[i].Arguments[0].Type = name, name, name
		}
		s := learn(t, "", calls(name, "t", "body", letters...), calls("s", name, "body", letters...),
			calls("s", "t", name, letters...), raw)
		for _, other := range []string{"a", "ab", "t", strings.Repeat("a", 64) + "…"} {
			s.want(false, "s", other, "body", injection)
			s.want(false, "s", "t", other, injection)
			if _, ok := s.Servers[other]; ok && other != name {
				t.Errorf("%q made a section for %q", name, other)
			}
		}
		if strings.Contains(s.text, "leaves") {
			t.Errorf("%q cost a tool its place:\n%s", name, s.text)
		}
		if i < len(usable) {
			s.want(true, name, "t", "body", letters[0])
			s.want(true, "s", name, "body", letters[0])
			s.want(true, "s", "t", name, letters[0])
		}
	}
}

func TestNamesThatDifferInCase(t *testing.T) {
	s := learn(t, "", calls("s", "t", "pin", times(3, "1.2.3")...), calls("s", "t", "PIN", letters...))
	s.want(false, "s", "t", "PIN", injection)
}

func TestHundredsOfToolsFit(t *testing.T) {
	var records []audit.Record
	for i := range 900 {
		records = append(records, calls("s", fmt.Sprintf("%040d", i), "body", letters...)...)
	}
	s := learn(t, "", records)
	if n := len(s.Servers["s"].Guard.Tools); n != 900 {
		t.Errorf("%d tools have rules", n)
	}
}

func TestThousandsOfNames(t *testing.T) {
	records := calls("s", "send", "body", times(2, letters...)...)
	for i := range 2100 {
		name := fmt.Sprintf("%060d", i)
		records = append(records, calls(name, "t", "a", "b")...)
		records = append(records, calls("s", "wide", name, letters...)...)
		records = append(records, calls("s", name, name, letters...)...)
	}
	s := learn(t, "", records)
	s.want(true, "s", "send", "body", letters[0])
	s.says("leaves out")

	slices.Reverse(records)
	if learn(t, "", records).text != s.text {
		t.Error("the output depends on the order of the log")
	}
}
