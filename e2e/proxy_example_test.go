//go:build unix

package e2e

import (
	"os/exec"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

func TestProxyExample(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t, exec.Command(testkit.Build(t, "./examples/proxy"), "sh", "-c", "while read -r _; do "+sayPong+"; done"))
	if f := testkit.Refused(t, c.Call("clone", map[string]string{"repo": "a; id"})); f.Token != ";" {
		t.Errorf("finding: %+v", f)
	}
	c.Send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"post","arguments":{"body":"a; b"}}}`)
	if reply := c.Await("1"); string(reply.Result) != "{}" {
		t.Errorf("free text did not reach the server: %s", reply.Line)
	}
}
