//go:build unix

package bash

import "time"

// Whether a script agrees with bash must not depend on how busy the machine is.
func init() { substGrace = time.Minute }
