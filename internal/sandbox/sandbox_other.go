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

// Furnish does nothing here.
func Furnish(bool) error { return nil }

// Command starts role unconfined.
func Command(_ *Spec, role proc.Role) *exec.Cmd { return role.Command() }

// Seal does nothing here.
func Seal() error { return nil }
