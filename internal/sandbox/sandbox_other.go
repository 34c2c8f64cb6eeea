//go:build !linux

package sandbox

import (
	"os/exec"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/proc"
)

// Probe reports that there is no kernel tier here.
func Probe() Support {
	return Support{Tier: None, Why: "sinkguard has no kernel sandbox for " + runtime.GOOS}
}

// Isolate does nothing here.
func Isolate(*exec.Cmd, bool) {}

// InitNamespaces does nothing here.
func InitNamespaces(bool) error { return nil }

// Command starts role unconfined.
func Command(_ *Spec, role proc.Role) *exec.Cmd { return role.Command() }

// DisablePtrace does nothing here.
func DisablePtrace() error { return nil }
