package audit

import (
	"testing"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/sink"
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

func TestTheRuleForAnOptionLiftsNoOtherCheck(t *testing.T) {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"ref"}, NoOptionArgs: []string{"ref"}})
	if err != nil {
		t.Fatal(err)
	}
	call := Call{"s", "t", []byte(`{"ref":"-v"}`)}
	if guard, err = guard.With(*noteOn(call, guard.Check("t", call.Arguments)).Always); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		tool, arguments string
		want            sink.Verdict
	}{
		{"t", `{"ref":"-v"}`, sink.Allow},
		{"t", `{"ref":"-v; id"}`, sink.DenyShellMetachar},
		{"other", `{"ref":"-v"}`, sink.DenyOption},
	} {
		if got := guard.Check(tt.tool, []byte(tt.arguments)).Verdict; got != tt.want {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}
