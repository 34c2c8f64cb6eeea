package testkit

import (
	"runtime"
	"testing"
)

// SeatbeltStandIn returns the variables under which sinkguard takes the seatbelt tier. On Linux
// they name a model of sandbox-exec, which shows what a profile says but not what macOS makes of it.
func SeatbeltStandIn(t testing.TB) []string {
	t.Helper()
	if runtime.GOOS != "linux" {
		return nil
	}
	return []string{"SINKGUARD_SANDBOX_EXEC=" + Build(t, "./internal/sandbox/testdata/sandbox-exec")}
}
