//go:build unix

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// A nodeJob is one session of an official TypeScript client, which connects,
// lists the tools and then makes each call in turn.
type nodeJob struct {
	// Client is "v1", which opens with initialize, or "v2", which tries revision
	// 2026-07-28 first.
	Client  string               `json:"client"`
	Command []string             `json:"command"`
	Calls   []mcp.CallToolParams `json:"calls"`
	// Answers, unless nil, declares elicitation and answers its questions in order.
	Answers []json.RawMessage `json:"answers"`
}

// A nodeReport is what the client saw.
type nodeReport struct {
	Era       string // legacy or modern
	Tools     []json.RawMessage
	Steps     []nodeStep // one for each call
	Questions []json.RawMessage
}

type nodeStep struct {
	Result json.RawMessage
	Error  string // what the client threw
}

// result returns the call's result. The test fails if the client threw.
func (s nodeStep) result(t *testing.T) *mcp.CallToolResult {
	t.Helper()
	var result mcp.CallToolResult
	if err := json.Unmarshal(s.Result, &result); err != nil {
		t.Fatalf("no tool result: %s %s", s.Error, s.Result)
	}
	return &result
}

func runNode(t *testing.T, job nodeJob) nodeReport {
	t.Helper()
	input, err := json.Marshal(job)
	if err != nil {
		t.Fatal(err)
	}
	driver := nodeScript(t, "driver.mjs")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, driver[0], driver[1:]...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = testkit.Env(t), bytes.NewReader(input), &stderr, 5*time.Second
	output, err := cmd.Output()
	var report nodeReport
	if err == nil {
		err = json.Unmarshal(output, &report)
	}
	if err != nil {
		t.Fatalf("the %s client with %q: %v\n%s", job.Client, job.Command, err, &stderr)
	}
	return report
}

// npmServer returns the command for a server such as "server-everything".
func npmServer(t *testing.T, name string, args ...string) []string {
	t.Helper()
	return nodeScript(t, "node_modules/@modelcontextprotocol/"+name+"/dist/index.js", args...)
}

// nodeScript returns the command for a script in testdata/node.
func nodeScript(t *testing.T, script string, args ...string) []string {
	t.Helper()
	dir := testkit.NodeProject(t, "e2e/testdata/node")
	return append([]string{testkit.Require(t, "node"), filepath.Join(dir, script)}, args...)
}
