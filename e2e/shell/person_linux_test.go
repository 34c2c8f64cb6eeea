package shell

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// serveAsking is serve for a client that can put questions to its user.
func (w *world) serveAsking(keys ...string) *server {
	w.Helper()
	w.configure(keys...)
	cmd := w.command(testkit.Binary(w), "serve")
	s := &server{world: w, cmd: cmd, client: testkit.Start(w, cmd)}
	s.client.Request("initialize", json.RawMessage(
		`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"t","version":"1"}}`))
	s.client.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

// answering runs a command that must bring exactly as many questions as there are answers.
// An answer is a scope, or "no". It returns the result, and the questions as one text.
func (s *server) answering(arguments args, answers ...string) (r result, questions string) {
	s.Helper()
	s.send(`"asked"`, arguments)
	for {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Message string }
			Result *mcp.CallToolResult
		}
		s.must(json.Unmarshal([]byte(s.client.Next()), &m))
		switch {
		case m.Result != nil:
			if r = s.parse(m.Result); len(answers) > 0 {
				s.Fatalf("%v: no question came:\n%s", arguments, r.text)
			}
			return r, questions
		case m.Method != "elicitation/create":
		case len(answers) == 0:
			s.Fatalf("%v: asked:\n%s", arguments, m.Params.Message)
		default:
			answer := `{"action":"accept","content":{"scope":"` + answers[0] + `"}}`
			if answers[0] == "no" {
				answer = `{"action":"decline"}`
			}
			s.client.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, answer))
			questions, answers = questions+m.Params.Message+"\n", answers[1:]
		}
	}
}

// prints is ok for a script that brings questions.
func (s *server) prints(arguments args, want string, answers ...string) (questions string) {
	s.Helper()
	r, questions := s.answering(arguments, answers...)
	if r.isError || r.ExitCode != 0 || r.Stdout != want {
		s.Errorf("%v\nwant %q, got:\n%s", arguments, want, r.text)
	}
	return questions
}

// approve runs "sinkguard approve" with flags, for the id that a result gives.
func (w *world) approve(r result, flags ...string) {
	w.Helper()
	id := regexp.MustCompile("sinkguard approve (?:--always )?([^\\s`]+)`").FindStringSubmatch(r.text)
	if id == nil {
		w.Fatalf("no approval id in:\n%s", r.text)
	}
	if out, status := w.sinkguard(append(append([]string{"approve"}, flags...), id[1])...); status != 0 {
		w.Fatalf("approve: %s", out)
	}
}

// advised returns the access argument that a result says to send.
func (w *world) advised(r result) json.RawMessage {
	w.Helper()
	found := regexp.MustCompile(`access: (\{.*?\})`).FindStringSubmatch(r.text)
	if found == nil || !json.Valid([]byte(found[1])) {
		w.Fatalf("no access to send in:\n%s", r.text)
	}
	return json.RawMessage(found[1])
}
