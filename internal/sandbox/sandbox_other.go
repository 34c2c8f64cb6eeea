//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

func probeKernel() Support {
	return Support{Tier: None, Why: "sinkguard has no kernel sandbox for " + runtime.GOOS}
}

// Command prepares a process that runs as role, confined by spec.
func Command(spec *Spec, role proc.Role) *exec.Cmd {
	if spec.Tier == Seatbelt {
		return seatbeltCommand(*spec, role)
	}
	return role.Command()
}

// Start fails here. The Seatbelt tier starts a program with [Spec.Wrap].
func (Program) Start(*exec.Cmd, func() error) (func(), error) { return nil, errors.ErrUnsupported }

// Isolate does nothing here.
func (Tier) Isolate(*exec.Cmd, bool) (*broker.Network, error) { return new(broker.Network), nil }

// InitNamespaces does nothing here.
func InitNamespaces(bool, int) error { return nil }

// DisablePtrace does nothing here.
func DisablePtrace() error { return nil }

// Overlays are mounted only on Linux.
type Overlays map[string]struct{}

// Refresh mounts nothing here.
func (Overlays) Refresh([]Layer) []Layer { return nil }
