package gate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
)

var push = approval.Question{Command: "git push", Dir: "/w/a", Workspace: "/w", Extras: []string{"The network."}}

func inSession(t *testing.T, id string) context.Context {
	return new(server.MCPServer).WithContext(t.Context(), server.NewInProcessSession(id, nil))
}

// stateless returns a call of revision 2026-07-28 that carries an answer.
func stateless(t *testing.T, elicitation, state, answer string) (request mcp.CallToolRequest) {
	t.Helper()
	text := fmt.Sprintf(`{"params":{"name":"t","requestState":%q,"inputResponses":{%q:%s},`+
		`"_meta":{%q:"2026-07-28",%q:{"elicitation":%s}}}}`,
		state, inputKey, answer, mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientCapabilities, elicitation)
	if err := json.Unmarshal([]byte(text), &request); err != nil {
		t.Fatal(err)
	}
	return request
}

const accept = `{"action":"accept","content":{"scope":"once"}}`

func issue(ctx context.Context, t *testing.T, d Prompter, q approval.Question) (state string) {
	t.Helper()
	o := d.Ask(ctx, stateless(t, "{}", "", accept), q)
	if o.Answer != approval.No || o.Input == nil {
		t.Fatalf("an unsolicited answer gave %+v", o)
	}
	return o.Input.RequestState
}

func TestAnswers(t *testing.T) {
	const session = `{"action":"accept","content":{"scope":"session"}}`
	for _, tt := range []struct {
		answer, session string
		onceOnly        bool
		want            approval.Answer
	}{
		{accept, "s", false, approval.Once},
		{`{"action":"accept","content":{}}`, "s", false, approval.No},
		{`{"action":"accept"}`, "s", false, approval.No},
		{`{"action":"accept","content":{"scope":"yes"}}`, "s", false, approval.No},
		{`{"action":"accept","content":{"scope":"always"}}`, "s", false, approval.Once},
		{`{"action":"accept","content":{"scope":["session"]}}`, "s", false, approval.No},
		{session, "s", false, approval.Once},
		{session, "s", true, approval.Once},
		{session, "", false, approval.Once},
		{`{"action":"decline","content":{"scope":"once"}}`, "s", false, approval.No},
		{`{"action":"cancel"}`, "s", false, approval.No},
		{`{}`, "s", false, approval.No},
		{`null`, "s", false, approval.No},
		{`true`, "s", false, approval.No},
	} {
		d, ctx, q := NewPrompter(t.TempDir(), nil), inSession(t, tt.session), push
		q.OnceOnly = tt.onceOnly
		o := d.Ask(ctx, stateless(t, "{}", issue(ctx, t, d, q), tt.answer), q)
		if o.Answer != tt.want || o.Input != nil || (o.ApprovalID != "") != (tt.want == approval.No) {
			t.Errorf("%+v: got %+v", tt, o)
		}
	}
}

func TestAlwaysTakesThePlaceOfSession(t *testing.T) {
	d, ctx, q := NewPrompter(t.TempDir(), nil), inSession(t, "s"), push
	q.Always = &approval.Grant{Workspace: "/w", Allow: []string{"git push"}}
	question := d.Ask(ctx, stateless(t, "{}", "", accept), q).Input
	form, _ := json.Marshal(question)
	if !strings.Contains(string(form), `"enum":["once","always"]`) ||
		!strings.Contains(string(form), `"required":["scope"]`) ||
		strings.Contains(string(form), `"default"`) {
		t.Errorf("the form is %s", form)
	}
	o := d.Ask(ctx, stateless(t, "{}", question.RequestState, `{"action":"accept","content":{"scope":"always"}}`), q)
	if got := d.kept.Shell("/w").Allow; o.Answer != approval.Once || o.Audit != "always by elicitation" ||
		len(got) != 1 {
		t.Errorf("got %+v, and kept %q", o, got)
	}
}

