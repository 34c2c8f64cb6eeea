package shellexec

import (
	"github.com/sinkguard/sinkguard/internal/execwatch"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/worker"
)

// Sandbox describes the confinement that commands get, for people to read.
type Sandbox struct {
	// Tier is "namespaces", "landlock" or "none", and Summary says what that is.
	Tier, Summary string
	// Why says what rules out a better tier, if there is one.
	Why string
	// Gaps lists what the best tier on a current kernel would stop, and this does not.
	Gaps []string
}

// Probe returns the confinement that a value of Config.Sandbox gives on this
// machine. Its errors are those of [New]. Show people the gaps.
func Probe(setting string) (Sandbox, error) {
	if err := worker.Available(); err != nil {
		return Sandbox{}, err
	}
	s, err := support(setting)
	if err != nil {
		return Sandbox{}, err
	}
	sb := describe(s)
	if err := execwatch.Available(); err != nil {
		sb.Gaps = append(sb.Gaps, unwatchedGap(err))
	}
	return sb, nil
}

func describe(s sandbox.Support) Sandbox {
	return Sandbox{Tier: string(s.Tier), Summary: s.Summary(), Why: s.Why, Gaps: s.Gaps()}
}

func support(setting string) (sandbox.Support, error) {
	switch setting {
	case "off":
		return sandbox.Support{Tier: sandbox.None, Why: "shell.sandbox is off"}, nil
	case "", "auto":
		return sandbox.Probe(), nil
	case "required", "landlock":
		s := sandbox.Probe()
		if s.Tier == sandbox.None {
			return s, badKey("sandbox", `%s; with "auto", commands run without a kernel sandbox`, s.Why)
		}
		if setting == "landlock" {
			s.Tier, s.Why = sandbox.Landlock, "shell.sandbox is landlock"
		}
		return s, nil
	}
	return sandbox.Support{}, badKey("sandbox", "%q is not one of auto, required, landlock and off", setting)
}
