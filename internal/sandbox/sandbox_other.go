//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

// Isolate does nothing here.
func (Tier) Isolate(*exec.Cmd, bool) (*broker.Network, error) { return new(broker.Network), nil }

// Start fails here. The Seatbelt tier starts a program with [Spec.Wrap].
func (Program) Start(*exec.Cmd, func() error) (stop func(), err error) {
	return nil, errors.ErrUnsupported
}

// InitNamespaces does nothing here.
func InitNamespaces(bool, int) error { return nil }

// Command prepares a process that runs as role, confined by spec.
func Command(spec *Spec, role proc.Role) *exec.Cmd {
	if spec.Tier == Seatbelt {
		return seatbeltCommand(*spec, role)
	}
	return role.Command()
}

// DisablePtrace does nothing here.
func DisablePtrace() error { return nil }