func TestAStateAnswersOneQuestionOnce(t *testing.T) {
	d, ctx := NewPrompter(t.TempDir(), nil), inSession(t, "s")
	yes := func(ctx context.Context, state string, q approval.Question) bool {
		return d.Ask(ctx, stateless(t, "{}", state, accept), q).Answer != approval.No
	}
	state := issue(ctx, t, d, push)
	for name, change := range map[string]func(*approval.Question){
		"command":   func(q *approval.Question) { q.Command += " " },
		"directory": func(q *approval.Question) { q.Dir = "/w" },
		"workspace": func(q *approval.Question) { q.Workspace = "/w/a" },
		"extras":    func(q *approval.Question) { q.Extras = nil },
		"tool":      func(q *approval.Question) { q.Tool = "t" },
	} {
		q := push
		if change(&q); yes(ctx, state, q) {
			t.Errorf("it held for another %s", name)
		}
	}
	if yes(inSession(t, "other"), state, push) || yes(ctx, state+"A", push) {
		t.Error("it held in another session, or altered")
	}
	if !yes(ctx, state, push) || yes(ctx, state, push) {
		t.Error("it did not hold exactly once")
	}

	state = issue(ctx, t, d, push)
	for range maxTokens {
		d.issue(token{state: rand.Text()})
	}
	if yes(ctx, state, push) {
		t.Error("it held after eviction")
	}
}

func TestATicketExpires(t *testing.T) {
	m := newMemory()
	m.tokens.Add(token{state: "old"}, time.Now().Add(-time.Second))
	if m.redeem(token{state: "old"}) {
		t.Error("redeemed")
	}
}

func TestOnlyClientsWithFormsAreAsked(t *testing.T) {
	for capability, asked := range map[string]bool{`{}`: true, `{"form":{},"url":{}}`: true, `{"url":{}}`: false,
		`null`: false} {
		p := NewPrompter(t.TempDir(), nil)
		o := p.Ask(t.Context(), stateless(t, capability, "", accept), push)
		if o.Answer != approval.No || (o.Input != nil) != asked || (o.ApprovalID == "") != asked {
			t.Errorf("%s: %+v", capability, o)
		}
	}
}

func TestOpenQuestionsAreBoundedAndEndWithTheirCall(t *testing.T) {
	asked := make(chan struct{})
	d := NewPrompter(t.TempDir(), func(ctx context.Context, _ approval.Question) (approval.Answer, error) {
		asked <- struct{}{}
		<-ctx.Done()
		return approval.Once, nil // too late
	})
	ctx, cancel := context.WithCancel(inSession(t, "s"))
	outcomes := make(chan Outcome)
	for range DefaultMaxOpen {
		go func() { outcomes <- d.Ask(ctx, mcp.CallToolRequest{}, push) }()
		<-asked
	}
	if o := d.Ask(ctx, mcp.CallToolRequest{}, push); o.Answer != approval.No || o.ApprovalID == "" {
		t.Errorf("one too many: %+v", o)
	}
	inner := NewPrompter(t.TempDir(), nil)
	inner.Inherit(d)
	if o := inner.Ask(ctx, mcp.CallToolRequest{}, push); !strings.Contains(o.Audit, errBusy.Error()) {
		t.Errorf("one too many at a prompter under it: %+v", o)
	}
	cancel()
	for range DefaultMaxOpen {
		if o := <-outcomes; o.Answer != approval.No {
			t.Errorf("a cancelled call: %+v", o)
		}
	}
	if len(d.waiting) != 0 {
		t.Errorf("still open: %v", d.waiting)
	}
}

func TestTheSuggestionFindsTheStore(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	if err := os.WriteFile(filepath.Join(home, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ stateDir, config, want string }{
		{"", "", "`sinkguard approve ID`"},
		{home + "/other", "", "`sinkguard approve ID --state-dir " + home + "/other`"},
		{home + "/other", "/my files/c.yaml", "`sinkguard approve ID --config '/my files/c.yaml'`"},
		{home + "/file", "", "could not be saved"},
	} {
		d := NewPrompter(tt.stateDir, nil)
		d.ConfigPath = tt.config
		o := d.Ask(t.Context(), mcp.CallToolRequest{}, push)
		if !strings.Contains(o.Suggestion, strings.Replace(tt.want, " ID", " "+o.ApprovalID, 1)) {
			t.Errorf("%+v: %s", tt, o.Suggestion)
		}
	}
}
