//go:build !linux && !darwin

package sandbox

import "runtime"

// Probe reports that there is no kernel tier here.
func Probe() Support {
	return Support{Tier: None, Why: "sinkguard has no kernel sandbox for " + runtime.GOOS}
}
