package sandbox

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

func TestProgram(t *testing.T) {
	testkit.Require(t, "curl")
	machine := requireSandbox(t)
	page := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
	listed, other := httptest.NewServer(page), httptest.NewServer(page)
	defer listed.Close()
	defer other.Close()
	data, secret := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("/secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	script := fmt.Sprintf("cat; curl -s %s/listed %s/other; cat %s; touch made; id -u >/dev/null && echo /id; exit 7",
		listed.URL, other.URL, secret)
	if out, _ := exec.Command("sh", "-c", "cd "+data+";"+script).Output(); string(out) != "/listed/other/secret/id\n" {
		t.Fatalf("unconfined, got %q", out)
	}
	grants := hostfilter.Grants{Hosts: []string{listed.Listener.Addr().String()}}
	for _, tier := range slices.Compact([]Tier{machine.Tier, Landlock}) {
		temp, err := NewTemp("")
		if err != nil {
			t.Fatal(err)
		}
		reports := make(chan hostfilter.Connection, 10)
		program := Program{
			Spec: Spec{
				Support: Support{Tier: tier, ABI: machine.ABI}, Temp: temp, Dir: data,
				Read: workspace.SystemDirs, Write: []string{data},
			},
			Filter: &hostfilter.Filter{
				Grants: func() hostfilter.Grants { return grants },
				Report: func(c hostfilter.Connection) { reports <- c },
				Names:  new(hostfilter.Names),
			},
			Handler: intercept.Handler{Exec: func(e *intercept.Exec) bool { return e.Args[0] != "id" }},
		}
		var out bytes.Buffer
		cmd := exec.Command("sh", "-c", "rm made; "+script)
		cmd.Stdin, cmd.Stdout = strings.NewReader("/input"), &out
		stop, err := program.Start(cmd, cmd.Start)
		if err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait()
		stop()
		if out.String() != "/input/listed" || cmd.ProcessState.ExitCode() != 7 || len(reports) != 2 {
			t.Errorf("%s: got %q, %v and %d reports", tier, out.String(), cmd.ProcessState, len(reports))
		}
		if _, err := os.Stat(filepath.Join(data, "made")); err != nil {
			t.Errorf("%s: %v", tier, err)
		}
		if _, err := os.Stat(temp); err == nil {
			t.Errorf("%s: the temp directory is left", tier)
		}

		program.Spec.Temp, _ = NewTemp("")
		cmd = exec.Command(secret)
		_, err = program.Start(cmd, cmd.Start)
		if err == nil || !strings.Contains(err.Error(), secret) || cmd.Wait() == nil {
			t.Errorf("%s: for a program that cannot start, got %v", tier, err)
		}
	}
}
