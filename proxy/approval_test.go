//go:build unix

package proxy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

const (
	reboot      = `{"command": "reboot now", "device":1.0}`
	accept      = `{"action":"accept","content":{"scope":"once"}}`
	asksInForms = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
)

// startAsking starts a proxy that asks about reboot and mount. Its client opens
// with initialize, unless capabilities is empty.
func startAsking(t *testing.T, capabilities string) *session {
	t.Helper()
	guard, err := sink.New(sink.Config{CommandArgs: []string{"command"}, Commands: &sink.Commands{
		Ask: []policy.Rule{{Pattern: "reboot"}, {Pattern: "mount"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	s := start(t, proxy.Config{Guard: guard, Name: "phone", StateDir: t.TempDir()})
	if capabilities != "" {
		s.passes(request("0", "initialize", `{"protocolVersion":"2025-06-18","capabilities":`+capabilities+`}`))
	}
	return s
}

func (s *session) passes(line string) {
	s.client.T.Helper()
	s.client.Send(line)
	s.upstream.Want(line)
}

// question sends a call and returns the id of the question about it.
func (s *session) question(line string) string {
	s.client.T.Helper()
	s.client.Send(line)
	return s.client.WantID(`"elicitation/create"`, "Server: phone")
}

// state sends a call and returns the requestState of the question about it.
func (s *session) state(line string) string {
	s.client.T.Helper()
	s.client.Send(line)
	var response struct{ Result struct{ RequestState string } }
	_ = json.Unmarshal([]byte(s.client.WantParts(`"resultType":"input_required"`, "Server: phone")), &response)
	return response.Result.RequestState
}

func answered(state string) string {
	return fmt.Sprintf(`"requestState":%q,"inputResponses":{"sinkguard_approval":%s}`, state, accept)
}

func TestAQuestionDisturbsNothing(t *testing.T) {
	s := startAsking(t, `{"elicitation":{}}`)
	line := " " + call("1", "shell", reboot) + " \r"
	id := s.question(line)

	const isUpstream = `{"jsonrpc":"2.0","id":1,"method":"elicitation/create","params":{"message":"theirs"}}`
	s.upstream.Send(isUpstream)
	s.client.Want(isUpstream)
	s.passes(result("1", accept))
	s.wantNothingForwarded()

	s.client.Send("[" + result(id, accept) + "]")
	s.upstream.Want(line)
	s.client.Send("[" + result(id, accept) + "," + ping + "]")
	s.upstream.Want("[" + ping + "]")
	s.passes(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)

	records := fmt.Sprint(s.audit.All()[0].ContextMap())
	if !strings.Contains(records, "once by elicitation") || strings.Contains(records, "reboot") {
		t.Errorf("recorded as %s", records)
	}
}

func TestAnythingButAcceptRefuses(t *testing.T) {
	s := startAsking(t, `{"elicitation":{}}`)
	for _, outcome := range []string{
		`"result":{"action":"decline"}`, `"result":{"action":"cancel"}`, `"result":7`,
		`"error":{"code":-32601,"message":"no"}`, `"result":{"action":"accept","content":{"scope":"once"}},"error":{}`,
		"\"result\":\r" + accept,
	} {
		s.client.Send(`{"jsonrpc":"2.0","id":` + s.question(call("1", "shell", reboot)) + `,` + outcome + `}`)
		s.client.WantParts(`"id":1`, `"isError":true`, `"approval_id"`, `"ask_command"`, "sinkguard approve")
		s.wantNothingForwarded()
	}
}

func TestCancellingACallWithdrawsItsQuestion(t *testing.T) {
	s := startAsking(t, `{"elicitation":{}}`)
	id := s.question(call("1", "shell", reboot))
	s.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	s.client.WantParts("notifications/cancelled", id)
	s.client.Send(result(id, accept))
	s.wantNothingForwarded()
}

func TestAClientWithoutFormsIsNotAsked(t *testing.T) {
	s := startAsking(t, `{"elicitation":{"url":{}}}`)
	s.client.Send(call("1", "shell", reboot, answered("")))
	s.client.WantParts(`"approval_id"`)
	s.client.Send(call("2", "shell", reboot, stateless))
	s.client.WantParts(`"approval_id"`, `"resultType":"complete"`)
	s.wantNothingForwarded()
}

func TestSessionApprovalCoversOneRuleOfOneTool(t *testing.T) {
	s := startAsking(t, `{"elicitation":{}}`)
	line := "[" + call("1", "shell", reboot) + "]"
	s.client.Send(result(s.question(line), `{"action":"accept","content":{"scope":"session"}}`))
	s.upstream.Want(line)
	s.passes(call("2", "shell", `{"command":"reboot recovery"}`))

	s.question(call("3", "shell", `{"command":"reboot; mount"}`))
	s.question(call("4", "other", reboot))
	s.client.Send(call("5", "shell", `{"command":"reboot; rm x"}`))
	s.client.WantParts(`"deny_command"`)
	s.wantNothingForwarded()
}

func TestStatelessApprovalAndTheUpstreamsOwnRoundTrip(t *testing.T) {
	s := startAsking(t, "")
	state := s.state(call("1", "shell", reboot, asksInForms, answered("")))
	s.state(call("2", "shell", strings.Replace(reboot, "1.0", "2", 1), asksInForms, answered(state)))
	s.state(call("3", "other", reboot, asksInForms, answered(state)))
	s.wantNothingForwarded()

	s.client.Send(call("4", "shell", reboot, answered(state), asksInForms))
	s.upstream.Want(call("4", "shell", reboot, asksInForms))
	isUpstream := result("4", `{"resultType":"input_required","requestState":"theirs","inputRequests":{}}`)
	s.upstream.Send(isUpstream)
	s.client.Want(isUpstream)

	const retry = `"requestState":"theirs","inputResponses":{"pin":{"action":"accept"}}`
	s.passes(call("5", "shell", reboot, retry, asksInForms))
	s.state(call("6", "shell", reboot, retry, asksInForms))
	s.state(call("7", "shell", reboot, answered(state), asksInForms))
	s.wantNothingForwarded()
}
