package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const confined proc.Role = "sandbox-test-confined"

// The confined process tries each way out, and prints those that worked.
func init() {
	confined.Play(func([]string) error {
		outside := os.Getenv("OUTSIDE")
		attempt := func(name string, err error) {
			if err == nil {
				fmt.Println(name)
			}
		}
		_, err := os.ReadFile(outside + "/file")
		attempt("read", err)
		attempt("write", os.WriteFile(outside+"/marker", nil, 0o600))
		attempt("truncate", os.Truncate(outside+"/file", 0))
		attempt("signal", unix.Kill(os.Getppid(), 0))
		_, err = net.Dial("unix", outside+"/stream")
		attempt("socket", err)
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err == nil {
			attempt("datagram", unix.Sendto(pair[0], nil, 0, &unix.SockaddrUnix{Name: outside + "/datagram"}))
		}
		_, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		attempt("ip", err)
		// Standard input is a pipe, which answers ENOTTY if the call gets that far.
		if err := unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x'); errors.Is(err, unix.ENOTTY) {
			attempt("typing", nil)
		}
		return nil
	})
}

func requireSandbox(t *testing.T) Support {
	t.Helper()
	machine := Probe()
	if machine.Tier == None {
		if os.Getenv("CI") != "" {
			t.Fatal(machine.Why)
		}
		t.Skip(machine.Why)
	}
	return machine
}

// Older kernels are played by asking this one for no more than they offer.
func TestEachLandlockVersion(t *testing.T) {
	machine := requireSandbox(t)
	escapes := func(tier Tier, abi int) []string {
		outside := t.TempDir()
		stream, err1 := net.Listen("unix", filepath.Join(outside, "stream"))
		datagram, err2 := net.ListenPacket("unixgram", filepath.Join(outside, "datagram"))
		err := errors.Join(err1, err2, os.WriteFile(filepath.Join(outside, "file"), []byte("x"), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = errors.Join(stream.Close(), datagram.Close()) }()
		support := Support{Tier: tier, ABI: abi, NoBroker: "none is started"}
		cmd := Command(&Spec{Support: support, Temp: t.TempDir(), Read: workspace.SystemDirs}, confined)
		cmd.Env = append(cmd.Env, "OUTSIDE="+outside)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("ABI %d: %v: %s", abi, err, out)
		}
		return strings.Fields(string(out))
	}
	if got := escapes(None, 0); len(got) != 8 {
		t.Errorf("without a sandbox, only %v worked", got)
	}
	for abi := 1; abi <= machine.ABI; abi++ {
		gaps := strings.Join(Support{Tier: Landlock, ABI: abi}.Gaps(), "\n")
		closed := func(way string) bool { return !strings.Contains(gaps, way) }
		want := slices.DeleteFunc([]string{"truncate", "signal"}, closed)
		if got := escapes(Landlock, abi); !slices.Equal(got, want) {
			t.Errorf("ABI %d: %v worked, and the reported gaps are %v", abi, got, want)
		}
	}
}

// Go initializes packages in the order of their paths, as far as imports allow. One that imports
// net/http comes after a JSON Schema library that takes longer than all the rest of a helper's start.
func TestHelpersDoNotWaitForHTTP(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || slices.Contains(strings.Fields(string(deps)), "net/http") {
		t.Errorf("a helper process imports net/http (%v)", err)
	}
}
