package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const (
	probeRole = proc.Role("sinkguard-probe")
	probeFile = "sandbox-probe.json"
)

func init() { probeRole.Play(tryTier) }

// Probe returns the best tier that works here. It finds out by entering it
// once, since a kernel may allow a user namespace and then nothing in it.
func Probe() Support { return probed() }

var probed = sync.OnceValue(func() Support {
	// Tests play macOS with this.
	if standIn := os.Getenv("SINKGUARD_SANDBOX_EXEC"); standIn != "" {
		return probeSeatbelt(standIn)
	}
	listener := make(chan error)
	go func() { listener <- intercept.Available() }()
	s := probeTier()
	_, err := broker.Calls()
	if err := cmp.Or(<-listener, err); err != nil {
		s.NoBroker = err.Error()
	}
	return s
})

func probeTier() Support {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		const why = "the kernel offers no Landlock (%v); it needs Linux 5.13, with landlock in the lsm= list"
		return Support{Tier: None, Why: fmt.Sprintf(why, err)}
	}
	// Tests play older kernels with this.
	if limit, _ := strconv.Atoi(os.Getenv("SINKGUARD_LANDLOCK_ABI")); limit > 0 {
		abi = min(abi, limit)
	}
	if err = try(Namespaces, abi); err == nil {
		return Support{Tier: Namespaces, ABI: abi}
	}
	why := fmt.Sprintf("user namespaces cannot be used (%v); containers and AppArmor often restrict them", err)
	if err := try(Landlock, abi); err != nil {
		return Support{Tier: None, Why: fmt.Sprintf("Landlock or seccomp cannot be used (%v)", err)}
	}
	return Support{Tier: Landlock, ABI: abi, Why: why}
}

func try(tier Tier, abi int) error {
	temp, err := NewTemp("")
	if err != nil {
		return err
	}
	defer func() { _ = RemoveTemp(temp) }()
	cmd := probeRole.Command((&Spec{Tier: tier, ABI: abi, Temp: temp}).args()...)
	network, err := tier.Isolate(cmd, false)
	if err != nil {
		return err
	}
	defer network.Close()
	defer ipc.CloseAll(cmd.ExtraFiles...)
	out, err := cmd.CombinedOutput()
	if err != nil && len(out) > 0 {
		return errors.New(strings.TrimSpace(string(out)))
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}

func tryTier(args []string) error {
	spec, err := parseSpec(args)
	if err == nil && spec.Tier == Namespaces {
		err = InitNamespaces(false, ipc.FirstExtra)
	}
	if err != nil {
		return err
	}
	return confineThread(spec)
}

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
