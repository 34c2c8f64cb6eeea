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
	s := Support{Tier: Seatbelt, SandboxExec: sandboxExec}
	if err := trySeatbelt(s); err != nil {
		return Support{Tier: None, Why: "Seatbelt failed its start-up check: " + err.Error()}
	}
	return s
}

func trySeatbelt(s Support) error {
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
		Support: s, Temp: temp, Read: SystemPaths(), Write: []string{root},
		List: []string{root}, Hide: []string{hidden}, Ports: []int{listeners[0].Port}, HasHosts: true,
		WriteOnlyNames: []workspace.Match{workspace.EnvMatch(root, true)},
	}
	spec.ProtectProject(root, true, workspace.GitControls, nil)
	cmd := seatbeltCommand(spec, seatbeltProbeRole, temp, listeners[0].String(), listeners[1].String())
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
	temp, root, granted, other := args[0], Seatbelt.TempDir(args[0]), args[1], args[2]
	open := func(path string, flags int) error {
		_, err := os.OpenFile(path, flags, 0o600) // closed by the exit
		return err
	}
	const read, write = os.O_RDONLY, os.O_WRONLY | os.O_CREATE
	connect := func(address string) error {
		_, err := net.DialTimeout("tcp4", address, probeTimeout)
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
		{"a write outside", false, open(temp+"/new", write)},
		{"a read outside", false, open(temp+"/decoy", read)},
		{"a read of a hidden file", false, open(root+"/hidden", read)},
		{"a write to a protected name", false, open(root+"/.mcp.json", write)},
		{"a connection to another port", false, connect(other)},
		{"a write to a hidden file in another case", false, open(root+"/HIDDEN", write)},
		{"a write to a new .env file", true, open(root+"/.env", write)},
		{"a read of a new .env file", false, open(root+"/.env", read)},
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
