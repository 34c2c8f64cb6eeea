//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

// Probe reports that there is no kernel tier here.
func Probe() Support {
	return Support{Tier: None, Why: "sinkguard has no kernel sandbox for " + runtime.GOOS}
}

// Isolate does nothing here.
func (Tier) Isolate(*exec.Cmd, bool) (*broker.Network, error) { return new(broker.Network), nil }

// Start fails here.
func (Program) Start(*exec.Cmd, func() error) (stop func(), err error) {
	return nil, errors.New(Probe().Why)
}

// InitNamespaces does nothing here.
func InitNamespaces(bool, int) error { return nil }

// Command starts role unconfined.
func Command(_ *Spec, role proc.Role) *exec.Cmd { return role.Command() }

// DisablePtrace does nothing here.
func DisablePtrace() error { return nil }
