package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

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
		why := fmt.Sprintf("the kernel offers no Landlock (%v); it needs Linux 5.13, with landlock in the lsm= list", err)
		return Support{Tier: None, Why: why}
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
	if err != nil {
		return err
	}
	if spec.Tier == Namespaces {
		if err := InitNamespaces(false, ipc.FirstExtra); err != nil {
			return err
		}
	}
	return confineThread(spec)
}
