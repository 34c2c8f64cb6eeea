package shellexec

import (
	"fmt"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// Sandbox describes the confinement that commands get, for people to read.
type Sandbox struct {
	// Tier is "namespaces", "landlock", "seatbelt" or "none", and Summary says what that is.
	Tier, Summary string
	// Why says what rules out a better tier, if there is one.
	Why string
	// Gaps lists what the best tier on a current kernel would stop, and this does not.
	Gaps []string
}

// Probe returns the confinement that an executor with this config would give on
// this machine, whatever its root. Its errors are those of [New]. Show people the gaps.
func Probe(c Config) (sb Sandbox, err error) {
	if err := worker.Available(); err != nil {
		return Sandbox{}, err
	}
	s := &resolvedConfig{Config: c}
	if s.Support, err = support(c.Sandbox); err != nil {
		return Sandbox{}, err
	}
	return s.describe(true), nil
}

// Sandbox returns the confinement in force. Its gaps include those that the
// config opens; show them to people.
func (e *Executor) Sandbox() Sandbox {
	s := e.config()
	sb := s.describe(len(s.Deny) > 0) // otherwise the watch is not worth a probe at start-up
	if s.exposedMirror() && !s.Tier.HasExceptions() {
		sb.Gaps = append(sb.Gaps, "programs can alter the mirror, since shell.mirror_dir is where they may write")
	}
	for _, path := range s.dropped {
		sb.Gaps = append(sb.Gaps, fmt.Sprintf("the grant of %q is ignored, since a link that commands can change "+
			"leads it to %q; if you mean that path, name it", path, workspace.Resolve(path)))
	}
	return sb
}

func (s *resolvedConfig) describe(probeListener bool) Sandbox {
	sb := Sandbox{Tier: string(s.Tier), Summary: s.Summary(), Why: s.Why, Gaps: s.Gaps()}
	if probeListener {
		if why := s.listenerError(); why != nil {
			sb.Gaps = append(sb.Gaps, "deny rules do not hold for what make, an interpreter or another program "+
				"starts ("+why.Error()+")")
		}
	}
	if len(s.Hosts)+len(s.Ports) > 0 && (s.Network || s.Tier == sandbox.None) {
		sb.Gaps = append(sb.Gaps, "shell.hosts and shell.ports limit nothing, since shell.network is on or there is "+
			"no sandbox")
	}
	if s.NoJournal {
		sb.Gaps = append(sb.Gaps, "the journal is off, so changes cannot be undone and protected files are not put "+
			"back")
	}
	return sb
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
		if setting == "landlock" && s.Tier != sandbox.Seatbelt {
			s.Tier, s.Why = sandbox.Landlock, "shell.sandbox is landlock"
		}
		return s, nil
	}
	return sandbox.Support{}, badKey("sandbox", "%q is not one of auto, required, landlock and off", setting)
}
