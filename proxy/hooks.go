package proxy

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/text"
)

// attachHooks has the upstream's runtime report the programs that it starts. Its calls count as
// watched only once it has spoken, and the hooks prove to have reached it.
func (r *relay) attachHooks(cfg Config) (*hook.Server, error) {
	hooks, err := hook.Attach(cfg.Command, r.watch.DecideHooked)
	if err != nil || upstream.Elsewhere(cfg.Command.Args) != "" {
		return hooks, err
	}
	argv := slices.Clone(cfg.Command.Args)
	r.checkHooks = func() {
		if r.pending.any(func(method string) bool { return method == methodCall }) {
			return // the programs of a call are no part of the server
		}
		r.checkHooks = nil
		reached, missed := hooks.Reached(r.process.PID(), r.process.OutputInode)
		if r.watchSees.Store(reached); !reached && missed == "" {
			return
		} else if !reached {
			warning := fmt.Sprintf("the server %q is unwatched: no Node or Python hook reached its process %q, "+
				"so only its rules guard what that starts", cfg.Name, text.Line(missed))
			r.log.Warn(warning)
			audit.Notify(r.gate.Audit, cfg.Name, audit.Unwatched, warning)
		}
		stateDir, err := cfg.stateDir()
		if err == nil {
			err = hook.Record(stateDir, argv, reached)
		}
		if err != nil {
			r.log.Warn(`"sinkguard doctor" will not know whether the server is watched`, zap.Error(err))
		}
	}
	return hooks, nil
}
