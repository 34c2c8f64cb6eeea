package testkit

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
)

// Text joins the text parts of a tool result.
func Text(result *mcp.CallToolResult) string {
	var text strings.Builder
	for _, content := range result.Content {
		if part, ok := mcp.AsTextContent(content); ok {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// Finding is the metadata of an argument refusal.
type Finding struct {
	Argument string `json:"argument"`
	Token    string `json:"token"`
	Verdict  string `json:"verdict"`
}

// Refused returns what the guard found. The test fails unless result is an
// argument refusal in its documented form.
func Refused(t testing.TB, result *mcp.CallToolResult) Finding {
	t.Helper()
	wire, err := json.Marshal(result)
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		Meta struct {
			Refusal struct {
				BlockReason string   `json:"block_reason"`
				Error       string   `json:"error"`
				FixHints    []string `json:"fix_hints"`
				Metadata    Finding  `json:"metadata"`
			} `json:"sinkguard/refusal"`
		} `json:"_meta"`
	}
	if err := json.Unmarshal(wire, &got); err != nil {
		t.Fatal(err)
	}
	refusal := got.Meta.Refusal
	if refusal.BlockReason != "tool_arg_sink" || refusal.Error == "" || len(refusal.FixHints) == 0 ||
		!result.IsError || result.StructuredContent != nil || Text(result) == "" {
		t.Fatalf("not an argument refusal: %.2000s", wire)
	}
	return refusal.Metadata
}
