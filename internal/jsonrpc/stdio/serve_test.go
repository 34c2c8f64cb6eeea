package stdio

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/testkit/wiretest"
)

// start serves three tools: "wait" runs until it is cancelled, "notify" sends progress first, and "ask"
// returns the client's answer to a question.
func start(t *testing.T, maxLoad int64) wiretest.Peer {
	tools := server.NewMCPServer("s", "1")
	tools.AddTool(mcp.NewTool("wait"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		<-ctx.Done()
		return mcp.NewToolResultText("ended"), nil
	})
	tools.AddTool(mcp.NewTool("notify"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("sent"), tools.SendNotificationToClient(ctx, "notifications/progress", nil)
	})
	tools.AddTool(mcp.NewTool("ask"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		session := server.ClientSessionFromContext(ctx).(server.SessionWithElicitation)
		answer, err := session.RequestElicitation(ctx, mcp.ElicitationRequest{})
		if err != nil {
			return mcp.NewToolResultText("no answer"), nil
		}
		return mcp.NewToolResultText(string(answer.Action)), nil
	})
	near, far := net.Pipe()
	done := make(chan error)
	go func() { done <- (&service{tools: tools, maxLoad: maxLoad}).serve(t.Context(), far, far) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
		_ = near.Close()
	})
	return wiretest.NewPeer(t, near, near)
}

func TestLoadIsCountedUntilItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, large := start(t, 2*smallRequest), `{"x":"`+strings.Repeat("x", smallRequest)+`"}`
		notify := func(id, arguments string) {
			client.Send(wiretest.Call(id, "notify", arguments))
			client.WantParts("notifications/progress")
			client.WantParts("sent")
			synctest.Wait()
		}
		for _, id := range []string{"1", `"\u0061"`, "-0", "9007199254740993.0"} {
			notify(id, large)
		}
		for _, members := range []string{`"id":null`, `"id":[]`, `"id":1,"ID":2`, `"id":1,"jsonrpc":2`} {
			client.Send(`{` + members + `,"method":"tools/call","params":` + large + `}`)
			client.WantParts(`"error"`)
		}

		client.Send(wiretest.Call(`"\u0061"`, "wait", large))
		client.Send(wiretest.Call("2", "notify", large))
		client.WantParts(`"id":2,"error"`, "-32600", "would pass the limit")
		notify("3", "{}")
		client.Send(wiretest.Notice("cancelled", `{"requestId":"a"}`))
		synctest.Wait()
		notify("4", large) // and nothing came for the cancelled call
	})
}

func TestBadLinesAreAnsweredAndTheSessionGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := start(t, maxLoad)
		for line, code := range map[string]string{
			"hello": "-32700", `{"id":1,`: "-32700", wiretest.Request("1", "zz", "{}"): "-32601",
		} {
			client.Send(line)
			client.WantParts(code)
		}
		client.Send("")
		client.Send(wiretest.Result("7", "{}"))
		client.Send("\ufeff" + wiretest.Request("1", "ping", "{}") + "\r")
		client.WantParts(`"id":1,"result"`)
	})
}

func TestOfTwoCallsWithOneIDTheFirstRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := start(t, maxLoad)
		for range 20 {
			client.Send(wiretest.Call("1", "wait", "{}") + "\n" + wiretest.Call("1", "notify", "{}"))
			client.WantParts(`"id":null`, "already in use")
			client.Send(wiretest.Notice("cancelled", `{"requestId":1}`))
			synctest.Wait()
		}
	})
}

func TestOnlyAReadableLineCancelsOrAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := start(t, maxLoad)
		client.Send(wiretest.Call("1", "ask", "{}"))
		question := client.WantID("elicitation/create")
		client.Send(wiretest.Notice("cancelled", `{"requestId":1}`) + "}")
		client.WantParts("-32700")
		client.Send(wiretest.Request("2", "notifications/cancelled", `{"requestId":1}`))
		client.WantParts(`"id":2`, "-32601")
		client.Send(wiretest.Result(question, `{"action":"accept"}`))
		client.WantParts(`"id":1`, "accept")

		for _, outcome := range []string{`"result":{"action":"accept"},"x":`, `"error":{"code":-1,"message":"no"}`} {
			client.Send(wiretest.Call("3", "ask", "{}"))
			client.Answer(outcome)
			client.WantParts(`"id":3`, "no answer")
		}
	})
}
