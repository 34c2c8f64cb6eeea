package ask

import (
	"context"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
)

// inputKey names our question in inputRequests, and its answer in inputResponses.
const inputKey = "sinkguard_approval"

var (
	yes         = []approval.Answer{approval.Once, approval.Session, approval.Always}
	errNoAnswer = errors.New("the question was dismissed")
)

// isStateless reports whether a request is of revision 2026-07-28 or later.
func isStateless(request mcp.CallToolRequest) bool {
	return mcp.IsModernProtocol(request.Params.Meta.ProtocolVersion())
}

// canElicit reports whether the client behind a request can show it a form.
func canElicit(ctx context.Context, request mcp.CallToolRequest) bool {
	var c *mcp.ClientCapabilities
	if isStateless(request) {
		if request.Params.Task == nil { // a call that starts a task cannot be answered with input_required
			c = request.Params.Meta.ClientCapabilities()
		}
	} else if session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo); ok {
		c = new(session.GetClientCapabilities())
	}
	// A capability that names no mode, as in 2025-06-18, means forms.
	return c != nil && c.Elicitation != nil && (c.Elicitation.Form != nil || c.Elicitation.URL == nil)
}

// elicit asks with a request to the client, as revisions before 2026-07-28 do.
func elicit(ctx context.Context, q approval.Question) (approval.Answer, error) {
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithElicitation)
	if !ok {
		return approval.No, errCannotAsk
	}
	q.Always = nil // these revisions have sessions
	result, err := session.RequestElicitation(ctx, mcp.ElicitationRequest{
		Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)},
		Params:  form(q),
	})
	if err != nil {
		return approval.No, err
	}
	answer, err := readAnswer(result)
	if answer == approval.Always {
		answer = approval.Once
	}
	return answer, err
}

// form keeps to what a client of revision 2025-06-18 can show. The scope is required
// and has no default, so that a client cannot approve without a person's choice.
func form(q approval.Question) mcp.ElicitationParams {
	scopes, description := []string{"once"}, "once: this call only."
	if !q.OnceOnly {
		scopes = append(scopes, "session")
		description += " session: also stop asking about these rules until this session ends."
	}
	if q.Always != nil {
		scopes = append(scopes, "always")
		description += " always: also keep a rule. " + kept.Describe(*q.Always)
	}
	return mcp.ElicitationParams{
		Message: q.String(),
		RequestedSchema: map[string]any{
			"type": "object",
			"properties": map[string]any{
				"scope": map[string]any{"type": "string", "title": "Allow", "description": description, "enum": scopes},
			},
			"required": []string{"scope"},
		},
	}
}

func readAnswer(result *mcp.ElicitationResult) (approval.Answer, error) {
	switch {
	case result != nil && result.Action == mcp.ElicitationResponseActionDecline:
		return approval.No, nil
	case result == nil || result.Action != mcp.ElicitationResponseActionAccept:
		return approval.No, errNoAnswer
	}
	content, _ := result.Content.(map[string]any)
	for _, answer := range yes {
		if content["scope"] == answer.String() {
			return answer, nil
		}
	}
	return approval.No, errNoAnswer
}
