package suggest_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

// watched returns the records of calls to the tool t of the server s, under the watch.
func watched(name string, values ...string) []audit.Record {
	records := calls("s", "t", name, values...)
	for i := range records {
		records[i].Watched = true
	}
	return records
}

func saw(argument, context string) []audit.Record {
	return []audit.Record{{Server: "s", Tool: "t", Argument: argument, Outcome: audit.Seen,
		Watch: &audit.Watch{Context: context}}}
}

func stopped(name, value string, verdict sink.Verdict, token string) []audit.Record {
	return append(watched(name, value), audit.Record{
		Server: "s", Tool: "t", Argument: name, Verdict: verdict, Token: token, Outcome: audit.Refused,
		Watch: &audit.Watch{},
	})
}

var someValues = []string{
	"main", "1.2.3", "1.2.4", "2.0.0", "latest", "", "a b", "-5", "- fix", "a -v", "Q&A", "it's", `say "hi"`, "$50",
	"*.go", "a;b",
	"x\ny", "`make`", "https://a.test/?b=1&c=2", "~/a", strings.Repeat("long ", 4000),
}

func TestEveryHarmlessCallPasses(t *testing.T) {
	contexts := []string{audit.Escaped, audit.Operand, "other"}
	for _, c := range quoting.Contexts() {
		contexts = append(contexts, string(c))
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		name := []string{"repo", "body", "version", "args", "url"}[random.IntN(5)]
		var values []string
		records := watched("other", "a")
		for range 1 + random.IntN(5) {
			values = append(values, someValues[random.IntN(1+random.IntN(len(someValues)))])
		}
		records = slices.Concat(records, watched(name, values...), saw("", audit.Program))
		for range random.IntN(3) {
			records = append(records, saw(name, contexts[random.IntN(len(contexts))])...)
		}
		attacks := random.IntN(2)
		records = append(records, slices.Repeat(stopped(name, injection, sink.DenyInjection, ";"), attacks)...)
		s := learn(t, "", records)
		for _, value := range values {
			s.want(true, "s", "t", name, value)
		}
		s.says(fmt.Sprintf("would refuse %d of them", attacks))
	}
}

func TestTheCountOfRefusalsIsTheGuards(t *testing.T) {
	for _, c := range quoting.Contexts() {
		s := learn(t, "guard: {mode: warn, no_option_args: [repo], quoted_args: {repo: "+string(c)+"}}",
			calls("s", "t", "repo", someValues[:len(someValues)-1]...))
		refused := 0
		for _, value := range someValues[:len(someValues)-1] {
			if !s.allows("s", "t", "repo", value) {
				refused++
			}
		}
		if s.says(fmt.Sprintf("would refuse %d of them", refused)); refused == 0 {
			t.Errorf("%s refuses nothing", c)
		}
		s.says("to s / t / repo")
	}
}

func TestAServerThatStartsNoProgramIsLeftAlone(t *testing.T) {
	s := learn(t, "", watched("body", injection, "a"))
	s.says("start no program: s")
	if len(s.Servers) > 0 || s.Guard.Mode != "" {
		t.Errorf("got\n%s", s.text)
	}
	learn(t, "", watched("body", "a"), saw("", audit.Program)).want(false, "s", "t", "body", injection)
	learn(t, "", watched("body", "a"), calls("s", "unwatched", "body", "a")).want(false, "s", "t", "body", injection)
}

func TestAStoppedCallTeachesNoException(t *testing.T) {
	// The finding is logged after a later, harmless call.
	attack := stopped("title", `"&& id "`, sink.DenyInjection, "&")
	s := learn(t, "", watched("title", "Q&A"), saw("title", "double"), attack[:1], watched("title", "plain; text"),
		attack[1:])
	s.want(true, "s", "t", "title", "Q&A")
	s.want(false, "s", "t", "title", `"&& id "`)
	s.says("1 call to s / t / title")
}

func TestOptionsAndCommands(t *testing.T) {
	s := learn(t, "", watched("ref", "main"), saw("ref", audit.Operand), watched("flags", "-v"),
		saw("flags", audit.Operand),
		watched("text", "hi"), saw("text", audit.Operand), stopped("path", "--output=x", sink.DenyOption, "--output"))
	for name, passes := range map[string]bool{"ref": false, "path": false, "flags": true, "text": true} {
		s.want(passes, "s", "t", name, "-x")
	}

	for _, records := range [][]audit.Record{
		stopped("line", "ls | wc -l", sink.AskCommand, ""),
		slices.Concat(watched("line", "ls | wc -l"), saw("line", audit.Command)),
	} {
		s := learn(t, "", records)
		s.says("command_args: [line]")
		s.says("would refuse 0 of them")
		s.want(true, "s", "t", "line", "cd src && make 2>&1 | tail")
		s.want(false, "s", "t", "line", "sudo reboot")
	}

	question := watched("line", "ls | wc -l")
	question[0].Verdict, question[0].Argument, question[0].Outcome = sink.AskCommand, "line", audit.Refused
	question[0].Approval = "declined by elicitation"
	s = learn(t, "", watched("line", "ls | wc -l"), saw("line", audit.Command), question)
	s.says("from 1 call")
	s.want(false, "s", "t", "line", "ls | wc -l")
}
