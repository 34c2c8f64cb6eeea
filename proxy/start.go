package proxy

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/proxy/internal/confine"
	"github.com/sinkguard/sinkguard/proxy/internal/watch"
	"github.com/sinkguard/sinkguard/sink"
)

// start starts the upstream, watched and confined as the Config says. Call release once it has stopped.
func (r *relay) start() (release func(), err error) {
	r.Command.Stderr = r.Stderr
	start := func() (err error) {
		r.process, err = upstream.Start(r.Command)
		return err
	}
	onExec, hooks, err := r.beginWatch()
	stop := func() {}
	switch {
	case err != nil:
	case r.Confine != nil:
		stop, err = r.startConfined(onExec, hooks, start)
	case onExec != nil:
		stop, err = intercept.Start(r.Command, onExec, start)
	default:
		err = start()
	}
	if err == nil {
		r.connect(r.process.Stdin)
		return func() { stop(); hooks.Close() }, nil
	}
	hooks.Close()
	if r.process != nil {
		r.process.Stop(termGrace, termGrace)
		_ = r.process.Stdout.Close()
	}
	return nil, err
}

// beginWatch returns what judges the programs that the upstream starts: one of the two, or
// neither if the watch is off.
func (r *relay) beginWatch() (onExec func(*intercept.Exec) bool, hooks *hook.Server, err error) {
	if r.Watch == "" {
		return nil, nil, nil
	} else if r.Watch != sink.Deny && r.Watch != sink.Warn {
		return nil, nil, fmt.Errorf("the Watch mode is %q, not %q or %q", r.Watch, sink.Deny, sink.Warn)
	}
	useHooks, err := hook.Chosen(r.WatchWith)
	if err != nil {
		return nil, nil, err
	}
	r.gate.Audit = audit.UnderWatch(r.Audit, r.watchSees.Load)
	r.watch = watch.New(r.gate, r.Watch == sink.Deny)
	argv := slices.Clone(r.Command.Args)
	runsHere := upstream.Elsewhere(argv) == ""
	if !useHooks {
		r.watchSees.Store(runsHere)
		return r.watch.Decide, nil, nil
	}
	if hooks, err = hook.Attach(r.Command, r.watch.DecideHooked); runsHere {
		r.checkHooks = func() { r.reportHooks(hooks, argv) }
	}
	return nil, hooks, err
}

// reportHooks finds out whether the hooks reached the upstream. Its calls count as watched only then.
func (r *relay) reportHooks(hooks *hook.Server, argv []string) {
	if r.pending.has(isToolCall) {
		return // the programs of a call are no part of the server
	}
	r.checkHooks = nil
	reached, missed := hooks.Reached(r.process.PID(), r.process.OutputInode)
	r.watchSees.Store(reached)
	if !reached && missed == "" {
		return
	} else if !reached {
		warning := fmt.Sprintf("the server %q is unwatched: no Node or Python hook reached its process %q, "+
			"so only its rules guard what that starts. If a script sets NODE_OPTIONS or PYTHONPATH, "+
			"have it keep the old value", r.Name, text.Line(missed))
		r.Log.Warn(warning)
		audit.Notify(r.gate.Audit, r.Name, audit.Unwatched, warning)
	}
	stateDir, err := r.stateDir()
	if err == nil {
		err = hook.Record(stateDir, argv, reached)
	}
	if err != nil {
		r.Log.Warn(`"sinkguard doctor" will not know whether the server is watched`, zap.Error(err))
	}
}

// startConfined has start run the upstream in the sandbox. onExec and hooks may be nil.
func (r *relay) startConfined(onExec func(*intercept.Exec) bool, hooks *hook.Server,
	start func() error) (stop func(), err error) {
	c := confine.Config{
		Name: r.Name, Read: r.Confine.Read, Write: r.Confine.Write, Hosts: r.Confine.Hosts, Ports: r.Confine.Ports,
		Landlock: r.Confine.Landlock, ConfigFile: r.ConfigFile, OnExec: onExec, Audit: r.Audit, Log: r.Log,
	}
	if c.StateDir, err = r.stateDir(); err != nil {
		return nil, err
	}
	if hooks != nil {
		c.Sockets = []string{hooks.Dir}
	}
	return confine.Start(c, r.Command, start)
}

func (r *relay) stateDir() (string, error) {
	if r.StateDir != "" {
		return r.StateDir, nil
	}
	return workspace.StateDir()
}
