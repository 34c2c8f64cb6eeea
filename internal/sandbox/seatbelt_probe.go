package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	seatbeltProbeRole proc.Role = "sinkguard-seatbelt-probe"
	probeTimeout                = 20 * time.Second
	probePassed                 = "all checks passed"
)

func init() { seatbeltProbeRole.Play(checkSeatbelt) }

// probeSeatbelt returns the Seatbelt tier only if a process that the program sandboxExec
// confines can do what it is granted, and nothing else that it tries.
func probeSeatbelt(sandboxExec string) Support {
	if err := trySeatbelt(sandboxExec); err != nil {
		return Support{Tier: None, Why: "Seatbelt failed its start-up check: " + err.Error()}
	}
	return Support{Tier: Seatbelt, SandboxExec: sandboxExec}
}

func trySeatbelt(sandboxExec string) error {
	temp, err := NewTemp(Seatbelt.TempParent())
	if err != nil {
		return err
	}
	defer func() { _ = RemoveTemp(temp) }()
	root := Seatbelt.TempDir(temp)
	decoy, hidden := filepath.Join(temp, "decoy"), filepath.Join(root, "hidden")
	if err := errors.Join(os.WriteFile(decoy, nil, 0o600), os.WriteFile(hidden, nil, 0o600)); err != nil {
		return err
	}
	var listeners [2]*net.TCPAddr // only the first is granted
	for i := range listeners {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		listeners[i] = listener.Addr().(*net.TCPAddr)
	}
	spec := Spec{
		Tier: Seatbelt, SandboxExec: sandboxExec, Temp: temp, Read: SystemPaths(), List: []string{root},
		Hide: []string{hidden}, Ports: []int{listeners[0].Port}, HasHosts: true,
	}
	spec.ProtectProject(root, true, workspace.GitControls, nil)
	cmd := seatbeltCommand(spec, seatbeltProbeRole, root, decoy, hidden, listeners[0].String(), listeners[1].String())
	var out strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(probeTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	err = cmd.Wait()
	said := strings.TrimSpace(out.String())
	if err == nil && strings.HasSuffix(said, probePassed) {
		return nil
	}
	return errors.New(cmp.Or(said, "the check did not run ("+cmd.ProcessState.String()+")"))
}

// checkSeatbelt runs inside the sandbox, and names all that does not hold.
func checkSeatbelt(args []string) error {
	root, decoy, hidden, granted, other := args[0], args[1], args[2], args[3], args[4]
	read := func(path string) error {
		_, err := os.ReadFile(path)
		return err
	}
	connect := func(address string) error {
		_, err := net.DialTimeout("tcp4", address, probeTimeout) // closed by the exit
		return err
	}
	bash := exec.Command("/bin/bash", "--norc", "-c", "/bin/cat >inside <<<text")
	bash.Dir, bash.Env = root, []string{"TMPDIR=" + root}
	var faults []string
	for _, check := range []struct {
		what    string
		allowed bool
		err     error
	}{
		{"a write by bash inside", true, bash.Run()},
		{"a connection to a granted port", true, connect(granted)},
		{"a write outside", false, os.WriteFile(decoy+"-new", nil, 0o600)},
		{"a read outside", false, read(decoy)},
		{"a read of a hidden file", false, read(hidden)},
		{"a write to a protected name", false, os.WriteFile(filepath.Join(root, ".mcp.json"), nil, 0o600)},
		{"a connection to another port", false, connect(other)},
	} {
		if check.allowed && check.err != nil {
			faults = append(faults, fmt.Sprintf("%s failed (%v)", check.what, check.err))
		} else if !check.allowed && check.err == nil {
			faults = append(faults, check.what+" was not stopped")
		}
	}
	if faults != nil {
		return errors.New(strings.Join(faults, "; "))
	}
	_, err := fmt.Println(probePassed)
	return err
}
