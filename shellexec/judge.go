package shellexec

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Explainer returns a function that judges a script as an executor with this
// config would on this machine, starting at the root. It runs nothing, and the
// root need not exist.
func Explainer(c Config) (func(script string) policy.Decision, error) {
	s, err := resolve(c)
	if err != nil {
		return nil, err
	}
	return func(script string) policy.Decision {
		return s.judge(context.Background(), script, policy.Shell{Dir: s.Root})
	}, nil
}

// judge decides on a whole script, before any of it runs.
func (s *resolvedConfig) judge(ctx context.Context, script string, shell policy.Shell) policy.Decision {
	if strings.ContainsRune(script, 0) {
		return policy.Decision{
			Verdict: policy.Deny, Reason: policy.Syntax, Detail: "The script holds a NUL byte, which bash cannot read.",
			Suggestion: `Have a command print it, as printf '\0' does.`,
		}
	}
	d := s.policy.ScriptIn(script, shell)
	if d.Reason == policy.Syntax && bashAccepts(ctx, s.bash, script) {
		return s.policy.Unparsed(script)
	}
	return d
}

// shell describes to the policy the state that the call starts in.
func (c *call) shell() policy.Shell {
	temp := c.config.Tier.TempDir(c.session.temp)
	if c.work.Env.Unset["TMPDIR"] {
		temp = ""
	}
	return policy.Shell{
		Dir: c.work.Dir, Functions: c.work.Definitions(), Path: c.searchPath(), Temp: temp,
		Env: worker.Environ(c.work.Env.Set), Vars: worker.Environ(c.work.Vars.Set),
	}
}

// searchPath returns the PATH that the call starts with.
func (c *call) searchPath() string {
	if path, changed := c.work.Env.Set["PATH"]; changed || c.work.Env.Unset["PATH"] {
		return path
	}
	return cmp.Or(os.Getenv("PATH"), toolchain.DefaultPath)
}
