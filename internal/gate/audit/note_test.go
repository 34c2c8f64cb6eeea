package audit

import (
	"testing"

	"go.uber.org/zap"
)

func TestOnlyOurOwnLogHasActivity(t *testing.T) {
	own, sees := openBounded(t, t.TempDir(), 0), func() bool { return true }
	if !HasActivity(own) || !HasActivity(UnderWatch(Unnamed(own), sees)) {
		t.Error("a logger from Open has no activity")
	}
	if HasActivity(nil) || HasActivity(UnderWatch(zap.NewNop(), sees)) {
		t.Error("another logger has activity")
	}
}
