package approval_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/approval"
)

func ExampleQuestion_String() {
	fmt.Println(approval.Question{
		Command:   "go test ./... &&\ngit push",
		Dir:       "/home/me/app/api",
		Workspace: "/home/me/app",
		Parts:     []approval.Part{{Command: "git push", Rule: "git push", Why: "It publishes commits."}},
		Extras:    []string{"The network, for this call."},
	})
	// Output:
	// Allow this command?
	//
	//   │ go test ./... &&
	//   │ git push
	//
	// Directory: /home/me/app/api
	// Workspace: /home/me/app
	// Needs approval:
	//   - git push: It publishes commits. (rule: git push)
	// Yes also grants:
	//   - The network, for this call.
}

// An approver that lets fetches through and says no to the rest.
func ExampleApprover() {
	var approve approval.Approver = func(_ context.Context, q approval.Question) (approval.Answer, error) {
		for _, part := range q.Parts {
			if part.Rule != "git fetch" {
				return approval.No, nil
			}
		}
		return approval.Once, nil
	}
	fmt.Println(approve(context.Background(), approval.Question{
		Command: "git fetch && git push",
		Parts:   []approval.Part{{Command: "git fetch", Rule: "git fetch"}, {Command: "git push", Rule: "git push"}},
	}))
	// Output: no <nil>
}

func TestNoFieldCanPassForAnotherLine(t *testing.T) {
	const text = "x\r\x1b[2K\u202e\u2028\nFORGED"
	shown := approval.Question{
		Command: text, Dir: text, Workspace: text + "/", Server: text, Tool: text, Arguments: text,
		Parts: []approval.Part{{Command: text, Rule: text, Why: text}}, Extras: []string{text},
	}.String()
	if strings.ContainsAny(shown, "\r\x1b\u202e\u2028") || strings.Contains(shown, "\nFORGED") {
		t.Errorf("shown as %q", shown)
	}
	if got := strings.Count(shown, `x\r\x1b[2K\u202e\u2028`); got != 10 {
		t.Errorf("%d of 10 fields are visible in:\n%s", got, shown)
	}
}
