package sandbox

import "sync"

// Probe returns the Seatbelt tier if it proves to work here.
func Probe() Support { return probed() }

var probed = sync.OnceValue(func() Support { return probeSeatbelt("/usr/bin/sandbox-exec") })
