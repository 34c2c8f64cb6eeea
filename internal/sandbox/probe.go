package sandbox

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
)

const probeFile = "sandbox-probe.json"

// Probe returns the best tier that works here. It finds out by entering it
// once, since a kernel may allow a user namespace and then nothing in it.
var Probe = sync.OnceValue(func() Support {
	if runtime.GOOS == "darwin" {
		return probeSeatbelt("/usr/bin/sandbox-exec")
	}
	if standIn := os.Getenv("SINKGUARD_SANDBOX_EXEC"); standIn != "" { // tests play macOS with this
		return probeSeatbelt(standIn)
	}
	return probeKernel()
})

type savedProbe struct {
	Conditions string
	Support    Support
}

// CachedProbe is [Probe] for a [Program], whose start a probe would double. A result that
// can confine is saved in dir, and holds while the same kernel puts the same limits on us.
// If it no longer does, the start fails: call [ForgetProbe] then.
func CachedProbe(dir string) Support {
	path, now := filepath.Join(dir, probeFile), conditions()
	var saved savedProbe
	if data, _ := os.ReadFile(path); now != "" && json.Unmarshal(data, &saved) == nil && saved.Conditions == now &&
		(saved.Support.Tier == Namespaces || saved.Support.Tier == Landlock) {
		return saved.Support
	}
	support := Probe()
	if data, _ := json.Marshal(savedProbe{now, support}); now != "" && support.CanConfine() == nil {
		_ = atomicfile.Write(path, data, atomicfile.Options{}) // or the next start probes again
	}
	return support
}

// ForgetProbe removes what CachedProbe saved in dir.
func ForgetProbe(dir string) { _ = os.Remove(filepath.Join(dir, probeFile)) }

// conditions returns a digest of all that decides a probe, or "" if that cannot be known.
func conditions() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	facts := []string{string(boot), os.Getenv("SINKGUARD_LANDLOCK_ABI"), os.Getenv("SINKGUARD_SANDBOX_EXEC")}
	for _, name := range []string{"exe", "ns/user", "ns/mnt"} {
		target, _ := os.Readlink("/proc/self/" + name)
		facts = append(facts, target)
	}
	for _, name := range []string{
		"self/attr/current", "sys/user/max_user_namespaces", "sys/kernel/apparmor_restrict_unprivileged_userns",
	} {
		data, _ := os.ReadFile("/proc/" + name)
		facts = append(facts, string(data))
	}
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if name, _, _ := strings.Cut(line, ":"); slices.Contains([]string{"Uid", "CapEff", "Seccomp_filters"}, name) {
			facts = append(facts, line)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", facts)))
}
