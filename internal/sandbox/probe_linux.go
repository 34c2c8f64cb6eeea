package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/proc/ipc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

const probeRole proc.Role = "sinkguard-probe"

func init() { probeRole.Play(tryTier) }

func probeKernel() Support {
	listener := make(chan error)
	go func() { listener <- intercept.Available() }()
	s := probeTier()
	_, err := broker.Calls()
	if err := cmp.Or(<-listener, err); err != nil {
		s.NoBroker = err.Error()
	}
	return s
}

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
	cmd := (&Spec{Support: Support{Tier: tier, ABI: abi}, Temp: temp}).command(probeRole)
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

func tryTier([]string) error {
	spec, err := readSpec()
	if err == nil && spec.Tier == Namespaces {
		err = InitNamespaces(false, ipc.FirstExtra)
	}
	if err != nil {
		return err
	}
	return confineThread(spec)
}
